#pragma once

#include <map>
#include <optional>
#include <span>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "base/containers/large_vector.hpp"
#include "sim/comm/nccl/connector.hpp"
#include "sim/comm/nccl/profile.hpp"

namespace fabricast {

/// Adds up what the edges of rings or trees ask of each resource, and sorts the edges into kinds by
/// what they can get. Only one may exist at a time.
class EdgeLoads {
 public:
  EdgeLoads(const Resources& resources, std::size_t edges);

  /// Adds an edge that starts in `node`. Its connector must outlive this object.
  void add(const Connector::Connected& edge, NodeId node, int level);
  /// Ends the adding. Returns the kind of each edge, as an index into `kinds`.
  std::vector<std::uint32_t> classify(std::vector<EdgeKind>& kinds);
  /// What one byte on every edge takes of each resource. It must follow `classify`.
  [[nodiscard]] std::vector<Use> uses() const;

 private:
  /// Edges of one level that join the same two devices of a node, or any other edge by itself.
  struct Bundle {
    const Connector::Connected* shared = nullptr;
    std::uint32_t connection = 0;
    std::uint32_t first_claim = 0;
    std::uint32_t claims = 0;
    std::uint32_t edges = 1;
  };
  /// The latest bundle between two devices of a node. Trees that are alike come one after another,
  /// so an earlier one is seldom needed again.
  struct OpenBundle {
    std::uint32_t id = 0;
    int level = -1;
  };
  /// What one edge of a bundle asks of a resource.
  struct Claim {
    std::uint32_t place = 0;  ///< The resource's index in `totals_`.
    float weight = 0;
  };
  /// What all edges ask of one resource.
  struct Total {
    ResourceId resource = 0;
    int first_level = 0;
    int last_level = 0;
    int weighed_level = -1;
    double level_weight = 0;  ///< The part of `weight` that the edges of `weighed_level` ask for.
    double weight = 0;
    double fraction = 0;
    Bandwidth capacity;
  };
  /// The figures that decide an edge's kind.
  struct Rates {
    std::uint32_t connection = 0;
    Bandwidth in_level = unlimited_bandwidth;
    Bandwidth among_all = unlimited_bandwidth;
    int levels_apart = 0;

    bool operator==(const Rates&) const = default;
  };

  std::uint32_t add_bundle(const Connector::Connected& edge, NodeId node, int level);
  std::uint32_t number_of(const NcclConnection& connection);
  std::uint32_t place_of(ResourceId resource, int level);
  [[nodiscard]] std::span<const Claim> claims_of(const Bundle& bundle) const {
    return std::span(claims_).subspan(bundle.first_claim, bundle.claims);
  }
  void add_other_edges(const Bundle& bundle);
  void weigh(const Bundle& bundle, int level);
  std::uint32_t kind_of(const Bundle& bundle, std::vector<EdgeKind>& kinds);

  const Resources& resources_;
  std::vector<std::uint32_t>& places_;  // Each resource that is used has its index in `totals_`.
  LargeVector<Total> totals_;
  std::vector<std::uint32_t> edge_bundles_;
  LargeVector<Bundle> bundles_;
  std::vector<std::vector<std::uint32_t>> bundles_by_level_;
  LargeVector<Claim> claims_;
  // Each node's list is indexed by the numbers that the connector gives its shared edges.
  std::unordered_map<NodeId, std::vector<OpenBundle>> open_bundles_;

  std::vector<NcclConnection> connections_;
  std::map<std::tuple<Duration, Duration, Bandwidth, bool, bool>, std::uint32_t>
      connection_numbers_;
  std::map<std::tuple<std::uint32_t, double, double, int>, std::uint32_t> kind_numbers_;
  std::optional<Rates> latest_rates_;  // Neighbours in a level are mostly of one kind.
  std::uint32_t latest_kind_ = 0;
};

}  // namespace fabricast
