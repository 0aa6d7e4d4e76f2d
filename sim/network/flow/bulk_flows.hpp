#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "base/containers/pool.hpp"
#include "sim/network/flow/active_flows.hpp"
#include "sim/network/flow/stripes.hpp"

namespace fabricast {

/// Flows that each stand for many messages side by side, such as all the edges of a ring. Such a
/// bulk flow weighs on a link as much as all of its messages there together. So it takes the same
/// share as they would, and runs at the pace of the slowest of them.
class BulkFlows {
 public:
  using Ticket = std::uint32_t;

  /// How a flow has ended. It has bytes left if a fault has interrupted it.
  struct Outcome {
    double bytes_left = 0;
    ResourceId slowed_at = no_resource;
  };
  /// Sizes and rates are those of one of its messages.
  struct Request {
    std::span<const Use> uses;  ///< Must outlive the flow. Each resource appears once.
    double bytes = 0;
    Traffic traffic;
    Closure<Outcome> ended;  ///< Runs in an event of its own.
  };

  /// With `loads_every_link`, which a timeline needs, the solver hears of all stripes of a GPU.
  BulkFlows(Engine& engine, Network& network, ActiveFlows& messages, MaxMinSolver* solver,
            bool loads_every_link)
      : engine_(engine), network_(network), messages_(messages), solver_(solver) {
    if (!loads_every_link) stripes_.emplace(network.resources());
  }

  /// A flow that needs a failed resource waits, and is interrupted by the next fault.
  Ticket start(Request request);
  /// Ends a flow whose `ended` has not run, and then never will. All its bytes stay counted.
  void cancel(Ticket ticket);
  /// The present rate of one of its messages, or its limit if it does not run.
  [[nodiscard]] Bandwidth rate(Ticket ticket) const {
    const Running& flow = flows_[ticket];
    const Traffic& traffic = flow.request.traffic;
    return flow.handle ? solver_->level(*flow.handle) * traffic.streams : traffic.max_rate;
  }
  /// Those of the uses that it takes to find a conflict. The result holds until the next call.
  std::span<const Use> binding(std::span<const Use> uses) {
    return stripes_ ? stripes_->thin_out(uses) : uses;
  }
  /// What one message of a flow would get at each of its resources if it had no limit of its own.
  /// The result is empty if the flow does not run.
  [[nodiscard]] std::vector<Bandwidth> fair_rates(Ticket ticket) const;
  /// What these flows ask of a cable of the network, which adaptive routing steers others around.
  [[nodiscard]] Bandwidth load(ResourceId cable) const {
    return cable < std::ssize(cable_loads_) ? cable_loads_[cable] : Bandwidth(0);
  }

  /// Whether the solver's tag is that of a bulk flow, whose end `drained` then takes.
  static bool owns(std::uint32_t tag) { return (tag & own_tag) != 0; }
  void drained(std::uint32_t tag, ResourceId slowed_at) { end(tag & ~own_tag, {0, slowed_at}); }
  /// Interrupts the flows whose uses `concerns` holds for, and all that wait.
  void interrupt_if(const std::function<bool(std::span<const Use>)>& concerns);

 private:
  static constexpr std::uint32_t own_tag = 1U << 31U;

  struct Running {
    Request request;
    double wire_bytes = 0;
    Bandwidth shown_rate;  ///< What `cable_loads_` holds for it.
    std::optional<FlowSolver::Handle> handle;
    bool is_parked = false;
    Outcome outcome;
  };

  void show(Running& flow, Bandwidth rate);
  void end(std::uint32_t id, Outcome outcome);

  Engine& engine_;
  Network& network_;
  ActiveFlows& messages_;
  MaxMinSolver* solver_;
  std::optional<Stripes> stripes_;
  Pool<Running> flows_;
  std::vector<Bandwidth> cable_loads_;  // It is empty unless routes have depended on the load.
};

}  // namespace fabricast
