#pragma once

#include "topologies/graph/machine.hpp"

namespace fabricast {

/// The data rate of all the cables that join a NIC or an endpoint to the network, in one direction.
inline Bandwidth network_rate(const Machine& machine, DeviceId port) {
  Bandwidth rate;
  for (const DirectionId direction : machine.leaving(port)) {
    if (machine.in_network(direction))
      rate += data_rate(machine.link_model(direction)) * machine.links()[link_of(direction)].count;
  }
  return rate;
}

}  // namespace fabricast
