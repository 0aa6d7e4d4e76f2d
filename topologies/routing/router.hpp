#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "topologies/graph/machine.hpp"

namespace fabricast {

/// How traffic chooses among the paths that a router offers. `fixed` is the scenario's `static`.
/// A system that is built has replaced `automatic` by one of the others.
enum class Routing { automatic, fixed, ecmp, adaptive, spray, reps, flowlet };

inline constexpr auto routing_names = std::to_array<spec::Named<Routing>>({
    {"auto", Routing::automatic},
    {"static", Routing::fixed},
    {"ecmp", Routing::ecmp},
    {"adaptive", Routing::adaptive},
    {"spray", Routing::spray},
    {"reps", Routing::reps},
    {"flowlet", Routing::flowlet},
});

/// The routing that stands for this one where there are no packets.
constexpr Routing for_flows(Routing routing) {
  if (routing == Routing::reps) return Routing::adaptive;
  return routing == Routing::flowlet ? Routing::ecmp : routing;
}

/// Whether the packets of one stream take different paths.
constexpr bool spreads_packets(Routing routing) {
  return routing == Routing::adaptive || routing == Routing::spray;
}

/// Where a route, or the first leg of a detour, ends: it heads for a host, and stops at the first
/// that it meets of some consecutive devices.
struct Goal {
  HostId towards = no_host;  ///< For a detour this may be a place that no host fills.
  DeviceId first = no_device;
  int count = 1;

  [[nodiscard]] bool holds(DeviceId device) const {
    return device >= first && device < first + count;
  }
};

/// A network's forwarding rule, one hop at a time. `at` is a host or a switch of the network, and
/// is not the destination. A router keeps its latest answer, so it serves one thread.
class Router {
 public:
  virtual ~Router() = default;

  /// Adds the first hop of every minimal path. Except on a dragonfly, those are the shortest paths.
  virtual void add_choices(const Machine& machine, DeviceId at, HostId destination,
                           std::vector<DirectionId>& choices) const = 0;
  /// A NIC with several ports stripes each stream over the choices that it has.
  [[nodiscard]] virtual int ports_per_nic() const { return 1; }
  /// Returns the direction that static routing takes, or `no_direction` when there is no path. By
  /// default it is the first choice.
  [[nodiscard]] virtual DirectionId fixed_choice(const Machine& machine, DeviceId at,
                                                 HostId destination) const {
    const std::vector<DirectionId>& all = choices_at(machine, at, destination);
    return all.empty() ? no_direction : all.front();
  }
  /// Returns the choices in a list that holds until the router is next used.
  std::vector<DirectionId>& choices_at(const Machine& machine, DeviceId at,
                                       HostId destination) const {
    scratch_.clear();
    add_choices(machine, at, destination, scratch_);
    return scratch_;
  }
  /// Draws the switches through which a detour passes, unless minimal paths are enough.
  [[nodiscard]] virtual std::optional<Goal> waypoint(HostId /*from*/, HostId /*to*/,
                                                     std::uint64_t /*lot*/) const {
    return std::nullopt;
  }

 private:
  mutable std::vector<DirectionId> scratch_;
};

}  // namespace fabricast
