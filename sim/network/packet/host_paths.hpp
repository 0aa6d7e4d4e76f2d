#pragma once

#include <deque>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "sim/network/flow/bulk_flows.hpp"
#include "sim/network/packet/packet.hpp"
#include "sim/network/packet/timing_wheel.hpp"

namespace fabricast::packet {

/// The ways between memories and NICs inside the nodes, which stay flows. All messages that take
/// one way are a single flow, at about the rate that their packets achieve, so they slow the node's
/// other traffic. Whenever that traffic holds the flow back, its rate paces the packets.
class HostPaths {
 public:
  using Id = std::uint32_t;

  HostPaths(Network& nodes, TimingWheel& wheel) : nodes_(nodes), wheel_(wheel) {}

  /// The engine's events call these three. A message takes these uses for each byte of its packets,
  /// at up to `rate`. The result is `none` if there are no uses.
  Id open(std::span<const Use> uses, double weight, std::int64_t bytes, Bandwidth rate);
  void close(Id id, std::int64_t bytes, Bandwidth rate);
  /// Gives the flow the rate that `take` has found for it.
  void update(Id id);
  void follow_speeds();

  /// Lets so many bytes pass, now or behind those before, and returns when they begin. The way
  /// must not have failed.
  Time take(Id id, std::int64_t bytes);
  [[nodiscard]] Time free_at(Id id) const { return paths_[id].free_at; }
  [[nodiscard]] bool has_failed(Id id) const { return id != none && paths_[id].has_failed; }

 private:
  struct Path {
    std::vector<Use> uses;
    double seconds_per_byte = 0;  ///< When it is alone.
    bool has_failed = false;
    Time free_at;
    int messages = 0;
    std::int64_t bytes = 0;  ///< Of those messages.
    Bandwidth fastest;       ///< The sum of their highest rates.

    std::optional<BulkFlows::Ticket> flow;
    int shares = 0;    ///< Those of the flow.
    Bandwidth limit;   ///< That of the flow.
    Bandwidth wanted;  ///< What `update` will make of it.
    bool is_update_due = false;
    std::optional<Time> reviewed;  ///< It is empty until packets come.
    std::int64_t taken = 0;        ///< The bytes since then.
    bool was_held = false;
  };

  void follow_messages(Id id);
  void measure(Path& path);
  void review(Id id);
  void ask_for(Id id, Bandwidth rate);
  void set_flow(Id id, Bandwidth limit);

  Network& nodes_;
  TimingWheel& wheel_;
  std::deque<Path> paths_;
  std::unordered_map<std::uint64_t, Id> ids_;  // These are listed by a hash of their uses.
};

}  // namespace fabricast::packet
