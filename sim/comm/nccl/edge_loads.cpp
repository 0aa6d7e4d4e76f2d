#include "sim/comm/nccl/edge_loads.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace fabricast {
namespace {

/// One table serves all communicators, so that a small one costs little on a large machine. It is
/// never cleared, since an entry counts only if the total to which it points agrees.
std::vector<std::uint32_t>& table_of_places(std::size_t resources) {
  thread_local std::vector<std::uint32_t> places;
  if (places.size() < resources) places.resize(resources);
  return places;
}

}  // namespace

EdgeLoads::EdgeLoads(const Resources& resources, std::size_t edges)
    : resources_(resources), places_(table_of_places(resources.all().size())) {
  edge_bundles_.reserve(edges);
  totals_.reserve(std::min(edges, resources.all().size()));
}

void EdgeLoads::add(const Connector::Connected& edge, NodeId node, int level) {
  if (edge.node == no_node) return edge_bundles_.push_back(add_bundle(edge, node, level));
  std::vector<OpenBundle>& in_node = open_bundles_[node];
  if (edge.number >= in_node.size()) in_node.resize(2 * edge.number + 16);
  OpenBundle& open = in_node[edge.number];
  if (open.level == level) {
    ++bundles_[open.id].edges;
  } else {
    open = {add_bundle(edge, node, level), level};
  }
  edge_bundles_.push_back(open.id);
}

std::vector<std::uint32_t> EdgeLoads::classify(std::vector<EdgeKind>& kinds) {
  for (const Bundle& bundle : bundles_) {
    if (bundle.edges > 1) add_other_edges(bundle);
  }
  std::vector<std::uint32_t> bundle_kinds(bundles_.size());
  for (int level = 0; level < std::ssize(bundles_by_level_); ++level) {
    for (const std::uint32_t id : bundles_by_level_[level]) weigh(bundles_[id], level);
    for (const std::uint32_t id : bundles_by_level_[level])
      bundle_kinds[id] = kind_of(bundles_[id], kinds);
  }
  for (std::uint32_t& edge : edge_bundles_) edge = bundle_kinds[edge];
  return std::move(edge_bundles_);
}

std::vector<Use> EdgeLoads::uses() const {
  std::vector<Use> uses;
  uses.reserve(totals_.size());
  for (const Total& total : totals_)
    uses.push_back({total.resource, Use::every_subflow, total.weight, total.fraction});
  return uses;
}

/// It counts the uses of the bundle's first edge, and `classify` counts those of the others.
std::uint32_t EdgeLoads::add_bundle(const Connector::Connected& edge, NodeId node, int level) {
  const bool is_shared = edge.node != no_node;
  const NodeShift shift =
      is_shared ? NodeShift(resources_.machine(), edge.node, node) : NodeShift();
  Bundle bundle{is_shared ? &edge : nullptr, number_of(edge.connection),
                static_cast<std::uint32_t>(claims_.size())};
  make_room(claims_, edge.uses.size());
  for (const Use& use : edge.uses) {
    if (use.weight <= 0) continue;
    claims_.push_back({place_of(shift(use.resource), level), static_cast<float>(use.weight)});
    ++bundle.claims;
    Total& total = totals_[claims_.back().place];
    total.weight += use.weight;
    total.fraction += use.fraction;
    total.first_level = std::min(total.first_level, level);
    total.last_level = std::max(total.last_level, level);
  }
  const auto id = static_cast<std::uint32_t>(bundles_.size());
  bundles_.push_back(bundle);
  if (level >= std::ssize(bundles_by_level_)) bundles_by_level_.resize(level + 1);
  bundles_by_level_[level].push_back(id);
  return id;
}

std::uint32_t EdgeLoads::number_of(const NcclConnection& connection) {
  const auto [known, is_new] = connection_numbers_.try_emplace(
      {connection.path.latency(), connection.block_latency, connection.path.max_rate,
       connection.from_kernel, connection.path.crosses_network},
      connections_.size());
  if (is_new) connections_.push_back(connection);
  return known->second;
}

std::uint32_t EdgeLoads::place_of(ResourceId resource, int level) {
  std::uint32_t& place = places_[resource];
  if (place < totals_.size() && totals_[place].resource == resource) return place;
  totals_.push_back({.resource = resource,
                     .first_level = level,
                     .last_level = level,
                     .capacity = resources_[resource].capacity});
  return place = static_cast<std::uint32_t>(totals_.size() - 1);
}

/// It adds them one by one, so that the sums are rounded alike however the edges are bundled.
void EdgeLoads::add_other_edges(const Bundle& bundle) {
  auto claim = claims_of(bundle).begin();
  for (const Use& use : bundle.shared->uses) {
    if (use.weight <= 0) continue;
    Total& total = totals_[claim++->place];
    for (std::uint32_t edge = 1; edge < bundle.edges; ++edge) {
      total.weight += use.weight;
      total.fraction += use.fraction;
    }
  }
}

void EdgeLoads::weigh(const Bundle& bundle, int level) {
  for (const Claim& claim : claims_of(bundle)) {
    Total& total = totals_[claim.place];
    if (std::exchange(total.weighed_level, level) != level) total.level_weight = 0;
    total.level_weight += static_cast<double>(claim.weight) * bundle.edges;
  }
}

/// Rates that differ by less than about 0.1% count as equal, and the kind gets the lowest.
std::uint32_t EdgeLoads::kind_of(const Bundle& bundle, std::vector<EdgeKind>& kinds) {
  Rates rates{bundle.connection};
  ResourceId fullest = no_resource;
  for (const Claim& claim : claims_of(bundle)) {
    const Total& total = totals_[claim.place];
    const Bandwidth among_all = total.capacity / total.weight;
    const int levels_apart = total.last_level - total.first_level;
    rates.in_level = std::min(rates.in_level,
                              levels_apart == 0 ? among_all : total.capacity / total.level_weight);
    if (among_all >= rates.among_all) continue;
    rates.among_all = among_all;
    rates.levels_apart = levels_apart;
    fullest = total.resource;
  }
  if (std::exchange(latest_rates_, rates) == rates) return latest_kind_;

  const auto rounded = [](Bandwidth rate) { return std::round(std::log(rate.count()) * 1000); };
  const auto [known, is_new] = kind_numbers_.try_emplace(
      {rates.connection, rounded(rates.in_level), rounded(rates.among_all), rates.levels_apart},
      kinds.size());
  if (is_new) {
    kinds.push_back({connections_[rates.connection], rates.in_level, rates.among_all, fullest,
                     rates.levels_apart});
  }
  kinds[known->second].among_all = std::min(kinds[known->second].among_all, rates.among_all);
  return latest_kind_ = known->second;
}

}  // namespace fabricast
