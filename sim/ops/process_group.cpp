#include "sim/ops/process_group.hpp"

#include <utility>

namespace fabricast::ops {

ProcessGroup::ProcessGroup(Job& job, std::vector<std::vector<RankId>> ranks, int callers,
                           std::string row)
    : job_(job), callers_(callers), row_(std::move(row)) {
  for (std::vector<RankId>& each : ranks) communicators_.push_back(&job.subgroup(std::move(each)));
}

/// A collective's time does not depend on the type of its elements.
Call ProcessGroup::call_for(Operation operation, Bytes size) const {
  constexpr auto datatype = kernels::Datatype::bf16;
  const int blocks = has_blocks(operation) ? communicators_[0]->size() : 1;
  return {
      operation, ceil_div(ceil_div(size, kernels::size_of(datatype)), blocks) * blocks, {datatype}};
}

void ProcessGroup::prepare(Operation operation, Bytes size) {
  if (!prepared_.emplace(operation, size).second) return;
  for (Communicator* communicator : communicators_)
    communicator->folded_plan(call_for(operation, size));
}

void ProcessGroup::join(Operation operation, Bytes size, Callback done) {
  joined_.push_back(std::move(done));
  if (joined_.size() < callers_) return;
  call_ = call_for(operation, size);
  latest_start_ = job_.hardware().engine().now();
  running_communicators_ = communicators_.size();
  for (Communicator* communicator : communicators_) {
    communicator->join_all(call_, [this] {
      if (--running_communicators_ == 0) finish();
    });
  }
}

void ProcessGroup::finish() {
  if (Trace* trace = job_.hardware().trace(); trace != nullptr && !row_.empty()) {
    trace->span(job_.threads().binding(communicators_[0]->ranks()[0]).gpu, row_,
                spec::name_of(operation_names, call_.operation), latest_start_,
                job_.hardware().engine().now(), call_.bytes());
  }
  for (const Callback& done : std::exchange(joined_, {})) done();
}

}  // namespace fabricast::ops
