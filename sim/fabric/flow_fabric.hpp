#pragma once

#include "sim/fabric/fabric.hpp"

namespace fabricast {

/// A flow fabric that solves an instant from scratch once its incremental work amounts to
/// `max_passes` passes over all the traffic. The limit changes the speed, not the results.
std::unique_ptr<Fabric> make_flow_fabric(Engine& engine, std::span<const Resource> resources,
                                         double max_passes);

}  // namespace fabricast
