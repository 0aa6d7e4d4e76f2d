#include "sim/comm/nccl/profile.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <optional>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "base/containers/large_vector.hpp"
#include "sim/comm/nccl/connector.hpp"

namespace fabricast {
namespace {

/// Adds up what the edges ask of each resource, and sorts them into kinds by what they can get.
class Loads {
 public:
  Loads(const Resources& resources, std::size_t edges)
      : resources_(resources), places_(table_of_places()) {
    places_.resize(std::max(places_.size(), resources.all().size()));
    edges_.reserve(edges);
  }

  /// Adds an edge that starts in `node`.
  void add(const Connector::Connected& edge, NodeId node, int level) {
    const bool is_shared = edge.node != no_node;
    if (is_shared && edge.number >= shared_patterns_.size())
      shared_patterns_.resize(edge.number + 1);
    if (is_shared && !shared_patterns_[edge.number])
      shared_patterns_[edge.number] = add_pattern(edge);
    edges_.push_back({is_shared ? *shared_patterns_[edge.number] : add_pattern(edge), node, level});
    levels_ = std::max(levels_, level + 1);
    const NodeShift shift = shift_of(edges_.back());
    for (const Use& use : edge.uses) {
      if (use.weight > 0) add_use(shift(use.resource), use, level);
    }
  }

  /// Returns the kind of each edge, as an index into `kinds`.
  std::vector<std::uint32_t> classify(std::vector<EdgeKind>& kinds) {
    // A counting sort puts the edges in the order of their levels.
    std::vector<std::uint32_t> level_ends(levels_ + 1);
    for (const LoadedEdge& edge : edges_) ++level_ends[edge.level + 1];
    std::partial_sum(level_ends.begin(), level_ends.end(), level_ends.begin());
    std::vector<std::uint32_t> order(edges_.size());
    for (std::uint32_t edge = 0; edge < edges_.size(); ++edge)
      order[level_ends[edges_[edge].level]++] = edge;

    std::vector<std::uint32_t> edge_kinds(edges_.size());
    for (int level = 0; level < levels_; ++level) {
      const std::span<const std::uint32_t> edges(
          order.data() + (level == 0 ? 0 : level_ends[level - 1]),
          order.data() + level_ends[level]);
      if (levels_ > 1) weigh_level(edges, level);
      for (const std::uint32_t edge : edges) edge_kinds[edge] = kind_of(edges_[edge], kinds);
    }
    return edge_kinds;
  }

  [[nodiscard]] std::vector<Use> uses() const {
    std::vector<Use> uses;
    uses.reserve(totals_.size());
    for (const Total& total : totals_)
      uses.push_back({total.resource, Use::every_subflow, total.weight, total.fraction});
    return uses;
  }

 private:
  struct Claim {
    ResourceId resource = 0;
    float weight = 0;
  };
  /// What one edge asks for. If it has a node, edges in other nodes ask for the same there.
  struct Pattern {
    std::uint32_t connection = 0;
    NodeId node = no_node;
    std::uint32_t first_claim = 0;
    std::uint32_t claims = 0;
  };
  struct LoadedEdge {
    std::uint32_t pattern = 0;
    NodeId node = no_node;
    int level = 0;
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

  /// All profiles use one table, so that a small communicator's costs nothing on a large machine.
  /// It is never cleared, since an entry counts only if the total to which it points agrees.
  static std::vector<std::uint32_t>& table_of_places() {
    thread_local std::vector<std::uint32_t> places;
    return places;
  }

  std::uint32_t add_pattern(const Connector::Connected& edge) {
    const NcclConnection& connection = edge.connection;
    const auto [known, is_new] = connection_numbers_.try_emplace(
        {connection.path.latency(), connection.block_latency, connection.path.max_rate,
         connection.from_kernel, connection.path.crosses_network},
        connections_.size());
    if (is_new) connections_.push_back(connection);
    Pattern pattern{known->second, edge.node, static_cast<std::uint32_t>(claims_.size())};
    make_room(claims_, edge.uses.size());
    for (const Use& use : edge.uses) {
      if (use.weight <= 0) continue;
      claims_.push_back({use.resource, static_cast<float>(use.weight)});
      ++pattern.claims;
    }
    patterns_.push_back(pattern);
    return static_cast<std::uint32_t>(patterns_.size() - 1);
  }

