#pragma once

#include <cstddef>
#include <vector>

#include "sim/network/flow/maxmin/bottlenecks.hpp"
#include "sim/network/flow/maxmin/level_queue.hpp"

namespace fabricast::maxmin {

/// Restores max-min fairness after a change by relaxing only the links that it upsets, lowest
/// level first. The rates are fair when no link is over capacity, each link with a group is full,
/// no other flow on it has a higher level, and no flow is above its ceiling.
class Balancer {
 public:
  Balancer(Traffic& traffic, Progress& progress, Bottlenecks& bottlenecks, double tolerance)
      : traffic_(traffic), progress_(progress), bottlenecks_(bottlenecks), tolerance_(tolerance) {}

  /// A contended flow is placed in `settle`, when all its rivals of this instant are known.
  void admit(FlowId flow);
  /// The same for a flow of a few bytes. Where it meets flows that already slow each other, solving
  /// would move them all and move them back nanoseconds later. It then passes at its fair share
  /// instead, and the groups on its links are set back by its bytes.
  void admit_brief(FlowId flow);
  /// Convergence is observed, not proved: after `work_limit` steps this gives up and returns false.
  bool settle(std::size_t work_limit);

 private:
  struct Arrival {
    LinkId link = none;
    FlowId flow = none;

    auto operator<=>(const Arrival&) const = default;
  };
  /// Flows that cross a link at one level, and are limited elsewhere.
  struct Rival {
    double level;
    double weight;
    CrossingId first;
    CrossingId end;
  };

  void place_arrivals();
  void choose_bottleneck(Arrival& arrival);
  [[nodiscard]] bool is_near_enough(const Link& link) const;
  void queue_unsettled();
  void relax(LinkId id);
  void survey_rivals(Link& link);
  double choose_takeovers(Link& link, double own_weight);
  void free_capped_flows(GroupId id, double level);

  Traffic& traffic_;
  Progress& progress_;
  Bottlenecks& bottlenecks_;
  double tolerance_;
  LargeVector<Arrival> arrivals_;
  LevelQueue queue_;
  std::vector<Rival> rivals_;
  std::vector<FlowId> moving_;
  std::size_t work_ = 0;
};

}  // namespace fabricast::maxmin
