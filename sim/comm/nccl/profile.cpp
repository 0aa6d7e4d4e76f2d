#include "sim/comm/nccl/profile.hpp"

#include <algorithm>
#include <memory_resource>
#include <optional>
#include <unordered_map>
#include <utility>

#include "base/containers/large_vector.hpp"
#include "sim/comm/nccl/edge_loads.hpp"

namespace fabricast {
namespace {

/// The longest chain of messages that ends at a thread block of a tree.
struct ChainEnd {
  Duration latency;
  int edges = 0;
  std::uint32_t last_edge = 0;
};

/// Fills in all of a profile but its graph. Returns the kind of each edge.
std::vector<std::uint32_t> add_edges(Profile& profile, Connector& connector, EdgeLoads& loads,
                                     const Machine& machine, const Schedule& schedule,
                                     const ChannelSet::EdgeEnds& ends, bool is_ring) {
  LargeVector<ChainEnd> chains(is_ring ? 0 : schedule.thread_blocks());
  // Each NIC's proxy thread has a time so far, and the ring or tree that last added to it.
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_map<DeviceId, std::pair<Duration, std::optional<int>>> proxies(&memory);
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
    EdgeLoads loads(hardware.network().resources(), ends.size());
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