  [[nodiscard]] NodeShift shift_of(const LoadedEdge& edge) const {
    const NodeId own = patterns_[edge.pattern].node;
    return own == no_node ? NodeShift() : NodeShift(resources_.machine(), own, edge.node);
  }

  /// Calls `visit` with the total of each resource that the edge uses, and the edge's weight there.
  template <class Visit>
  void for_each_claim(const LoadedEdge& edge, const Visit& visit) {
    const Pattern& pattern = patterns_[edge.pattern];
    const NodeShift shift = shift_of(edge);
    for (const Claim& claim : std::span(claims_).subspan(pattern.first_claim, pattern.claims))
      visit(totals_[places_[shift(claim.resource)]], claim.weight);
  }

  void add_use(ResourceId resource, const Use& use, int level) {
    std::uint32_t& place = places_[resource];
    if (place >= totals_.size() || totals_[place].resource != resource) {
      place = static_cast<std::uint32_t>(totals_.size());
      make_room(totals_, 1);
      totals_.push_back({.resource = resource,
                         .first_level = level,
                         .last_level = level,
                         .capacity = resources_[resource].capacity});
    }
    Total& total = totals_[place];
    total.weight += use.weight;
    total.fraction += use.fraction;
    total.first_level = std::min(total.first_level, level);
    total.last_level = std::max(total.last_level, level);
  }

  void weigh_level(std::span<const std::uint32_t> edges, int level) {
    for (const std::uint32_t edge : edges) {
      for_each_claim(edges_[edge], [level](Total& total, float weight) {
        if (std::exchange(total.weighed_level, level) != level) total.level_weight = 0;
        total.level_weight += weight;
      });
    }
  }

