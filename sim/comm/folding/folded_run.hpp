#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "sim/comm/collectives/call.hpp"
#include "sim/comm/collectives/untimed_replay.hpp"
#include "sim/comm/folding/bulk_run.hpp"
#include "sim/comm/folding/fast_forward.hpp"
#include "sim/comm/folding/fold_source.hpp"
#include "sim/comm/folding/folding.hpp"
#include "sim/hardware/hardware.hpp"

namespace fabricast {

/// Runs a call that has a closed form. It reserves the links that the call would use, and lets each
/// rank finish at its computed time. That holds until other traffic needs those links. A call of
/// few enough messages then sends the rest of them, and a larger one goes on as bulk flows.
class FoldedRun final : public ScheduleRun {
 public:
  /// If there is only one entry in `buffers`, it stands for all ranks, which start and end
  /// together. `over` runs when no event refers to this object any more, after the last `finished`.
  FoldedRun(Hardware& hardware, FoldGroup& group, const Call& call, FoldSource& source,
            bool may_send, const std::vector<MemberBuffers>& buffers, bool real,
            RankFinished finished, Callback over);
  FoldedRun(const FoldedRun&) = delete;
  FoldedRun& operator=(const FoldedRun&) = delete;

  void start(int rank) override;
  [[nodiscard]] Bytes bytes_sent() const override {
    return Bytes::nearest(form_->totals().bytes_per_edge * form_->totals().edges);
  }

 private:
  using Finish = CompletionTimes::Finish;

  struct RankState {
    CriticalPath critical_path;  ///< Up to its start.
    bool has_finished = false;
  };

  void reserve();
  void decide(int rank);
  void announce(std::size_t first);
  void reach(std::size_t first, std::size_t end);
  void draw(Time from, double bytes);
  void lose_reservation();
  void send_messages();
  void send_in_bulk(double left);
  void finish(int rank);

  Hardware& hardware_;
  Engine& engine_;
  FoldGroup& group_;
  const Call& call_;
  FoldSource& source_;
  bool may_send_;
  const std::vector<MemberBuffers>& buffers_;
  RankFinished finished_;
  Callback over_;
  std::optional<UntimedReplay> replay_;  // This moves the payload, if it is real.
  std::vector<RankState> ranks_;
  std::size_t unfinished_;
  std::vector<FastForward::Start> starts_;

  std::shared_ptr<ClosedForm> form_;  // This is found when the first rank starts.
  std::unique_ptr<CompletionTimes> completion_times_;
  std::vector<Finish> decided_;
  Time first_decision_;
  Time last_finish_;  // The latest time that has been decided so far.
  // The events of the finishes do nothing once this has been replaced.
  std::shared_ptr<bool> announced_ = std::make_shared<bool>();
  std::optional<Reservations::Ticket> reservation_;

  std::optional<FastForward> fast_forward_;
  std::optional<RankExecutor> executor_;
  bool is_in_bulk_ = false;
  std::optional<BulkRun::Outcome> bulk_outcome_;
};

}  // namespace fabricast
