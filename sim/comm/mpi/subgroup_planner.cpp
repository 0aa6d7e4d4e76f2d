#include "sim/comm/mpi/subgroup_planner.hpp"

#include "sim/comm/mpi/mpi_planner.hpp"
#include "sim/comm/nccl/nccl_planner.hpp"

namespace fabricast {

std::vector<DeviceId> gpus_of(Job& job, std::span<const RankId> ranks) {
  std::vector<DeviceId> gpus;
  gpus.reserve(ranks.size());
  for (const RankId rank : ranks) gpus.push_back(job.threads().binding(rank).gpu);
  return gpus;
}

std::unique_ptr<Planner> make_subgroup_planner(Job& job, std::span<const RankId> ranks,
                                               std::int64_t context,
                                               std::optional<MemoryKind> memory) {
  const JobOptions& options = job.options();
  if (options.library.family == LibraryFamily::nccl) {
    return make_nccl_planner(job.hardware(), options.library.nccl, gpus_of(job, ranks),
                             &job.nccl_prototypes());
  }
  return make_mpi_planner(job.threads(), job.point_to_point(), options.library.mpi,
                          {ranks.begin(), ranks.end()}, memory.value_or(options.memory), context);
}

}  // namespace fabricast
