#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/containers/indexed_heap.hpp"
#include "sim/engine/engine.hpp"
#include "sim/network/flow/maxmin/finish_queue.hpp"
#include "sim/network/flow/maxmin/traffic.hpp"

namespace fabricast::maxmin {

/// How far each flow has drained, and which ends next. The flows of a group all run at its level,
/// so one virtual clock counts the bytes served to each share, and a change of level costs the
/// same however many they are. A flow's work is its bytes for each share.
class Progress {
 public:
  using Member = IndexedHeap<double>::Entry;

  explicit Progress(const Engine& engine) : engine_(engine) {}

  /// Gives a new flow its work. It then joins and leaves groups, and carries what is left along.
  void begin(FlowId flow, double work);
  void join(FlowId flow, GroupId group);
  void leave(FlowId flow, GroupId group);
  void join_free(FlowId flow, double level);
  void leave_free(FlowId flow, double level);

  /// Of a flow that has left, or has yet to join.
  [[nodiscard]] double work_left(FlowId flow) const { return work_[flow]; }

  /// Starts the clock of a group that has no flows yet.
  void open(GroupId group, double level);
  void set_level(GroupId group, double level) { touch(group).level = level; }
  /// Gives each share of the group so much more to do.
  void set_back(GroupId group, double work) { touch(group).served -= work; }
  [[nodiscard]] std::span<const Member> members(GroupId group) const {
    return clocks_[group].members.entries();
  }

  std::optional<Time> next_finish();
  /// Appends the flows that end at this instant, which thereby leave.
  void take_finished(LargeVector<FlowId>& finished);

 private:
  struct Clock {
    double level = 0;
    double served = 0;
    Time since;                   ///< When `served` was true.
    IndexedHeap<double> members;  ///< By the value of `served` at which each ends.
    Time bound;                   ///< Its key in `groups_`.
    bool touched = false;
    bool scheduled = false;
    bool exact = false;  ///< Whether `bound` is the next finish itself.
  };

  /// Brings the clock up to date, and notes that its group's next finish may have moved.
  Clock& touch(GroupId group) {
    Clock& clock = clocks_[group];
    if (!clock.touched) {
      clock.touched = true;
      touched_.push_back(group);
      clock.served += clock.level * (engine_.now() - clock.since).as_double() * 1e-12;
      clock.since = engine_.now();
    }
    return clock;
  }
  void reschedule(GroupId group);
  void make_top_exact();

  const Engine& engine_;
  std::vector<Clock> clocks_;
  std::vector<GroupId> touched_;
  /// By a time no later than their next finish. Levels change far more often than flows end, and
  /// most changes leave such a bound true.
  IndexedHeap<Time> groups_;
  std::vector<std::uint32_t> group_positions_;
  FinishQueue free_flows_;
  LargeVector<std::uint32_t> flow_positions_;
  /// What no heap holds: all of it between groups, and for a free flow what rounding its finish
  /// to a picosecond left over.
  LargeVector<double> work_;
};

}  // namespace fabricast::maxmin
