#pragma once

#include <optional>

#include "sim/hardware/counters.hpp"

namespace fabricast {

/// The bottleneck, if it is that ECMP or static routing puts several streams on one cable while the
/// cables beside it have room.
std::optional<Bottleneck> collision_bottleneck(Hardware& hardware, const Meter& meter);

}  // namespace fabricast
