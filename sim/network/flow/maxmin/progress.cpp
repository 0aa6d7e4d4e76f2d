#include "sim/network/flow/maxmin/progress.hpp"

#include <algorithm>

namespace fabricast::maxmin {
namespace {

/// Round figures often end on exactly half a picosecond, where rounding errors would part equal
/// flows. This moves the point of rounding to where no round figure falls.
constexpr double rounding_shift_ps = 0.000'012'345'678;

Duration time_to_serve(double work, double level) {
  return Duration::nearest(std::max(work, 0.0) / level * 1e12 + rounding_shift_ps);
}

}  // namespace

void Progress::begin(FlowId flow, double work) {
  if (flow == work_.size()) {
    work_.emplace_back();
    flow_positions_.emplace_back();
  }
  work_[flow] = work;
}

void Progress::join(FlowId flow, GroupId group) {
  Clock& clock = touch(group);
  clock.members.push(flow, clock.served + work_[flow], flow_positions_);
}

void Progress::leave(FlowId flow, GroupId group) {
  Clock& clock = touch(group);
  work_[flow] = clock.members.key(flow, flow_positions_) - clock.served;
  clock.members.erase(flow, flow_positions_);
}

void Progress::join_free(FlowId flow, double level) {
  const Duration time = time_to_serve(work_[flow], level);
  work_[flow] -= level * time.as_double() * 1e-12;
  free_flows_.push(flow, engine_.now() + time, flow_positions_);
}

void Progress::leave_free(FlowId flow, double level) {
  const Duration time = free_flows_.erase(flow, flow_positions_) - engine_.now();
  work_[flow] += level * time.as_double() * 1e-12;
}

void Progress::open(GroupId group, double level) {
  if (group == clocks_.size()) {
    clocks_.emplace_back();
    group_positions_.emplace_back();
  }
  Clock& clock = touch(group);
  clock.served = 0;
  clock.level = level;
}

std::optional<Time> Progress::next_finish() {
  for (const GroupId group : touched_) reschedule(group);
  touched_.clear();
  make_top_exact();
  if (groups_.empty() && free_flows_.empty()) return std::nullopt;
  if (groups_.empty()) return free_flows_.top().key;
  if (free_flows_.empty()) return groups_.top().key;
  return std::min(groups_.top().key, free_flows_.top().key);
}

inline void Progress::reschedule(GroupId group) {
  Clock& clock = clocks_[group];
  clock.touched = false;
  if (clock.members.empty()) {
    if (clock.scheduled) groups_.erase(group, group_positions_);
    clock.scheduled = false;
    return;
  }
  clock.exact = false;
  const double work = clock.members.top().key - clock.served;
  const double work_until_bound = clock.level * (clock.bound - clock.since).as_double() * 1e-12;
  if (clock.scheduled && work >= work_until_bound) return;

  constexpr double margin = 0.75;
  clock.bound = clock.since + time_to_serve(margin * work, clock.level);
  if (clock.scheduled) {
    groups_.update(group, clock.bound, group_positions_);
  } else {
    groups_.push(group, clock.bound, group_positions_);
    clock.scheduled = true;
  }
}

void Progress::make_top_exact() {
  while (!groups_.empty() && !clocks_[groups_.top().item].exact) {
    Clock& clock = clocks_[groups_.top().item];
    clock.bound = clock.since + time_to_serve(clock.members.top().key - clock.served, clock.level);
    clock.exact = true;
    groups_.update(groups_.top().item, clock.bound, group_positions_);
  }
}

void Progress::take_finished(LargeVector<FlowId>& finished) {
  const Time now = engine_.now();
  while (!free_flows_.empty() && free_flows_.top().key <= now) {
    finished.push_back(free_flows_.top().item);
    free_flows_.erase(finished.back(), flow_positions_);
  }
  for (; !groups_.empty() && groups_.top().key <= now; make_top_exact()) {
    const GroupId group = groups_.top().item;
    groups_.erase(group, group_positions_);
    Clock& clock = touch(group);
    clock.scheduled = false;
    const double within_rounding = clock.level * (0.5 - rounding_shift_ps) * 1e-12;
    const double reached = std::max(clock.members.top().key, clock.served + within_rounding);
    while (!clock.members.empty() && clock.members.top().key <= reached) {
      finished.push_back(clock.members.top().item);
      clock.members.erase(finished.back(), flow_positions_);
    }
  }
}

}  // namespace fabricast::maxmin
