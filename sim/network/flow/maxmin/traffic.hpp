#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "base/containers/pool.hpp"
#include "sim/network/flow/solver.hpp"

/// The insides of the max-min solver. A level is a rate for each share, in bytes a second.
namespace fabricast::maxmin {

using FlowId = std::uint32_t;
using LinkId = std::uint32_t;
using CrossingId = std::uint32_t;
using GroupId = std::uint32_t;
using EdgeId = std::uint32_t;

inline constexpr std::uint32_t none = UINT32_MAX;
inline constexpr double unbounded = std::numeric_limits<double>::infinity();

constexpr double with_rounding(double value) { return value * (1 + 1e-11); }

/// Whether `a` is above `b` by more than rounding explains. Symmetric traffic is full of ties, and
/// flows must not move back and forth over them.
constexpr bool exceeds(double a, double b) { return a > with_rounding(b); }

/// A resource that some flow has used. A change of level touches only its first 32 bytes.
struct alignas(32) Link {
  double foreign_load = 0;     ///< Of the flows that are limited elsewhere.
  double highest_foreign = 0;  ///< No such flow has a higher level.
  double tolerated_load = 0;   ///< A foreign load above it upsets the link: any does, with a group.
  GroupId group = none;        ///< The flows that are limited here.
  bool unsettled = false;
  bool load_changed = false;

  double capacity = 0;
  double demand = 0;           ///< The load if every flow ran at its ceiling.
  double weight = 0;           ///< Of every flow.
  double arriving_weight = 0;  ///< Of the flows that are not yet placed.
  double passing_weight = 0;   ///< Of the flows that pass without being solved.
  std::uint32_t flows = 0;
  std::uint32_t latest_claim = none;
  CrossingId first_free = none;  ///< Heads the list of the free flows' crossings.
  EdgeId first_in_edge = none;
  EdgeId latest_in_edge = none;
  ResourceId resource = 0;
};

/// All that one flow uses of one link.
struct Crossing {
  double weight = 0;  ///< The load for each unit of level.
  /// The link. While the flow is in another link's group, the edge that leads to the link instead.
  std::uint32_t place = none;
  FlowId flow = none;
  CrossingId previous = none;
  CrossingId next = none;

  /// Where a flow crosses its own group's link, it is in no list.
  static constexpr CrossingId unlisted = none - 1;
  [[nodiscard]] bool is_bottleneck() const { return previous == unlisted; }
};

struct ActiveFlow {
  double ceiling = 0;  ///< Its level when it is alone.
  CrossingId first_crossing = 0;
  std::uint32_t crossings = 0;
  GroupId group = none;      ///< None for a free flow: one that runs at its ceiling.
  LinkId limited_at = none;  ///< The link of its latest group.
  bool passes = false;       ///< Whether it keeps its ceiling whatever happens, and is in no list.
};

/// Which flows cross which links. Storage is reused, so steady traffic allocates nothing.
class Traffic {
 public:
  explicit Traffic(std::span<const Resource> resources);

  FlowId add(const Flow& flow);
  void remove(FlowId id);
  /// Makes a flow that has not been placed one that passes, at this level.
  void let_pass(FlowId id, double level);
  /// No flow may be using the resource.
  void set_capacity(ResourceId resource, double capacity);
  /// Whether the flow's links could carry all their flows at their ceilings.
  [[nodiscard]] bool uncontended(FlowId id) const;
  [[nodiscard]] double demand(ResourceId resource) const {
    const LinkId id = link_of_resource_[resource];
    return id == none ? 0 : links_[id].demand;
  }
  [[nodiscard]] double weight(ResourceId resource) const {
    const LinkId id = link_of_resource_[resource];
    return id == none ? 0 : links_[id].weight;
  }

  ActiveFlow& flow(FlowId id) { return flows_[id]; }
  Link& link(LinkId id) { return links_[id]; }
  Crossing& crossing(CrossingId id) { return crossings_[id]; }
  std::span<Crossing> crossings(FlowId id) {
    return {crossings_.data() + flows_[id].first_crossing, flows_[id].crossings};
  }
  [[nodiscard]] CrossingId id_of(const Crossing& crossing) const {
    return static_cast<CrossingId>(&crossing - crossings_.data());
  }

  /// Flows that cross at least one link, except those that pass.
  [[nodiscard]] std::vector<FlowId> linked_flows() const;
  [[nodiscard]] LinkId link_count() const { return static_cast<LinkId>(links_.size()); }
  [[nodiscard]] std::size_t crossing_count() const { return crossing_count_; }

 private:
  struct Claim {
    LinkId link;
    double weight;
  };

  LinkId link_of(ResourceId resource);
  void merge_uses(const Flow& flow);
  CrossingId acquire_block(std::uint32_t crossings);

  std::vector<double> capacities_;
  std::vector<LinkId> link_of_resource_;
  std::vector<Link> links_;
  Pool<ActiveFlow> flows_;
  LargeVector<Crossing> crossings_;
  std::size_t crossing_count_ = 0;
  std::vector<CrossingId> released_blocks_;  ///< Heads a list for each class of size.
  std::vector<Claim> claims_;                ///< Of the flow being added.
};

}  // namespace fabricast::maxmin
