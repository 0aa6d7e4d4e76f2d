#pragma once

#include <vector>

#include "models/spec/reference.hpp"
#include "sim/devices/faults.hpp"

namespace fabricast {

/// A scenario's `events`, which may be absent.
std::vector<Fault> read_events(const spec::Value& events, const Machine& machine,
                               Fidelity fidelity);
spec::Section event_section();

}  // namespace fabricast
