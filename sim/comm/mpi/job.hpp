#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sim/comm/communicator/communicator.hpp"
#include "sim/comm/mpi/point_to_point.hpp"
#include "sim/comm/verbs/exposure.hpp"
#include "sim/comm/verbs/rma_engine.hpp"

namespace fabricast {

class Rank;
class SchedulerPrototypes;

struct JobOptions {
  LibraryModel library;
  MemoryKind memory = MemoryKind::host;  ///< Where the buffers of its collectives are.
  bool gpudirect = true;
  Folding folding;
  std::string name;  ///< Of its workload, when there are several.
  /// The stream of each GPU in which NCCL's collectives queue. With none, the callers order them.
  std::optional<int> stream = 0;
  std::uint64_t seed = 1;
};

/// Ranks that run one program with one library.
class Job {
 public:
  using Program = std::function<void(Rank&)>;

  Job(Hardware& hardware, std::vector<RankBinding> bindings, JobOptions options);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  [[nodiscard]] int size() const { return static_cast<int>(threads_.bindings().size()); }
  [[nodiscard]] const JobOptions& options() const { return options_; }
  [[nodiscard]] Hardware& hardware() const { return threads_.hardware(); }
  HostThreads& threads() { return threads_; }
  Rdma& rdma() { return rdma_; }
  PointToPoint& point_to_point() { return point_to_point_; }
  RmaEngine& rma_engine();
  SchedulerPrototypes& nccl_prototypes();
  Exposures& exposures() { return exposures_; }

  /// All its ranks.
  Communicator& world();
  /// A new communicator, which lives as long as the job. Its collectives' buffers are in `memory`,
  /// by default the job's.
  Communicator& subgroup(std::vector<RankId> ranks, std::optional<MemoryKind> memory = {});

  /// "rank 3", or "victim: rank 3" in a job with a name.
  [[nodiscard]] std::string rank_name(RankId rank) const;

  /// Starts one actor a rank. The last to finish calls `done`.
  void launch(
      const Program& program, Callback done = [] {});
  [[nodiscard]] bool has_finished(RankId rank) const { return actors_[rank]->finished(); }

 private:
  friend class Rank;

  JobOptions options_;
  HostThreads threads_;
  Rdma rdma_;
  PointToPoint point_to_point_;
  std::optional<RmaEngine> rma_engine_;
  Exposures exposures_;
  std::shared_ptr<SchedulerPrototypes> nccl_prototypes_;
  std::deque<Communicator> communicators_;
  Communicator* world_ = nullptr;
  std::vector<Actor*> actors_;
  std::vector<Actor*> meeting_;
};

}  // namespace fabricast
