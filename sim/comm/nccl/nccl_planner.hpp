#pragma once

#include "models/libraries/library_model.hpp"
#include "sim/comm/communicator/plan.hpp"
#include "sim/hardware/hardware.hpp"

namespace fabricast {

class SchedulerPrototypes;

/// Plans collectives as NCCL runs them: GPU kernels send into buffers that were set up beforehand,
/// with no handshake. It joins NCCL's four parts, which are the graph search, the tuner, the
/// schedule and the transport. Ideal endpoints are the case in which kernels cost nothing. Planners
/// of one model may share `prototypes`, which must outlive them.
std::unique_ptr<Planner> make_nccl_planner(Hardware& hardware, const NcclModel& model,
                                           std::vector<DeviceId> devices,
                                           SchedulerPrototypes* prototypes = nullptr);

}  // namespace fabricast
