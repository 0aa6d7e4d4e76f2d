#include "sim/comm/mpi/job.hpp"

#include <fmt/core.h>

#include <numeric>

#include "sim/comm/mpi/rank.hpp"
#include "sim/comm/mpi/subgroup_planner.hpp"
#include "sim/comm/nccl/schedule.hpp"

namespace fabricast {

Job::Job(Hardware& hardware, std::vector<RankBinding> bindings, JobOptions options)
    : options_(std::move(options)),
      threads_(hardware, std::move(bindings)),
      rdma_(threads_),
      point_to_point_(threads_, rdma_, options_.library.mpi, options_.gpudirect) {
  options_.library.nccl.traffic_class = hardware.traffic_class();
  if (!options_.gpudirect) options_.library.nccl.gpudirect_distance = DirectDistance::never;
}

RmaEngine& Job::rma_engine() {
  if (!rma_engine_) rma_engine_.emplace(threads_, rdma_, options_.library.one_sided, options_.seed);
  return *rma_engine_;
}

SchedulerPrototypes& Job::nccl_prototypes() {
  if (!nccl_prototypes_)
    nccl_prototypes_ = std::make_shared<SchedulerPrototypes>(hardware(), options_.library.nccl);
  return *nccl_prototypes_;
}

Communicator& Job::world() {
  if (world_ == nullptr) {
    std::vector<RankId> all(size());
    std::iota(all.begin(), all.end(), 0);
    world_ = &subgroup(std::move(all));
  }
  return *world_;
}

Communicator& Job::subgroup(std::vector<RankId> ranks, std::optional<MemoryKind> memory) {
  const std::int64_t context = 2 * std::ssize(communicators_);
  const bool by_kernels = options_.library.family == LibraryFamily::nccl;
  std::unique_ptr<Planner> planner = make_subgroup_planner(*this, ranks, context + 1, memory);
  return communicators_.emplace_back(threads_, std::move(ranks), context, std::move(planner),
                                     by_kernels ? options_.stream : std::nullopt, options_.folding);
}

std::string Job::rank_name(RankId rank) const {
  return fmt::format("{}{}rank {}", options_.name, options_.name.empty() ? "" : ": ", rank);
}

void Job::launch(const Program& program, Callback done) {
  const Callback finished = after_all(size(), std::move(done));
  const auto shared = std::make_shared<Program>(program);
  actors_.clear();
  for (RankId id = 0; id < size(); ++id) {
    const std::string name = rank_name(id);
    if (Trace* trace = hardware().trace()) trace->reserve_row(threads_.binding(id).device(), name);
    actors_.push_back(&hardware().engine().spawn(name, [this, id, shared, finished](Actor& actor) {
      Rank rank(*this, id, actor);
      (*shared)(rank);
      finished();
    }));
  }
}

}  // namespace fabricast
