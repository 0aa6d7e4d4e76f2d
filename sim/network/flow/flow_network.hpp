#pragma once

#include <memory>
#include <optional>
#include <string>

#include "sim/network/network.hpp"
#include "sim/network/tracer.hpp"

namespace fabricast {

/// The network as fluid flows. A message's cables and what it uses inside the two nodes make one
/// flow, which gets its max-min fair rate and arrives a fixed latency after its last byte has left.
/// `fidelity` chooses the solver, `tolerance` is that of `FlowSolving`, and `trace` may be null.
std::unique_ptr<Network> make_flow_network(Engine& engine, const Machine& machine, Routes& routes,
                                           Fidelity fidelity, double tolerance, Trace* trace);

/// Says that packets would differ, if this is a network of flows and has met a heavy incast.
std::optional<std::string> incast_note(const Network& network);

}  // namespace fabricast
