#include "sim/workloads/llm/model_job.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <numeric>

#include "sim/workloads/benchmarks/collective/collective_keys.hpp"
#include "sim/workloads/framework/library_use.hpp"

namespace fabricast::llm {
namespace {

/// The share of DeepEP's thread blocks that feed the NIC. The others pass tokens on over NVLink.
constexpr double network_blocks = 0.2;

JobOptions options_of(const WorkloadContext& context, const spec::Value& library, double calls) {
  JobOptions options{.library = read_library(context, library, "nccl"),
                     .memory = MemoryKind::gpu,
                     .folding = context.settings.folding().shared_among(calls),
                     .name = context.tenancy->name(),
                     .stream = std::nullopt};
  if (options.folding.detail == Detail::automatic) options.folding.detail = Detail::folded;
  if (options.library.family != LibraryFamily::nccl)
    library.fail(R"(a language model runs on NCCL; use "nccl", or extend it)");
  return options;
}

}  // namespace

ModelJob::ModelJob(const WorkloadContext& context, std::vector<RankBinding> bindings,
                   const spec::Value& library, const LayerSplit& split, Replicas replicas,
                   double calls)
    : context_(context),
      split_(split),
      job_(context.hardware, std::move(bindings), options_of(context, library, calls)),
      mesh_({{"tp", split.tp},
             {"cp", split.cp},
             {"dp_shard", replicas.dp_shard},
             {"dp_replicate", job_.size() / replicas.pp / split.tp / split.cp / replicas.dp_shard},
             {"pp", replicas.pp}}),
      expert_mesh_({{"expert_tp", split.expert_tp},
                    {"ep", split.ep},
                    {"expert_shard", replicas.expert_shard},
                    {"expert_replicate", job_.size() / replicas.pp / split.expert_tp / split.ep /
                                             replicas.expert_shard},
                    {"pp", replicas.pp}}) {}

ops::KernelStep ModelJob::step_of(const Task& task) {
  if (task.peers == Peers::none) return {task.compute};
  const auto [known, is_new] =
      numbers_.try_emplace({task.peers, task.operation, checked_size(task.size)}, collectives());
  if (is_new) collectives_.push_back(task);
  return {task.compute, known->second};
}

Job& ModelJob::job_with(std::string_view library, double share_of_channels) {
  const std::pair key(library, share_of_channels);
  if (const auto known = other_jobs_.find(key); known != other_jobs_.end()) return known->second;
  JobOptions options = job_.options();
  options.library = read_library(context_.parts, {}, library);
  int& channels = options.library.nccl.max_channels;
  channels = std::max(1, static_cast<int>(std::lround(channels * share_of_channels)));
  const std::span<const RankBinding> bindings = job_.threads().bindings();
  // A library that is first needed during the run still belongs to this workload's traffic class.
  hardware().set_traffic_class(job_.options().library.nccl.traffic_class);
  return other_jobs_
      .try_emplace(key, hardware(), std::vector(bindings.begin(), bindings.end()),
                   std::move(options))
      .first->second;
}

ops::ProcessGroup& ModelJob::group_of(Peers peers, RankId first) {
  const bool of_experts = peers == Peers::experts || peers == Peers::low_latency_experts;
  const ops::DeviceMesh& mesh = of_experts ? expert_mesh_ : mesh_;
  ops::DeviceMesh::AxisNames axis{peers == Peers::context ? "cp" : "tp"};
  if (of_experts) axis = {"ep"};
  Members members;
  for (RankId rank = first; rank < first + split_.gpus_in_step(); ++rank) {
    if (mesh.first_along(rank, axis) != rank) continue;
    if (of_experts) {
      add_expert_group(members, peers, mesh.along(rank, axis));
    } else {
      Job& job = peers == Peers::custom_tensor ? job_with("custom-allreduce") : job_;
      members.push_back({&job.subgroup(mesh.along(rank, axis))});
    }
  }
  return groups_.emplace_back(job_, std::move(members), 1, "");
}

/// DeepEP's normal kernels are two exchanges side by side: one between the GPUs that have the same
/// place in their nodes, and one within each node. Nodes of unlike size are cut into equal parts.
void ModelJob::add_expert_group(Members& members, Peers peers, std::vector<RankId> ranks) {
  if (peers == Peers::low_latency_experts || split_.dispatch == Dispatch::alltoall) {
    Job& job = peers == Peers::experts ? job_ : job_with("deepep-low-latency");
    members.push_back({&job.subgroup(std::move(ranks)), static_cast<double>(split_.model.top_k)});
    return;
  }
  const auto node_of = [this](RankId rank) { return job_.threads().binding(rank).node; };
  std::ranges::stable_sort(ranks, {}, node_of);
  int width = 0;
  for (const RankId rank : ranks)
    width = std::gcd(width, static_cast<int>(std::ranges::count(ranks, node_of(rank), node_of)));
  const int nodes = split_.ep / width;
  for (int node = 0; width > 1 && node < nodes; ++node) {
    const std::span<const RankId> own = std::span(ranks).subspan(std::size_t(node) * width, width);
    Job& job = job_with("deepep", nodes > 1 ? 1 - network_blocks : 1);
    members.push_back({&job.subgroup({own.begin(), own.end()}), split_.parts_visited(split_.ep)});
  }
  for (int place = 0; nodes > 1 && place < width; ++place) {
    std::vector<RankId> rail(nodes);
    for (int node = 0; node < nodes; ++node) rail[node] = ranks[node * width + place];
    Job& job = job_with("deepep", width > 1 ? network_blocks : 1);
    members.push_back({&job.subgroup(std::move(rail)), split_.parts_visited(nodes)});
  }
}

Lockstep::Lockstep(ModelJob& job, RankId first)
    : job_(job),
      first_(first),
      bindings_(job.job().threads().bindings().subspan(first, job.split().gpus_in_step())),
      sequence_(job.hardware(), bindings_) {}

void Lockstep::prepare(std::span<const ops::KernelStep> steps) {
  for (const ops::KernelStep& step : steps) {
    if (step.collective == ops::KernelStep::none || sequence_.has_prepared(step.collective))
      continue;
    const Task& task = job_.collective(step.collective);
    ops::ProcessGroup*& group = groups_[task.peers];
    if (group == nullptr) group = &job_.group_of(task.peers, first_);
    sequence_.prepare(step.collective, *group, task.operation, task.size);
  }
}

TimeBreakdown Lockstep::breakdown(Duration TimeBreakdown::*others) const {
  TimeBreakdown breakdown{.compute = sequence_.times().compute,
                          .waiting = sequence_.times().waiting};
  breakdown.*others = sequence_.times().lost;
  for (int number = 0; number < job_.collectives(); ++number) {
    if (!sequence_.has_prepared(number)) continue;
    const Peers peers = job_.collective(number).peers;
    Duration& part = peers == Peers::context ? breakdown.context : breakdown.tensor;
    (peers >= Peers::experts ? breakdown.expert : part) += sequence_.exposed(number);
  }
  return breakdown;
}

Bytes checked_size(Bytes size) {
  if (size > largest_message) throw InputError("a buffer exceeds 1 PiB; check the model's shape");
  return size;
}

}  // namespace fabricast::llm
