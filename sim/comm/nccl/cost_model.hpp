#pragma once

#include "sim/comm/algorithms/channel_times.hpp"
#include "sim/comm/communicator/plan.hpp"
#include "sim/comm/nccl/schedule.hpp"

namespace fabricast {

/// What a call on rings or trees is expected to cost on an idle machine.
struct ChannelCost {
  Duration before;  ///< The time from the kernel's launch to its first step.
  Duration after;   ///< The time from its last step to its end.
  Duration total;   ///< This counts only the longest chain of messages, and so is an estimate.
  ChannelTimes steps;
  KernelLimit limit = KernelLimit::none;
};

/// Whether the times of `cost_of` are exact. They only approximate how the edges of trees overlap
/// on a link that cannot carry them all at once.
bool has_exact_times(const ChannelWork& work, const Resources& resources);

ChannelCost cost_of(const ChannelWork& work, const KernelLimits& limits, const Machine& machine);

}  // namespace fabricast
