#pragma once

#include "sim/comm/folding/rounds_form.hpp"
#include "sim/comm/nccl/transport.hpp"

namespace fabricast {

/// Connects all messages of a schedule of rounds, such as PAT, whose blocks are single elements.
/// Each message goes on so many `channels` with the protocol Simple.
std::shared_ptr<const RoundsLoad> rounds_load(Hardware& hardware, Transport& transport,
                                              const Schedule& schedule, int channels,
                                              const ProtocolModel& simple, Rivals rivals);

}  // namespace fabricast
