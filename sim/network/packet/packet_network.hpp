#pragma once

#include <memory>

#include "sim/network/network.hpp"
#include "sim/network/tracer.hpp"
#include "topologies/system.hpp"

namespace fabricast {

/// The network as packets from NIC to NIC. All that lies inside a node is left to `nodes`, a
/// network of flows. With `fast_forward` it skips steady spells. `trace` may be null.
std::unique_ptr<Network> make_packet_network(Engine& engine, const System& system, Routes& routes,
                                             std::unique_ptr<Network> nodes, std::uint64_t seed,
                                             bool fast_forward, Trace* trace);

}  // namespace fabricast
