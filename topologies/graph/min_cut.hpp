#pragma once

#include <vector>

#include "topologies/graph/machine.hpp"

namespace fabricast {

/// The data rate of the thinnest set of the network's cables that parts the chosen hosts from the
/// others. `chosen` has an entry for each host.
Bandwidth min_cut(const Machine& machine, const std::vector<bool>& chosen);

}  // namespace fabricast
