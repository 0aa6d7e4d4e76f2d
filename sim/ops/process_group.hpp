#pragma once

#include <set>
#include <string>
#include <vector>

#include "sim/comm/mpi/job.hpp"

namespace fabricast::ops {

/// Communicators that run the same collectives side by side, without payloads. An example is the
/// `tp` data-parallel rings between the replicas of one pipeline stage. One caller may stand for
/// several ranks that keep in step. A collective starts when all callers have joined it, and ends
/// for them all when its last rank has finished.
class ProcessGroup {
 public:
  /// `ranks` has a list for each communicator. `row` names it on the timeline, unless it is empty.
  /// The callers order the collectives, so the job needs no stream.
  ProcessGroup(Job& job, std::vector<std::vector<RankId>> ranks, int callers, std::string row);

  /// Plans a collective while the machine is healthy. Throws an InputError if it cannot run.
  void prepare(Operation operation, Bytes size);
  /// How the first communicator would run it. It is null if that is step by step.
  std::shared_ptr<FoldedPlan> folded_plan(Operation operation, Bytes size) {
    return communicators_[0]->folded_plan(call_for(operation, size));
  }

  /// A caller joins its next collective only after its previous one has ended.
  void join(Operation operation, Bytes size, Callback done);
  [[nodiscard]] Time latest_start() const { return latest_start_; }

 private:
  [[nodiscard]] Call call_for(Operation operation, Bytes size) const;
  void finish();

  Job& job_;
  std::size_t callers_;
  std::string row_;
  std::vector<Communicator*> communicators_;
  std::set<std::pair<Operation, Bytes>> prepared_;

  std::vector<Callback> joined_;
  Call call_;
  std::size_t running_communicators_ = 0;
  Time latest_start_;
};

}  // namespace fabricast::ops
