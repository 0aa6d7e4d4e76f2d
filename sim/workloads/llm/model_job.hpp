#pragma once

#include <deque>
#include <map>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "models/transformer/task.hpp"
#include "sim/ops/device_mesh.hpp"
#include "sim/ops/kernel_sequence.hpp"
#include "sim/workloads/framework/workload.hpp"
#include "sim/workloads/llm/time_breakdown.hpp"

namespace fabricast::llm {

/// The ranks that run one split of a model, with the libraries of their collectives.
///
/// Its device mesh has the axes `tp`, `cp`, `dp_shard`, `dp_replicate` and `pp`. The experts divide
/// each stage in a second way, by `expert_tp`, `ep`, `expert_shard` and `expert_replicate`.
class ModelJob {
 public:
  /// The sizes of the axes that the split of a layer does not give.
  struct Replicas {
    int dp_shard = 1;
    int expert_shard = 1;
    int pp = 1;
  };

  /// `library` is NCCL or changes to it. About so many `calls` share the limit on messages.
  ModelJob(const WorkloadContext& context, std::vector<RankBinding> bindings,
           const spec::Value& library, const LayerSplit& split, Replicas replicas, double calls);

  Job& job() { return job_; }
  [[nodiscard]] Hardware& hardware() const { return job_.hardware(); }
  [[nodiscard]] const LayerSplit& split() const { return split_; }
  [[nodiscard]] const ops::DeviceMesh& mesh() const { return mesh_; }
  [[nodiscard]] const ops::DeviceMesh& expert_mesh() const { return expert_mesh_; }

  /// Gives each collective the number that it has in all of the job's sequences.
  ops::KernelStep step_of(const Task& task);
  [[nodiscard]] const Task& collective(int number) const { return collectives_[number]; }
  [[nodiscard]] int collectives() const { return static_cast<int>(collectives_.size()); }
  /// Makes the communicators with these peers for the GPUs that keep in step with rank `first`.
  ops::ProcessGroup& group_of(Peers peers, RankId first);

 private:
  using Members = std::vector<ops::ProcessGroup::Member>;

  Job& job_with(std::string_view library, double share_of_channels = 1);
  void add_expert_group(Members& members, Peers peers, std::vector<RankId> ranks);

  const WorkloadContext& context_;
  const LayerSplit& split_;
  Job job_;
  ops::DeviceMesh mesh_;
  ops::DeviceMesh expert_mesh_;
  std::map<std::pair<std::string_view, double>, Job> other_jobs_;
  std::vector<Task> collectives_;
  std::map<std::tuple<Peers, Operation, Bytes>, int> numbers_;
  std::deque<ops::ProcessGroup> groups_;
};

/// The GPUs that the collectives inside a layer keep in step: one or more tensor groups, with their
/// peers along `cp` and `ep`.
class Lockstep {
 public:
  /// `first` is the first of its ranks.
  Lockstep(ModelJob& job, RankId first);

  [[nodiscard]] DeviceId first_gpu() const { return bindings_[0].gpu; }
  /// Plans the collectives that it has not met before. Throws an InputError if one cannot run.
  void prepare(std::span<const ops::KernelStep> steps);
  ops::KernelSequence& sequence() { return sequence_; }
  /// The time that kernels have lost to other traffic is put down to `others`.
  [[nodiscard]] TimeBreakdown breakdown(Duration TimeBreakdown::*others) const;

 private:
  ModelJob& job_;
  RankId first_;
  std::span<const RankBinding> bindings_;
  std::map<Peers, ops::ProcessGroup*> groups_;
  ops::KernelSequence sequence_;
};

/// Throws an InputError for a buffer that no machine could hold.
Bytes checked_size(Bytes size);

}  // namespace fabricast::llm
