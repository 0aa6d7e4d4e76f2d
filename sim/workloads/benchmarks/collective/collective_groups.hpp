#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "sim/workloads/benchmarks/collective/collective_keys.hpp"
#include "sim/workloads/benchmarks/collective/collective_payload.hpp"

namespace fabricast {

/// One collective of one size, as all the groups of a job run it.
struct PlannedCollective {
  Bytes size;  ///< As asked for, before rounding.
  Call call;
  Choice choice;  ///< Of the first group.
  /// nccl-tests issues calls back to back, so the host's time for one hides behind the GPUs' time
  /// for the one before, and a call takes the longer of the two.
  Duration launch_time;
  bool real = false;
};

/// The buffers of each group for one call. Empty when its payload does not run.
using GroupPayloads = std::vector<CollectivePayload>;

/// Nothing for an empty one.
std::optional<bool> verdict_on(const GroupPayloads& payload);

/// With `auto`, a workload that makes many calls on each rank folds all that can be folded.
Folding folding_for(const Settings& settings, std::int64_t calls);

/// The ranks of a job, split into equal groups that all run the same collectives.
class CollectiveGroups {
 public:
  /// `value` locates the keys that gave `subgroups`.
  CollectiveGroups(const WorkloadContext& context, const std::vector<RankBinding>& bindings,
                   JobOptions options, std::optional<Subgroups> subgroups,
                   const spec::Value& value);

  Job& job() { return job_; }
  [[nodiscard]] int group_size() const { return groups_[0]->size(); }
  [[nodiscard]] Bytes bytes_sent() const;
  [[nodiscard]] std::span<Communicator* const> communicators() const { return groups_; }
  /// From now on every collective runs by this algorithm, which outlives this object.
  void use(const MscclAlgorithm& algorithm);

  /// Plans it for every group, while the machine is healthy. `value` locates `keys`, and
  /// `size_place` the size. Only a matrix of counts can do without a size.
  PlannedCollective plan(const CollectiveKeys& keys, std::optional<Bytes> wanted,
                         const spec::Value& value, const spec::Value& size_place);
  /// About how many transfers one call makes in all groups; none if it folds.
  double transfers_of(const PlannedCollective& planned);
  /// Whether a node with gaps in its wiring will do depends on the pairs that the algorithm joins,
  /// so there this runs the engine. Fails at `value`.
  void check(const PlannedCollective& planned, const spec::Value& value);

  GroupPayloads make_payload(const PlannedCollective& planned);
  /// Starts one rank's part. All ranks pass the same `payload`, which outlives the call.
  void join(RankId rank, const PlannedCollective& planned, const GroupPayloads& payload,
            Callback done);

 private:
  Duration launch_time(const CollectiveKeys& keys);
  DeviceId buffer_place(RankId rank);

  const WorkloadContext& context_;
  Job job_;
  std::vector<Communicator*> groups_;
  std::vector<std::size_t> group_of_;
  const MscclAlgorithm* custom_ = nullptr;
  std::deque<Communicator> custom_groups_;
};

}  // namespace fabricast
