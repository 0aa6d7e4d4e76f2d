#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "sim/comm/communicator/collective_run.hpp"
#include "sim/comm/host/host_threads.hpp"

namespace fabricast {

/// No run walks more messages than this in one collective, or has more in flight.
inline constexpr double max_messages = 1e9;
inline constexpr double max_messages_at_once = 2e7;

/// Some ranks of a job, numbered from 0, with messages and collectives that no others see. Its
/// ranks call the same collectives in the same order.
class Communicator {
 public:
  /// With a `stream`, a rank's part waits its turn in that stream of its GPU.
  Communicator(HostThreads& threads, std::vector<RankId> ranks, std::int64_t context,
               std::unique_ptr<Planner> planner, std::optional<int> stream, Folding folding);

  [[nodiscard]] int size() const { return static_cast<int>(ranks_.size()); }
  [[nodiscard]] std::span<const RankId> ranks() const { return ranks_; }
  [[nodiscard]] int group_rank(RankId rank) const { return group_ranks_.at(rank); }
  /// For its tagged messages. Its collectives use the next number.
  [[nodiscard]] std::int64_t context() const { return context_; }

  /// How it would run a call. Throws an InputError when it could not.
  Plan plan(const Call& call);
  Choice choose(const Call& call) { return plan(call).choice; }
  /// It is null if the call does not fold.
  std::shared_ptr<FoldedPlan> folded_plan(const Call& call);
  /// Starts one rank's part of its next collective.
  void join(int rank, const Call& call, const MemberBuffers& buffers, Callback done);
  /// Starts the next collective on all ranks at once, with no payload. `done` runs after the last.
  void join_all(const Call& call, Callback done);
  /// Only for ranks that wait for nothing but collectives and themselves. A root that only sends
  /// would run any number of calls ahead, each of which takes memory; from now on it is held back.
  void limit_lead();

  /// By all its finished collectives.
  [[nodiscard]] Bytes bytes_sent() const { return bytes_sent_; }
  /// The first rank that has not called the collective that `rank` is in, if there is one.
  [[nodiscard]] std::optional<RankId> latecomer(int rank) const;

 private:
  /// All that the plan of a call with equal blocks depends on.
  using CallKey = std::tuple<Operation, std::int64_t, Bytes, kernels::Datatype, kernels::Operator,
                             int, Algorithm, Protocol, bool, bool, bool>;

  static CallKey key_of(const Call& call);
  std::shared_ptr<FoldedPlan> remembered(const Call& call);
  std::shared_ptr<FoldedPlan> remember(const Call& call, const Plan& plan);
  CollectiveRun& open_run(std::int64_t number, const Call& call, std::shared_ptr<FoldedPlan> folded,
                          int ranks, bool real);
  void hold_multiprocessors(int count);
  [[nodiscard]] bool is_too_far_ahead(std::int64_t number) const;
  void enter(std::int64_t number, int rank, const Call& call, const MemberBuffers& buffers,
             Callback done);
  CollectiveRun& run_for(std::int64_t number, int rank, const Call& call, bool real);
  void end_run(std::int64_t number);

  HostThreads& threads_;
  std::vector<RankId> ranks_;
  std::unordered_map<RankId, int> group_ranks_;
  std::int64_t context_;
  std::unique_ptr<Planner> planner_;
  std::optional<int> stream_;
  FoldGroup folds_;
  std::map<CallKey, std::shared_ptr<FoldedPlan>> folded_plans_;
  std::vector<Gpu*>
      gpus_;  // Those of all ranks, from when they first hold multiprocessors together.
  std::vector<std::int64_t> calls_made_;  // By each rank.
  std::map<std::int64_t, std::unique_ptr<CollectiveRun>> runs_;
  std::optional<std::int64_t> longest_lead_;
  std::multimap<std::int64_t, Callback> held_;  // By the number of the call.
  Bytes bytes_sent_;
};

}  // namespace fabricast
