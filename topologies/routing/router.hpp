#pragma once

#include <vector>

#include "topologies/graph/machine.hpp"

namespace fabricast {

/// How a switch picks among equally short ways. `fixed` is the scenario's `static`.
enum class Routing { fixed, ecmp };

/// A network's forwarding rule, one hop at a time. `at` is a host or a switch of the network, and
/// is not the destination.
class Router {
 public:
  virtual ~Router() = default;

  /// The direction that static routing takes, or `no_direction` when there is no way.
  [[nodiscard]] virtual DirectionId fixed_choice(const Machine& machine, DeviceId at,
                                                 HostId destination) const = 0;
  /// Adds every direction that starts a shortest way.
  virtual void add_choices(const Machine& machine, DeviceId at, HostId destination,
                           std::vector<DirectionId>& choices) const = 0;
};

}  // namespace fabricast
