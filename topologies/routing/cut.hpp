#pragma once

#include <string>

#include "topologies/graph/down_links.hpp"

namespace fabricast {

/// The links that a route may take.
enum class RouteScope { node, network, machine };

/// Names the down links that part two devices, as "leaf0:spine0 and leaf0:spine1 are down".
/// Failures elsewhere are left out.
std::string describe_cut(const Machine& machine, const DownLinks& down, DeviceId from, DeviceId to,
                         RouteScope scope);

}  // namespace fabricast
