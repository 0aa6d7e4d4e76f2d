#include "sim/comm/mpi/mpi_planner.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "sim/comm/algorithms/table.hpp"
#include "sim/comm/mpi/step_transport.hpp"
#include "sim/comm/nccl/nccl_planner.hpp"

namespace fabricast {
namespace {

bool fits(const AlgorithmRule& rule, const Call& call, int ranks) {
  const Bytes size = has_blocks(call.operation) ? call.bytes() / ranks : call.bytes();
  return rule.operation == call.operation && rule.algorithm != Algorithm::automatic &&
         size <= rule.up_to.value_or(size) &&
         call.bytes() <= rule.total_up_to.value_or(call.bytes()) &&
         ranks <= rule.max_ranks.value_or(ranks) &&
         (!rule.power_of_two || std::has_single_bit(static_cast<unsigned>(ranks))) &&
         (rule.algorithm != Algorithm::neighbor_exchange || ranks % 2 == 0);
}

/// Real libraries do not cut a reduction into more blocks than it has elements.
bool has_too_few_elements(const Call& call, Algorithm algorithm, int ranks) {
  if (call.operation == Operation::allreduce && algorithm == Algorithm::ring)
    return call.count < ranks;
  return algorithm == Algorithm::recursive_halving && !has_blocks(call.operation) &&
         call.count < std::bit_floor(static_cast<unsigned>(ranks));
}

class MpiPlanner final : public Planner {
 public:
  explicit MpiPlanner(MpiGroup group) : group_(std::move(group)) {
    for (const RankId rank : group_.ranks) {
      devices_.push_back(group_.threads.binding(rank).place(group_.memory));
      nodes_.push_back(group_.threads.binding(rank).node);
    }
    if (std::all_of(group_.ranks.begin(), group_.ranks.end(),
                    [&](RankId rank) { return group_.threads.is_ideal(rank); })) {
      NcclModel free;
      free.traffic_class = group_.threads.traffic_class();
      free.simple.chunk = free.simple.smallest_chunk = group_.model.segment;
      ideal_ = make_nccl_planner(group_.threads.hardware(), free, devices_);
    }
  }

  Plan plan(const Call& given) override {
    const int ranks = static_cast<int>(devices_.size());
    const Call call = with_algorithm(given, ranks, false);
    if (ideal_ && find_algorithm(call.algorithm, call.operation, false).composite == nullptr)
      return ideal_->plan(call);
    Plan plan{.choice = {call.algorithm}, .schedule = schedule(call, ranks)};
    plan.transport = mpi_step_transport(group_, call, *plan.schedule, plans_made_++);
    return plan;
  }

 private:
  /// Lets the first rule that fits choose, unless the call has chosen. `is_part` is for a part of a
  /// composite algorithm.
  Call with_algorithm(Call call, int ranks, bool is_part) {
    if (call.algorithm != Algorithm::automatic) return call;
    const Algorithm unsplit =
        has_root(call.operation) ? Algorithm::binomial : Algorithm::recursive_doubling;
    const auto& rules = group_.model.algorithms;
    const auto rule = std::ranges::find_if(rules, [&](const AlgorithmRule& each) {
      if (!fits(each, call, ranks) || !call.commutes()) return false;
      if (each.algorithm == Algorithm::hierarchical)
        return !is_part && has_hierarchy(call.operation);
      // A pipelined tree or chain has several thread blocks for a rank, so it cannot be a part.
      const bool pipelined = each.algorithm == Algorithm::tree ||
                             each.algorithm == Algorithm::dimensions ||
                             (each.algorithm == Algorithm::ring && has_root(call.operation));
      return !is_part || !pipelined;
    });
    if (rule != rules.end()) {
      call.window = rule->window.value_or(1);
      call.algorithm =
          has_too_few_elements(call, rule->algorithm, ranks) ? unsplit : rule->algorithm;
    } else {
      call.algorithm = is_part && has_root(call.operation) ? unsplit : plainest_algorithm(call);
    }
    return call;
  }

  [[nodiscard]] bool has_hierarchy(Operation operation) const {
    // The leaders gain by cheap copies in shared memory, which GPUs do not have.
    if (group_.memory == MemoryKind::gpu) return false;
    const std::size_t nodes = ranks_by_node(nodes_, operation).size();
    return nodes > 1 && nodes < nodes_.size();
  }

  /// Builds the call's algorithm for so many ranks. MPI's algorithms look only at their numbers.
  SchedulePointer schedule(const Call& call, int ranks) {
    const AlgorithmEntry& entry = find_algorithm(call.algorithm, call.operation, false);
    const auto devices = std::span<const DeviceId>(devices_).first(ranks);
    if (entry.schedule != nullptr) return entry.schedule(call, devices);
    if (entry.composite != nullptr) {
      return entry.composite(call, {devices, nodes_, [this](const Call& part, int size) {
                                      return schedule(with_algorithm(part, size, true), size);
                                    }});
    }
    Hardware& hardware = group_.threads.hardware();
    if (entry.on_grid != nullptr)
      return entry.on_grid(call, {hardware.machine(), hardware.routes(), devices});
    ChannelSetPointer& known = channels_[{entry.algorithm, call.operation, call.root, ranks}];
    if (!known) {
      known = entry.channels({graph_by_rank({devices.begin(), devices.end()}), hardware.machine(),
                              hardware.routes(), call.operation, call.root});
    }
    return known->schedule(call, known->size(), group_.model.segment);
  }

  MpiGroup group_;
  std::vector<DeviceId> devices_;
  std::vector<NodeId> nodes_;
  std::int64_t plans_made_ = 0;
  std::unique_ptr<Planner> ideal_;  // Where software is free, messages need no envelopes.
  // The key also has the root and the number of ranks.
  std::map<std::tuple<Algorithm, Operation, int, int>, ChannelSetPointer> channels_;
};

}  // namespace

std::unique_ptr<Planner> make_mpi_planner(HostThreads& threads, PointToPoint& point_to_point,
                                          const MpiModel& model, std::vector<RankId> ranks,
                                          MemoryKind memory, std::int64_t context) {
  return std::make_unique<MpiPlanner>(
      MpiGroup{threads, point_to_point, model, std::move(ranks), memory, context});
}

}  // namespace fabricast
