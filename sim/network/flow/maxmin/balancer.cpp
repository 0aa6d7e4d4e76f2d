#include "sim/network/flow/maxmin/balancer.hpp"

#include <algorithm>
#include <cmath>

namespace fabricast::maxmin {
namespace {

/// A smaller relative change of level is rounding noise, and is not passed on.
constexpr double negligible_change = 1e-13;

constexpr std::size_t max_arrivals_kept = 100'000;

/// The level at which flows of `weight` fill what the others leave of a link. Fair sharing never
/// gives less than an equal share, whatever the others take at present.
double likely_level(const Link& link, double weight) {
  return std::max((link.capacity - link.foreign_load) / weight, link.capacity / link.weight);
}

}  // namespace

void Balancer::admit(FlowId flow) {
  if (traffic_.uncontended(flow)) return bottlenecks_.join_free(flow);
  for (const Crossing& crossing : traffic_.crossings(flow)) {
    traffic_.link(crossing.place).arriving_weight += crossing.weight;
  }
  arrivals_.push_back({.flow = flow});
}

void Balancer::admit_brief(FlowId flow) {
  const auto is_congested = [this](const Crossing& crossing) {
    const Link& link = traffic_.link(crossing.place);
    return exceeds(link.demand, link.capacity) &&
           (link.group != none || link.first_in_edge != none);
  };
  if (std::ranges::none_of(traffic_.crossings(flow), is_congested)) return admit(flow);

  ActiveFlow& active = traffic_.flow(flow);
  double level = active.ceiling;
  for (const Crossing& crossing : traffic_.crossings(flow)) {
    const Link& link = traffic_.link(crossing.place);
    double weight = crossing.weight + link.passing_weight;
    if (link.group != none) {
      const double group_weight = bottlenecks_.group(link.group).weight;
      progress_.set_back(link.group, progress_.work_left(flow) * crossing.weight / group_weight);
      weight += group_weight;
    }
    if (const double share = likely_level(link, weight); exceeds(level, share)) {
      level = share;
      active.limited_at = crossing.place;
    }
  }
  traffic_.let_pass(flow, level);
  progress_.join_free(flow, level);
}

bool Balancer::settle(std::size_t work_limit) {
  if (!arrivals_.empty()) place_arrivals();
  work_ = 0;
  for (queue_unsettled(); !queue_.empty() && work_ < work_limit; queue_unsettled()) {
    relax(queue_.pop());
  }
  if (queue_.empty()) return true;
  while (!queue_.empty()) traffic_.link(queue_.pop()).unsettled = false;
  return false;
}

void Balancer::place_arrivals() {
  for (Arrival& arrival : arrivals_) choose_bottleneck(arrival);
  std::ranges::sort(arrivals_);
  for (const Arrival& arrival : arrivals_) {
    for (const Crossing& crossing : traffic_.crossings(arrival.flow)) {
      traffic_.link(crossing.place).arriving_weight = 0;
    }
    if (arrival.link == none) {
      bottlenecks_.join_free(arrival.flow);
    } else {
      bottlenecks_.join(arrival.flow, traffic_.link(arrival.link).group);
    }
  }
  arrivals_.clear();
  if (arrivals_.capacity() > max_arrivals_kept) arrivals_.shrink_to_fit();
}

/// Of equal links it takes the last. Routes go by their destination, so flows that end alike share
/// most of their links, and their group has the fewest edges.
void Balancer::choose_bottleneck(Arrival& arrival) {
  double lowest = traffic_.flow(arrival.flow).ceiling;
  for (const Crossing& crossing : traffic_.crossings(arrival.flow)) {
    const Link& link = traffic_.link(crossing.place);
    if (!exceeds(link.demand, link.capacity)) continue;
    const double own_weight = link.group == none ? 0 : bottlenecks_.group(link.group).weight;
    const double level = likely_level(link, own_weight + link.arriving_weight);
    if (arrival.link == none ? exceeds(lowest, level) : !exceeds(level, lowest)) {
      lowest = level;
      arrival.link = crossing.place;
    }
  }
  if (arrival.link != none) bottlenecks_.group_at(arrival.link, lowest);
}

inline bool Balancer::is_near_enough(const Link& link) const {
  if (tolerance_ == 0) return false;
  const double excess = bottlenecks_.load(link) / link.capacity - 1;
  if (link.group == none) return excess <= tolerance_;
  return std::abs(excess) <= tolerance_ &&
         link.highest_foreign <= bottlenecks_.group(link.group).level * (1 + tolerance_);
}

inline void Balancer::queue_unsettled() {
  for (const LinkId id : bottlenecks_.take_unsettled()) {
    Link& link = traffic_.link(id);
    if ((link.group == none && !exceeds(link.foreign_load, link.capacity)) ||
        is_near_enough(link)) {
      link.unsettled = false;
    } else if (link.group != none) {
      queue_.push(id, bottlenecks_.group(link.group).level);
    } else {
      queue_.push(id, link.highest_foreign * link.capacity / link.foreign_load);
    }
  }
}

void Balancer::relax(LinkId id) {
  Link& link = traffic_.link(id);
  ++work_;
  moving_.clear();
  double level = unbounded;
  if (link.group != none) {
    const double own_weight = bottlenecks_.group(link.group).weight;
    level = (link.capacity - link.foreign_load) / own_weight;
    if (exceeds(link.highest_foreign, level)) level = choose_takeovers(link, own_weight);
  } else if (exceeds(link.foreign_load, link.capacity)) {
    level = choose_takeovers(link, 0);
  }
  if (link.group == none && moving_.empty()) {
    link.unsettled = false;
    return;
  }

  const GroupId group_id = link.group != none ? link.group : bottlenecks_.group_at(id, level);
  const Group& group = bottlenecks_.group(group_id);
  const double allowed = std::min(level, group.lowest_ceiling);
  if (std::abs(allowed - group.level) > negligible_change * allowed) {
    bottlenecks_.set_level(group_id, allowed);
    work_ += group.out_edges.size();
  }
  for (const FlowId flow : moving_) {
    bottlenecks_.leave(flow);
    bottlenecks_.join(flow, group_id);
    work_ += traffic_.flow(flow).crossings;
  }
  link.unsettled = false;
  if (exceeds(level, group.lowest_ceiling)) free_capped_flows(group_id, level);
}

void Balancer::survey_rivals(Link& link) {
  rivals_.clear();
  for (EdgeId id = link.first_in_edge; id != none; id = bottlenecks_.edge(id).next) {
    const Edge& edge = bottlenecks_.edge(id);
    rivals_.push_back({bottlenecks_.group(edge.from).level, bottlenecks_.outlet(edge).weight,
                       edge.first_crossing, none});
  }
  for (CrossingId id = link.first_free; id != none; id = traffic_.crossing(id).next) {
    const Crossing& crossing = traffic_.crossing(id);
    rivals_.push_back({traffic_.flow(crossing.flow).ceiling, crossing.weight, id, crossing.next});
  }
  work_ += rivals_.size();
  // Summing afresh also sheds the rounding errors of the running total.
  double load = 0;
  for (const Rival& rival : rivals_) load += rival.level * rival.weight;
  link.foreign_load = load;
}

/// Lists in `moving_` the flows that run faster than this link can allow, and returns its level
/// once it limits them.
double Balancer::choose_takeovers(Link& link, double own_weight) {
  survey_rivals(link);
  double spare = link.capacity - link.foreign_load;
  if (own_weight == 0 && !exceeds(link.foreign_load, link.capacity)) return unbounded;
  double level = own_weight == 0 ? 0 : spare / own_weight;

  std::ranges::make_heap(rivals_, {}, &Rival::level);
  while (!rivals_.empty() && exceeds(rivals_.front().level, level)) {
    const Rival& rival = rivals_.front();
    spare += rival.level * rival.weight;
    own_weight += rival.weight;
    level = spare / own_weight;
    for (CrossingId id = rival.first; id != rival.end; id = traffic_.crossing(id).next) {
      moving_.push_back(traffic_.crossing(id).flow);
    }
    std::ranges::pop_heap(rivals_, {}, &Rival::level);
    rivals_.pop_back();
  }
  link.highest_foreign = rivals_.empty() ? 0 : rivals_.front().level;
  if (moving_.empty()) return level;

  // What is left is small beside what was taken, so subtracting would lose digits.
  double load = 0;
  for (const Rival& rival : rivals_) load += rival.level * rival.weight;
  return (link.capacity - load) / own_weight;
}

void Balancer::free_capped_flows(GroupId id, double level) {
  Group& group = bottlenecks_.group(id);
  moving_.clear();
  group.lowest_ceiling = unbounded;
  for (const Progress::Member& member : progress_.members(id)) {
    const double ceiling = traffic_.flow(member.item).ceiling;
    if (ceiling <= level) {
      moving_.push_back(member.item);
    } else {
      group.lowest_ceiling = std::min(group.lowest_ceiling, ceiling);
    }
  }
  work_ += group.flows;
  bottlenecks_.unsettle(group.link);
  for (const FlowId flow : moving_) {
    bottlenecks_.leave(flow);
    bottlenecks_.join_free(flow);
    work_ += traffic_.flow(flow).crossings;
  }
}

}  // namespace fabricast::maxmin
