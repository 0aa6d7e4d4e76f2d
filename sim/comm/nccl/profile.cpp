#include "sim/comm/nccl/profile.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <optional>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "sim/comm/nccl/connector.hpp"

namespace fabricast {
namespace {

/// Adds up what the edges ask of each resource, and sorts them into kinds by what they can get.
class Loads {
 public:
  explicit Loads(const Resources& resources) : resources_(resources) {}

  void add(NcclConnection connection, int level) {
    if (level >= std::ssize(by_level_)) by_level_.resize(level + 1);
    Level& edges = by_level_[level];
    for (const Leg& leg : connection.path.legs) {
      if (const Use use = leg.steady_use(); use.weight > 0)
        edges.claims.push_back({add_use(use, level), static_cast<float>(use.weight)});
    }
    const auto [known, is_new] = connection_numbers_.try_emplace(
        {connection.path.latency(), connection.block_latency, connection.path.max_rate,
         connection.from_kernel, connection.path.crosses_network},
        connections_.size());
    if (is_new) connections_.push_back(std::move(connection));
    edges.members.push_back({edges_++, known->second, edges.claims.size()});
  }

  /// Returns the kind of each edge, as an index into `kinds`.
  std::vector<std::uint32_t> classify(std::vector<EdgeKind>& kinds) {
    std::vector<std::uint32_t> edge_kinds(edges_);
    for (const auto& [members, claims] : by_level_) {
      for (const Claim& claim : claims) totals_[claim.place].level_weight = 0;
      for (const Claim& claim : claims) totals_[claim.place].level_weight += claim.weight;
      std::size_t next = 0;
      for (const auto& [edge, connection, claims_end] : members) {
        EdgeKind kind{.in_level = unlimited_bandwidth, .among_all = unlimited_bandwidth};
        for (; next < claims_end; ++next) narrow(kind, claims[next].place);
        edge_kinds[edge] = find_or_add(std::move(kind), connection, kinds);
      }
    }
    return edge_kinds;
  }

  std::vector<Use> take_uses() { return std::move(uses_); }

 private:
  struct Claim {
    std::uint32_t place = 0;  ///< The resource's index in `uses_`.
    float weight = 0;
  };
  struct Member {
    std::uint32_t edge = 0;
    std::uint32_t connection = 0;
    std::size_t claims_end = 0;
  };
  struct Level {
    std::deque<Member> members;
    std::deque<Claim> claims;
  };
  struct Total {
    int first_level = 0;
    int last_level = 0;
    double level_weight = 0;
  };

  std::uint32_t add_use(const Use& use, int level) {
    const auto [known, is_new] = places_.try_emplace(use.resource, uses_.size());
    const std::uint32_t place = known->second;
    if (is_new) {
      uses_.push_back({use.resource, Use::every_subflow, 0, 0});
      totals_.push_back({level, level});
    }
    uses_[place].weight += use.weight;
    uses_[place].fraction += use.fraction;
    totals_[place].first_level = std::min(totals_[place].first_level, level);
    totals_[place].last_level = std::max(totals_[place].last_level, level);
    return place;
  }

  void narrow(EdgeKind& kind, std::uint32_t place) const {
    const Use& use = uses_[place];
    const auto [first_level, last_level, level_weight] = totals_[place];
    const Bandwidth capacity = resources_[use.resource].capacity;
    const bool has_one_level = first_level == last_level;
    kind.in_level = std::min(kind.in_level, capacity / (has_one_level ? use.weight : level_weight));
    if (capacity / use.weight >= kind.among_all) return;
    kind.among_all = capacity / use.weight;
    kind.fullest = use.resource;
    kind.levels_apart = last_level - first_level;
  }

  /// Rates that differ by less than about 0.1% count as equal, and the kind gets the lowest.
  std::uint32_t find_or_add(EdgeKind kind, std::uint32_t connection, std::vector<EdgeKind>& kinds) {
    const auto rounded = [](Bandwidth rate) { return std::round(std::log(rate.count()) * 1000); };
    const auto [known, is_new] = kind_numbers_.try_emplace(
        {connection, rounded(kind.in_level), rounded(kind.among_all), kind.levels_apart},
        kinds.size());
    if (is_new) {
      kind.connection = connections_[connection];
      kinds.push_back(std::move(kind));
    } else {
      kinds[known->second].among_all = std::min(kinds[known->second].among_all, kind.among_all);
    }
    return known->second;
  }

  const Resources& resources_;
  std::vector<Use> uses_;
  std::vector<Total> totals_;  // There is one for each entry of `uses_`.
  std::unordered_map<ResourceId, std::uint32_t> places_;
  std::vector<Level> by_level_;
  std::uint32_t edges_ = 0;
  std::vector<NcclConnection> connections_;
  std::map<std::tuple<Duration, Duration, Bandwidth, bool, bool>, std::uint32_t>
      connection_numbers_;
  std::map<std::tuple<std::uint32_t, double, double, int>, std::uint32_t> kind_numbers_;
};

/// The longest chain of messages that ends at a thread block of a tree.
struct ChainEnd {
  Duration latency;
  int edges = 0;
  std::uint32_t last_edge = 0;
};

}  // namespace

Profile profile_of(const ChannelSet& channels, int used, int channels_per_edge,
                   Transport& transport, Hardware& hardware) {
  Profile profile{.routes_version = hardware.routes().version()};
  const auto schedule = channels.schedule({}, used, Bytes(1));
  const ChannelSet::EdgeEnds ends = channels.edge_ends(used);
  const int ring_size = channels.ring_size();
  Connector connector(transport, channels_per_edge, hardware.network().planned_load());
  connector.plan(*schedule, ends);
  Loads loads(hardware.network().resources());
  std::vector<ChainEnd> chains(schedule->thread_blocks());
  // Each NIC's proxy thread has a time so far, and the ring or tree that last added to it.
  std::unordered_map<DeviceId, std::pair<Duration, std::optional<int>>> proxies;
  for (std::uint32_t edge = 0; edge < ends.size(); ++edge) {
    const auto [from, to] = ends[edge];
    const Edge ends_on_machine = schedule->edge(from, to);
    NcclConnection connection = connector.next(ends_on_machine);
    const Duration latency = chains[from].latency + connection.path.latency() + Duration(1);
    if (ring_size == 0 && latency > chains[to].latency)
      chains[to] = {latency, chains[from].edges + 1, edge};
    if (connection.from_kernel && connection.path.crosses_network) {
      profile.crosses_network = true;
      auto& [time, channel] = proxies[connection.path.sender];
      if (std::exchange(channel, ends_on_machine.channel) != ends_on_machine.channel)
        time += connection.proxy_cost;
      profile.proxy_time = std::max(profile.proxy_time, time);
    }
    loads.add(std::move(connection), chains[from].edges);
  }

  const std::vector<std::uint32_t> edge_kinds = loads.classify(profile.kinds);
  // A ring's longest chain has an edge for each step, and the first ring stands for all.
  for (int edge = 0; edge < ring_size && !ends.empty(); ++edge)
    profile.kinds[edge_kinds[edge]].on_chain += 1.0 * schedule->steps(0) / ring_size;
  for (ChainEnd end = std::ranges::max(chains, {}, &ChainEnd::latency); end.edges > 0;
       end = chains[ends[end.last_edge].first])
    ++profile.kinds[edge_kinds[end.last_edge]].on_chain;
  profile.graph =
      std::make_shared<ChannelGraph>(*schedule, ends, edge_kinds, ring_size, loads.take_uses());
  return profile;
}

}  // namespace fabricast
