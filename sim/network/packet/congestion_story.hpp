#pragma once

#include <string>

#include "sim/network/packet/nics.hpp"

namespace fabricast::packet {

/// Names the port where congestion began, and the connections that it held up without their passing
/// through it. It is empty if no queue was long for long.
std::string congestion_story(const Parameters& parameters, Fabric& fabric, const Nics& nics);

/// Why packets that are under way can no longer move.
std::string deadlock_story(const Parameters& parameters, Fabric& fabric, Time since);

}  // namespace fabricast::packet
