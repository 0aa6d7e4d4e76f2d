#include "sim/network/flow/maxmin/bottlenecks.hpp"

#include <algorithm>

namespace fabricast::maxmin {
namespace {

/// The innermost step of the solver: adds foreign load, and returns 1 if that unsettles the link.
/// No branch could predict it, so callers always write the link down, and count it only then.
inline std::size_t newly_upsets(Link& link, double load, double level) {
  const double foreign_load = link.foreign_load + load;
  link.foreign_load = foreign_load;
  link.highest_foreign = link.highest_foreign > level ? link.highest_foreign : level;
  const bool upset = foreign_load > link.tolerated_load;
  const bool was_settled = !link.unsettled;
  link.unsettled |= upset;
  return static_cast<std::size_t>(upset) & static_cast<std::size_t>(was_settled);
}

}  // namespace

inline void Bottlenecks::note_load(LinkId id) {
  if (!tracking_loads_ || traffic_.link(id).load_changed) return;
  traffic_.link(id).load_changed = true;
  changed_loads_.push_back(id);
}

void Bottlenecks::track_loads() {
  tracking_loads_ = true;
  for (LinkId id = 0; id < traffic_.link_count(); ++id) note_load(id);
}

inline void Bottlenecks::make_room_for_every_link() {
  if (unsettled_.size() <= traffic_.link_count()) unsettled_.resize(traffic_.link_count() + 1);
}

inline void Bottlenecks::add_foreign_load(LinkId id, double load, double level) {
  unsettled_[unsettled_count_] = id;
  unsettled_count_ += newly_upsets(traffic_.link(id), load, level);
  note_load(id);
}

inline void Bottlenecks::push_crossing(CrossingId& first, Crossing& crossing) {
  crossing.previous = none;
  crossing.next = first;
  first = traffic_.id_of(crossing);
  if (crossing.next != none) traffic_.crossing(crossing.next).previous = first;
}

inline void Bottlenecks::erase_crossing(CrossingId& first, const Crossing& crossing) {
  (crossing.previous == none ? first : traffic_.crossing(crossing.previous).next) = crossing.next;
  if (crossing.next != none) traffic_.crossing(crossing.next).previous = crossing.previous;
}

void Bottlenecks::unsettle(LinkId id) {
  if (traffic_.link(id).unsettled) return;
  traffic_.link(id).unsettled = true;
  unsettled_[unsettled_count_++] = id;
}

double Bottlenecks::load(const Link& link) const {
  if (link.group == none) return link.foreign_load;
  return link.foreign_load + groups_[link.group].weight * groups_[link.group].level;
}

GroupId Bottlenecks::group_at(LinkId link, double level) {
  GroupId& id = traffic_.link(link).group;
  if (id != none) return id;
  id = groups_.acquire();
  traffic_.link(link).tolerated_load = -unbounded;
  Group& group = groups_[id];
  group.level = level;
  group.weight = 0;
  group.lowest_ceiling = unbounded;
  group.link = link;
  progress_.open(id, level);
  return id;
}

void Bottlenecks::set_level(GroupId id, double level) {
  make_room_for_every_link();
  Group& group = groups_[id];
  const double rise = level - group.level;
  group.level = level;
  progress_.set_level(id, level);
  std::size_t count = unsettled_count_;
  for (const Outlet& edge : group.out_edges) {
    unsettled_[count] = edge.to;
    count += newly_upsets(traffic_.link(edge.to), edge.weight * rise, level);
  }
  unsettled_count_ = count;
  if (!tracking_loads_) return;
  note_load(group.link);
  for (const Outlet& out : group.out_edges) note_load(out.to);
}

void Bottlenecks::join(FlowId flow, GroupId id) {
  make_room_for_every_link();
  if (indexed_group_ != id) index_edges(id);
  ActiveFlow& active = traffic_.flow(flow);
  Group& group = groups_[id];
  active.group = id;
  active.limited_at = group.link;
  ++group.flows;
  group.lowest_ceiling = std::min(group.lowest_ceiling, active.ceiling);
  for (Crossing& crossing : traffic_.crossings(flow)) {
    const LinkId link = crossing.place;
    if (link == group.link) {
      crossing.previous = Crossing::unlisted;
      group.weight += crossing.weight;
      continue;
    }
    crossing.place = edge_between(id, link);
    Edge& edge = edges_[crossing.place];
    group.out_edges[edge.out_position].weight += crossing.weight;
    push_crossing(edge.first_crossing, crossing);
    add_foreign_load(link, crossing.weight * group.level, group.level);
  }
  unsettle(group.link);
  note_load(group.link);
  progress_.join(flow, id);
}

void Bottlenecks::join_free(FlowId flow) {
  make_room_for_every_link();
  const double level = traffic_.flow(flow).ceiling;
  for (Crossing& crossing : traffic_.crossings(flow)) {
    push_crossing(traffic_.link(crossing.place).first_free, crossing);
    add_foreign_load(crossing.place, crossing.weight * level, level);
  }
  progress_.join_free(flow, level);
}

void Bottlenecks::leave(FlowId flow) {
  const ActiveFlow& active = traffic_.flow(flow);
  if (active.group == none) {
    progress_.leave_free(flow, active.ceiling);
  } else {
    progress_.leave(flow, active.group);
  }
  unlink(flow);
}

void Bottlenecks::unlink(FlowId flow) {
  if (traffic_.flow(flow).passes) return;
  make_room_for_every_link();
  if (traffic_.flow(flow).group == none) {
    unlink_free(flow);
  } else {
    unlink_from_group(flow);
  }
}

void Bottlenecks::unlink_free(FlowId flow) {
  const double level = traffic_.flow(flow).ceiling;
  for (const Crossing& crossing : traffic_.crossings(flow)) {
    erase_crossing(traffic_.link(crossing.place).first_free, crossing);
    add_foreign_load(crossing.place, -crossing.weight * level, 0);
  }
}

void Bottlenecks::unlink_from_group(FlowId flow) {
  ActiveFlow& active = traffic_.flow(flow);
  Group& group = groups_[active.group];
  for (Crossing& crossing : traffic_.crossings(flow)) {
    if (crossing.is_bottleneck()) {
      group.weight -= crossing.weight;
      continue;
    }
    const EdgeId id = crossing.place;
    Edge& edge = edges_[id];
    Outlet& out = group.out_edges[edge.out_position];
    crossing.place = out.to;
    out.weight -= crossing.weight;
    erase_crossing(edge.first_crossing, crossing);
    if (edge.first_crossing == none) remove_edge(id);
    add_foreign_load(crossing.place, -crossing.weight * group.level, 0);
  }
  if (--group.flows == 0) {
    Link& link = traffic_.link(group.link);
    link.group = none;
    link.tolerated_load = with_rounding(link.capacity);
    groups_.release(active.group);
  } else {
    unsettle(group.link);
  }
  note_load(group.link);
  active.group = none;
}

/// A join changes the group's level, which visits every edge anyway: so this costs no more in
/// order than a hash table of edges would, and needs no memory.
void Bottlenecks::index_edges(GroupId id) {
  for (const Outlet& out : groups_[id].out_edges) traffic_.link(out.to).latest_in_edge = out.edge;
  indexed_group_ = id;
}

EdgeId Bottlenecks::edge_between(GroupId from, LinkId to) {
  Link& link = traffic_.link(to);
  EdgeId& id = link.latest_in_edge;
  if (id != none && edges_[id].from == from) return id;

  std::vector<Outlet>& out_edges = groups_[from].out_edges;
  id = edges_.acquire();
  edges_[id] = {.from = from,
                .out_position = static_cast<std::uint32_t>(out_edges.size()),
                .next = link.first_in_edge};
  if (link.first_in_edge != none) edges_[link.first_in_edge].previous = id;
  link.first_in_edge = id;
  out_edges.push_back({.to = to, .edge = id});
  return id;
}

void Bottlenecks::remove_edge(EdgeId id) {
  const Edge& edge = edges_[id];
  Link& link = traffic_.link(outlet(edge).to);
  if (link.latest_in_edge == id) link.latest_in_edge = none;
  (edge.previous == none ? link.first_in_edge : edges_[edge.previous].next) = edge.next;
  if (edge.next != none) edges_[edge.next].previous = edge.previous;

  std::vector<Outlet>& out_edges = groups_[edge.from].out_edges;
  edges_[out_edges.back().edge].out_position = edge.out_position;
  out_edges[edge.out_position] = out_edges.back();
  out_edges.pop_back();
  edges_.release(id);
}

}  // namespace fabricast::maxmin
