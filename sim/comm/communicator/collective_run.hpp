#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "sim/comm/collectives/rank_executor.hpp"
#include "sim/comm/communicator/plan.hpp"
#include "sim/comm/folding/fold_source.hpp"
#include "sim/comm/folding/folding.hpp"
#include "sim/hardware/hardware.hpp"

namespace fabricast {

/// What a communicator remembers of a call that folds, so that repeating it needs no planning.
class FoldedPlan {
 public:
  FoldedPlan(const Plan& plan, Routes& routes)
      : choice(plan.choice),
        before(plan.before),
        after(plan.after),
        routes_(routes),
        find_form_(plan.closed_form) {}

  /// The closed form on the present routes.
  const std::shared_ptr<ClosedForm>& closed_form();

  Choice choice;
  Duration before;
  Duration after;

 private:
  Routes& routes_;
  std::function<std::shared_ptr<ClosedForm>()> find_form_;
  std::shared_ptr<ClosedForm> form_;
  std::uint64_t routes_version_ = 0;  // That at which `form_` was found.
};

/// One collective, from its first rank's arrival to its last one's end.
class CollectiveRun final : private FoldSource {
 public:
  /// Runs a plan step by step. `over` runs when nothing refers to this object any more.
  CollectiveRun(Hardware& hardware, const Call& call, Plan plan, int ranks, bool real,
                Callback over);
  /// Folds a call. It asks the planner for the steps only if it needs them.
  CollectiveRun(Hardware& hardware, const Call& call, std::shared_ptr<FoldedPlan> folded,
                Planner& planner, FoldGroup& folds, int ranks, bool real, Callback over);
  CollectiveRun(const CollectiveRun&) = delete;
  CollectiveRun& operator=(const CollectiveRun&) = delete;

  void join(int rank, const MemberBuffers& buffers, Callback done);

  [[nodiscard]] const Call& call() const { return call_; }
  [[nodiscard]] const Choice& choice() const { return plan_.choice; }
  [[nodiscard]] Bytes bytes_sent() const { return run_->bytes_sent(); }

 private:
  CollectiveRun(Hardware& hardware, Call call, Plan plan, int ranks, Callback over);

  std::shared_ptr<ClosedForm> closed_form() override { return folded_->closed_form(); }
  const Schedule& schedule() override { return *whole_plan().schedule; }
  StepTransport& transport() override { return *whole_plan().transport; }
  Plan& whole_plan();
  void finish_rank(int rank);
  void finish_part();

  Hardware& hardware_;
  Call call_;
  Plan plan_;
  std::shared_ptr<FoldedPlan> folded_;
  Planner* planner_ = nullptr;
  Callback over_;
  std::vector<MemberBuffers> buffers_;
  std::vector<Callback> done_;
  int unfinished_parts_;  // Each rank is one part, and the schedule is another.
  std::unique_ptr<ScheduleRun> run_;
};

}  // namespace fabricast
