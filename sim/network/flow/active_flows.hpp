#pragma once

#include <optional>
#include <span>
#include <vector>

#include "sim/network/flow/solver.hpp"
#include "sim/network/network.hpp"

namespace fabricast {

/// Hands messages to the solver as flows. Where faults or adaptive routing may move them, it also
/// keeps what it takes to stop each one and to start it again on another path.
class ActiveFlows {
 public:
  using Ticket = Transfers::Ticket;

  struct Kept {
    WeightedPath path;
    std::function<Path()> find_again;
    Traffic traffic;
    Bytes size;              ///< The size by which the path was weighed.
    Duration first_latency;  ///< The wire latency of the path on which it set out.
    double bytes = 0;        ///< What was left when it last started or stopped.
    std::optional<FlowSolver::Handle> handle;  ///< It has one while the solver drains it.
    bool is_parked = false;                    ///< Whether it waits at a failed resource.
  };

  /// `maxmin` is `solver` if that can stop its flows, and otherwise null.
  ActiveFlows(Engine& engine, Network& network, Resources& resources, Transfers& transfers,
              FlowSolver& solver, MaxMinSolver* maxmin);

  /// Starts a message that will keep its path to the end.
  void start(Ticket ticket, const PreparedMessage& message);

  /// Keeps a message, which `launch` then starts.
  void keep(Ticket ticket, const PreparedMessage& message);
  [[nodiscard]] const Kept& operator[](Ticket ticket) const { return kept_[ticket]; }
  void launch(Ticket ticket);
  void end(Ticket ticket) { kept_[ticket].handle.reset(); }
  [[nodiscard]] bool can_stop() const { return maxmin_ != nullptr; }
  /// Accounts for what they have sent, and takes back what they have not.
  void stop(std::span<const Ticket> tickets);
  /// Stops those that run or are parked, and for which `concerns` holds.
  std::vector<Ticket> stop_if(const std::function<bool(const Kept&)>& concerns);

  /// The message's path, with the cables that routing gives its connection now.
  [[nodiscard]] WeightedPath route_again(Ticket ticket) const;
  /// These two give another path to a message that does not run. The second finds the whole path
  /// again, since after a failure it may need other NICs.
  void move(Ticket ticket, WeightedPath path);
  void find_again(Ticket ticket);

  /// While any flow is parked, the run goes on until the faults that might free it have come.
  void count_parked(int more);

 private:
  std::optional<FlowSolver::Handle> drain(Ticket ticket, std::span<const Use> uses, double bytes,
                                          const Traffic& traffic);
  void count(const Kept& kept, double bytes);
  void set_parked(Kept& kept, bool is_parked);

  Engine& engine_;
  Network& network_;
  Resources& resources_;
  Transfers& transfers_;
  FlowSolver& solver_;
  MaxMinSolver* maxmin_;
  std::vector<Kept> kept_;  // Each is under its ticket.
  std::int64_t parked_ = 0;
};

}  // namespace fabricast