  /// Rates that differ by less than about 0.1% count as equal, and the kind gets the lowest.
  std::uint32_t kind_of(const LoadedEdge& edge, std::vector<EdgeKind>& kinds) {
    Rates rates{patterns_[edge.pattern].connection};
    ResourceId fullest = no_resource;
    for_each_claim(edge, [&](const Total& total, float /*weight*/) {
      const int levels_apart = total.last_level - total.first_level;
      const Bandwidth among_all = total.capacity / total.weight;
      rates.in_level = std::min(
          rates.in_level, levels_apart == 0 ? among_all : total.capacity / total.level_weight);
      if (among_all >= rates.among_all) return;
      rates.among_all = among_all;
      rates.levels_apart = levels_apart;
      fullest = total.resource;
    });
    if (latest_rates_ == rates) return latest_kind_;
    latest_rates_ = rates;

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

  const Resources& resources_;
  std::vector<std::uint32_t>& places_;  // Each resource that is used has its index in `totals_`.
  LargeVector<Total> totals_;
  LargeVector<LoadedEdge> edges_;
  int levels_ = 0;
  LargeVector<Claim> claims_;
  LargeVector<Pattern> patterns_;
  std::vector<std::optional<std::uint32_t>> shared_patterns_;  // By the connector's numbers.
  std::vector<NcclConnection> connections_;
  std::map<std::tuple<Duration, Duration, Bandwidth, bool, bool>, std::uint32_t>
      connection_numbers_;
  std::map<std::tuple<std::uint32_t, double, double, int>, std::uint32_t> kind_numbers_;
  std::optional<Rates> latest_rates_;  // Neighbours in a level are mostly of one kind.
  std::uint32_t latest_kind_ = 0;
};

/// The longest chain of messages that ends at a thread block of a tree.
struct ChainEnd {
  Duration latency;
  int edges = 0;
  std::uint32_t last_edge = 0;
};

/// Fills in all of a profile but its graph. Returns the kind of each edge.
std::vector<std::uint32_t> add_edges(Profile& profile, Connector& connector, Loads& loads,
                                     const Machine& machine, const Schedule& schedule,
                                     const ChannelSet::EdgeEnds& ends, bool is_ring) {
  LargeVector<ChainEnd> chains(is_ring ? 0 : schedule.thread_blocks());
  // Each NIC's proxy thread has a time so far, and the ring or tree that last added to it.
  std::unordered_map<DeviceId, std::pair<Duration, std::optional<int>>> proxies;
  for (std::uint32_t edge = 0; edge < ends.size(); ++edge) {
    const auto [from, to] = ends[edge];
    const Edge on_machine = schedule.edge(from, to);
    const Connector::Connected& connected = connector.next_or_alike(on_machine);
    const NcclConnection& connection = connected.connection;
    const ChainEnd before = is_ring ? ChainEnd() : chains[from];
    const Duration latency = before.latency + connection.path.latency() + Duration(1);
    if (!is_ring && latency > chains[to].latency) chains[to] = {latency, before.edges + 1, edge};
    if (connection.from_kernel && connection.path.crosses_network) {
      profile.crosses_network = true;
      auto& [time, channel] = proxies[connection.path.sender];
      if (std::exchange(channel, on_machine.channel) != on_machine.channel)
        time += connection.proxy_cost;
      profile.proxy_time = std::max(profile.proxy_time, time);
    }
    loads.add(connected, machine.node_of(on_machine.from), before.edges);
  }

  std::vector<std::uint32_t> edge_kinds = loads.classify(profile.kinds);
  if (is_ring) return edge_kinds;
  for (ChainEnd end = std::ranges::max(chains, {}, &ChainEnd::latency); end.edges > 0;
       end = chains[ends[end.last_edge].first])
    ++profile.kinds[edge_kinds[end.last_edge]].on_chain;
  return edge_kinds;
}

}  // namespace

Profile profile_of(const ChannelSet& channels, int used, int channels_per_edge,
                   Transport& transport, Hardware& hardware) {
  Profile profile{.routes_version = hardware.routes().version()};
  const auto schedule = channels.schedule({}, used, Bytes(1));
  const ChannelSet::EdgeEnds ends = channels.edge_ends(used);
  const int ring_size = channels.ring_size();
  std::vector<std::uint32_t> edge_kinds;
  std::vector<Use> uses;
  {
    Connector connector(transport, channels_per_edge, hardware.network().planned_load());
    connector.plan(*schedule, ends);
    Loads loads(hardware.network().resources(), ends.size());
    edge_kinds =
        add_edges(profile, connector, loads, hardware.machine(), *schedule, ends, ring_size > 0);
    uses = loads.uses();
  }
  // A ring's longest chain has an edge for each step, and the first ring stands for all.
  for (int edge = 0; edge < ring_size && !ends.empty(); ++edge)
    profile.kinds[edge_kinds[edge]].on_chain += 1.0 * schedule->steps(0) / ring_size;
  profile.graph =
      std::make_shared<ChannelGraph>(*schedule, ends, edge_kinds, ring_size, std::move(uses));
  return profile;
}

Profile moved_to_node(Profile profile, const Machine& machine, NodeId from, NodeId to) {
  const NodeShift shift(machine, from, to);
  for (EdgeKind& kind : profile.kinds) {
    if (kind.fullest != no_resource) kind.fullest = shift(kind.fullest);
  }
  std::vector<Use> uses(profile.graph->uses().begin(), profile.graph->uses().end());
  for (Use& use : uses) use.resource = shift(use.resource);
  profile.graph = std::make_shared<ChannelGraph>(*profile.graph, std::move(uses));
  return profile;
}

/// Static routing and ECMP move only the routes that cross a link that is down.
bool holds_on_present_routes(const Profile& profile, std::span<const DeviceId> devices,
                             Hardware& hardware) {
  const Machine& machine = hardware.machine();
  const Routes& routes = hardware.routes();
  const auto is_unchanged = [&](const Use& use) {
    const LinkId link = link_of(use.resource);
    return !is_link(machine, use.resource) ||
           (routes.is_link_up(link) && !routes.sees_speed_of(link));
  };
  if (profile.routes_version != 0 || !std::ranges::all_of(profile.graph->uses(), is_unchanged))
    return false;
  NodeId latest = no_node;
  return std::ranges::all_of(devices, [&](DeviceId device) {
    const NodeId node = machine.node_of(device);
    return std::exchange(latest, node) == node || is_intact(machine.nodes()[node], routes);
  });
}

}  // namespace fabricast
