#include "sim/network/flow/maxmin/traffic.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace fabricast::maxmin {
namespace {

struct BlockSize {
  std::uint32_t size_class;
  std::uint32_t crossings;
};

/// Rounds up to four significant bits: exact for a plain path, and within an eighth for any flow.
constexpr BlockSize block_size(std::uint32_t crossings) {
  const auto shift = static_cast<std::uint32_t>(std::bit_width(crossings >> 4));
  const std::uint32_t leading = (crossings + (1U << shift) - 1) >> shift;
  return {8 * shift + leading, leading << shift};
}

void prefetch(const Link& link) {
  __builtin_prefetch(&link.foreign_load);
  __builtin_prefetch(&link.resource);
}

}  // namespace

Traffic::Traffic(std::span<const Resource> resources)
    : link_of_resource_(resources.size(), none),
      released_blocks_(block_size(INT32_MAX).size_class + 1, none) {
  capacities_.reserve(resources.size());
  for (const Resource& resource : resources) capacities_.push_back(resource.capacity.count());
}

FlowId Traffic::add(const Flow& flow) {
  merge_uses(flow);
  double ceiling = flow.max_rate.count() / flow.share;
  for (const Claim& claim : claims_) {
    ceiling = std::min(ceiling, links_[claim.link].capacity / claim.weight);
  }

  const auto count = static_cast<std::uint32_t>(claims_.size());
  const FlowId id = flows_.acquire();
  CrossingId next = acquire_block(count);
  flows_[id] = {.ceiling = ceiling, .first_crossing = next, .crossings = count};
  crossing_count_ += count;
  for (const Claim& claim : claims_) {
    crossings_[next++] = {.weight = claim.weight, .place = claim.link, .flow = id};
    Link& link = links_[claim.link];
    ++link.flows;
    link.weight += claim.weight;
    link.demand += claim.weight * ceiling;
  }
  return id;
}

void Traffic::remove(FlowId id) {
  ActiveFlow& flow = flows_[id];
  for (const Crossing& crossing : crossings(id)) {
    Link& link = links_[crossing.place];
    link.weight -= crossing.weight;
    link.demand -= crossing.weight * flow.ceiling;
    if (flow.passes) link.passing_weight -= crossing.weight;
    if (--link.flows > 0) continue;
    // Rounding errors end here.
    link.weight = link.passing_weight = link.demand = link.foreign_load = link.highest_foreign = 0;
  }
  if (flow.crossings > 0) {
    CrossingId& released = released_blocks_[block_size(flow.crossings).size_class];
    crossings_[flow.first_crossing].next = std::exchange(released, flow.first_crossing);
  }
  crossing_count_ -= std::exchange(flow.crossings, 0);
  flows_.release(id);
}

void Traffic::let_pass(FlowId id, double level) {
  ActiveFlow& flow = flows_[id];
  for (const Crossing& crossing : crossings(id)) {
    links_[crossing.place].passing_weight += crossing.weight;
    links_[crossing.place].demand += crossing.weight * (level - flow.ceiling);
  }
  flow.ceiling = level;
  flow.passes = true;
}

void Traffic::set_capacity(ResourceId resource, double capacity) {
  capacities_[resource] = capacity;
  if (const LinkId id = link_of_resource_[resource]; id != none) {
    links_[id].capacity = capacity;
    links_[id].tolerated_load = with_rounding(capacity);
  }
}

bool Traffic::uncontended(FlowId id) const {
  const auto own = std::span(crossings_).subspan(flows_[id].first_crossing, flows_[id].crossings);
  return std::ranges::none_of(own, [this](const Crossing& crossing) {
    const Link& link = links_[crossing.place];
    return exceeds(link.demand, link.capacity);
  });
}

std::vector<FlowId> Traffic::linked_flows() const {
  std::vector<FlowId> ids;
  for (FlowId id = 0; id < flows_.size(); ++id) {
    if (flows_[id].crossings > 0 && !flows_[id].passes) ids.push_back(id);
  }
  return ids;
}

inline LinkId Traffic::link_of(ResourceId resource) {
  LinkId& id = link_of_resource_[resource];
  if (id == none) {
    id = link_count();
    const double capacity = capacities_[resource];
    links_.push_back(
        {.tolerated_load = with_rounding(capacity), .capacity = capacity, .resource = resource});
  }
  return id;
}

void Traffic::merge_uses(const Flow& flow) {
  claims_.clear();
  // On a large machine each link is a cache miss, and in the loop below they would not overlap.
  for (const Use& use : flow.uses) {
    if (const LinkId id = link_of_resource_[use.resource]; id != none) prefetch(links_[id]);
  }
  for (const Use& use : flow.uses) {
    if (use.weight <= 0) continue;
    const LinkId id = link_of(use.resource);
    std::uint32_t& claim = links_[id].latest_claim;
    if (claim < claims_.size() && claims_[claim].link == id) {
      claims_[claim].weight += flow.share * use.weight;
    } else {
      claim = static_cast<std::uint32_t>(claims_.size());
      claims_.emplace_back() = {id, flow.share * use.weight};
    }
  }
}

CrossingId Traffic::acquire_block(std::uint32_t crossings) {
  const BlockSize size = block_size(crossings);
  CrossingId& released = released_blocks_[size.size_class];
  if (released != none) return std::exchange(released, crossings_[released].next);
  const auto first = static_cast<CrossingId>(crossings_.size());
  make_room(crossings_, size.crossings);
  crossings_.resize(crossings_.size() + size.crossings);
  return first;
}

}  // namespace fabricast::maxmin
