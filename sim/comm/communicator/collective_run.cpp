#include "sim/comm/communicator/collective_run.hpp"

#include "sim/comm/folding/folded_run.hpp"

namespace fabricast {

const std::shared_ptr<ClosedForm>& FoldedPlan::closed_form() {
  if (!form_ || routes_version_ != routes_.version()) form_ = find_form_();
  routes_version_ = routes_.version();
  return form_;
}

CollectiveRun::CollectiveRun(Hardware& hardware, Call call, Plan plan, int ranks, Callback over)
    : hardware_(hardware),
      call_(std::move(call)),
      plan_(std::move(plan)),
      over_(std::move(over)),
      buffers_(ranks),
      done_(ranks),
      unfinished_parts_(ranks + 1) {}

CollectiveRun::CollectiveRun(Hardware& hardware, const Call& call, Plan plan, int ranks, bool real,
                             Callback over)
    : CollectiveRun(hardware, call, std::move(plan), ranks, std::move(over)) {
  run_ = std::make_unique<RankExecutor>(
      *plan_.schedule, call, buffers_, real, *plan_.transport,
      [this](int rank) { finish_rank(rank); }, [this] { finish_part(); });
}

CollectiveRun::CollectiveRun(Hardware& hardware, const Call& call,
                             std::shared_ptr<FoldedPlan> folded, Planner& planner, FoldGroup& folds,
                             int ranks, bool real, Callback over)
    : CollectiveRun(hardware, call,
                    {.choice = folded->choice, .before = folded->before, .after = folded->after},
                    ranks, std::move(over)) {
  folded_ = std::move(folded);
  planner_ = &planner;
  FoldSource& source = *this;
  run_ = std::make_unique<FoldedRun>(
      hardware, folds, call_, source, plan_.choice.messages <= folds.settings.messages, buffers_,
      real, [this](int rank) { finish_rank(rank); }, [this] { finish_part(); });
}

Plan& CollectiveRun::whole_plan() {
  if (!plan_.schedule) {
    Plan whole = planner_->plan(call_);
    plan_.schedule = std::move(whole.schedule);
    plan_.transport = std::move(whole.transport);
  }
  return plan_;
}

void CollectiveRun::join(int rank, const MemberBuffers& buffers, Callback done) {
  buffers_[rank] = buffers;
  done_[rank] = std::move(done);
  hardware_.engine().after(plan_.before, [this, rank] { run_->start(rank); });
}

void CollectiveRun::finish_rank(int rank) {
  hardware_.engine().after(plan_.after, [this, rank] {
    finish_part();
    done_[rank]();
  });
}

void CollectiveRun::finish_part() {
  if (--unfinished_parts_ == 0) hardware_.engine().after(Duration(0), over_);
}

}  // namespace fabricast
