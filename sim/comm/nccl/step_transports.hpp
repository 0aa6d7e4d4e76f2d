#pragma once

#include <functional>
#include <memory>

#include "sim/comm/collectives/executor.hpp"
#include "sim/comm/nccl/p2p.hpp"

namespace fabricast {

/// Says what the library itself does to the messages of a connection.
using LimitFinder = std::function<Traffic(const NcclConnection&)>;

/// Sends the steps of rings and trees on connections that stay open.
std::unique_ptr<StepTransport> channel_transport(Hardware& hardware, Transport& transport,
                                                 const Schedule& schedule, LimitFinder limits_on,
                                                 int channels_per_edge = 1);

/// Sends each step of any other schedule as a group of point-to-point sends.
std::unique_ptr<StepTransport> p2p_transport(Hardware& hardware, P2p& p2p, const Schedule& schedule,
                                             Protocol protocol);

}  // namespace fabricast
