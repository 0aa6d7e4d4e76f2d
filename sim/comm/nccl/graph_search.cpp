#include "sim/comm/nccl/graph_search.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "sim/comm/nccl/chain_packing.hpp"

namespace fabricast {
namespace {

/// Beyond this many GPUs in a node, only neighbours in rank order are tried as hops.
constexpr int farthest_hop = 16;

/// The chains of one node, with its ports counted from its first device.
struct NodeChains {
  Packing packing;
  std::vector<DeviceId> ports;
};

class NodeSearch {
 public:
  NodeSearch(Hardware& hardware, Transport& transport, std::vector<DeviceId> gpus, int max_chains)
      : hardware_(hardware), transport_(transport), gpus_(std::move(gpus)) {
    problem_.max_chains = max_chains;
  }

  NodeChains run(bool among_nodes) {
    if (among_nodes) add_nics();
    Packing packing;
    for (const bool nvlink_only : {true, false}) {
      if (!packing.chains.empty() || (gpus_.size() == 1 && ports_.empty())) break;
      add_hops(nvlink_only);
      packing = pack_chains(problem_);
    }
    if (packing.chains.empty()) {
      // Rank order, on which the routes will name the pair that has no way.
      packing.chains.push_back({std::vector<int>(gpus_.size())});
      std::iota(packing.chains[0].gpus.begin(), packing.chains[0].gpus.end(), 0);
    }
    const Machine& machine = hardware_.machine();
    for (DeviceId& port : ports_) port -= machine.nodes()[machine.node_of(port)].first_device;
    return {std::move(packing), std::move(ports_)};
  }

 private:
  PackingProblem::Claims claims_of(const Path& path) {
    std::map<int, double> weights;
    for (const Leg& leg : path.legs) {
      const auto [entry, is_new] = resources_.try_emplace(leg.resource, resources_.size());
      if (is_new)
        problem_.capacities.push_back(
            hardware_.network().resources()[leg.resource].capacity.count());
      if (const double weight = leg.steady_use().weight; weight > 0)
        weights[entry->second] += weight;
    }
    return {weights.begin(), weights.end()};
  }

  void add_hops(bool nvlink_only) {
    Routes& routes = hardware_.routes();
    const int count = static_cast<int>(gpus_.size());
    problem_.hops.assign(count, std::vector<PackingProblem::Hop>(count));
    for (int from = 0; from < count; ++from) {
      for (int offset = 1; offset < count; ++offset) {
        if (std::min(offset, count - offset) > farthest_hop) continue;
        const DeviceId a = gpus_[from];
        const DeviceId b = gpus_[(from + offset) % count];
        if (a != b && (nvlink_only ? !routes.over_nvlink(a, b) : !transport_.reaches(a, b)))
          continue;
        problem_.hops[from][(from + offset) % count] = {true, routes.distance(a, b),
                                                        claims_of(transport_.connect({a, b}).path)};
      }
    }
  }

  /// Bytes come in by a NIC to the GPUs nearest to it, and may leave from any GPU.
  void add_nics() {
    std::vector<std::vector<DeviceId>> nearest;
    for (const DeviceId gpu : gpus_) {
      nearest.push_back(hardware_.routes().nearest_ports(gpu));
      for (const DeviceId port : nearest.back()) {
        if (std::find(ports_.begin(), ports_.end(), port) == ports_.end()) ports_.push_back(port);
      }
    }
    for (int port = 0; port < std::ssize(ports_); ++port) {
      for (int gpu = 0; gpu < std::ssize(gpus_); ++gpu) {
        if (hardware_.routes().distance(gpus_[gpu], ports_[port]) < 0) continue;
        const bool near =
            std::find(nearest[gpu].begin(), nearest[gpu].end(), ports_[port]) != nearest[gpu].end();
        const bool detour = !near || !transport_.is_direct(gpus_[gpu], ports_[port]);
        if (near) problem_.entries.push_back({gpu, port, detour, nic_claims(gpu, port, false)});
        problem_.exits.push_back({gpu, port, detour, nic_claims(gpu, port, true)});
      }
    }
  }

  PackingProblem::Claims nic_claims(int gpu, int port, bool outward) {
    const Machine& machine = hardware_.machine();
    Path path = outward ? transport_.to_port(gpus_[gpu], ports_[port])
                        : transport_.from_port(ports_[port], gpus_[gpu]);
    for (const DirectionId cable : machine.leaving(ports_[port])) {
      if (!machine.in_network(cable)) continue;
      path.legs.push_back({.resource = outward ? cable : reverse(cable),
                           .framing = machine.link_model(cable).framing});
      // A split NIC stripes its bytes, so each of its cables carries a part.
      path.legs.back().fraction /= hardware_.routes().ports_per_nic();
      break;
    }
    return claims_of(path);
  }

  Hardware& hardware_;
  Transport& transport_;
  std::vector<DeviceId> gpus_;
  std::vector<DeviceId> ports_;
  std::map<ResourceId, int> resources_;
  PackingProblem problem_;
};

/// The ranks of each node, with the nodes in the order of their first ranks.
std::vector<std::vector<int>> ranks_by_node(const Machine& machine,
                                            const std::vector<DeviceId>& devices) {
  std::map<NodeId, std::size_t> places;
  std::vector<std::vector<int>> nodes;
  for (int rank = 0; rank < std::ssize(devices); ++rank) {
    const auto [entry, is_new] = places.try_emplace(machine.node_of(devices[rank]), nodes.size());
    if (is_new) nodes.emplace_back();
    nodes[entry->second].push_back(rank);
  }
  return nodes;
}

Chain place_chain(const NodeChains& found, std::size_t channel, const std::vector<int>& ranks,
                  const Node& node) {
  const PackedChain& packed = found.packing.chains[channel % found.packing.chains.size()];
  const auto port = [&](int index) {
    return index < 0 ? no_device : node.first_device + found.ports[index];
  };
  Chain chain{packed.gpus, port(packed.in_port), port(packed.out_port)};
  for (int& gpu : chain.ranks) gpu = ranks[gpu];
  return chain;
}

/// A chain may leave a node by another NIC than it entered. Rings then pass through every second
/// node backwards, which brings them back to the first NIC's rail only after an even number of
/// nodes. If the network does not join the two rails, the last node leaves by the NIC by which it
/// was entered, so that each of its NICs still sends as much as it receives.
void stay_on_plane(std::vector<Chain>& chains, Routes& routes) {
  Chain& last = chains.back();
  const DeviceId target = chains.front().in_port;
  if (chains.size() % 2 == 0 || chains.size() == 1 || last.in_port == no_device ||
      target == no_device)
    return;
  if (!routes.reaches(last.out_port, target) && routes.reaches(last.in_port, target))
    last.out_port = last.in_port;
}

}  // namespace

TopologyGraph search_graph(Hardware& hardware, Transport& transport, std::vector<DeviceId> devices,
                           int max_channels) {
  const Machine& machine = hardware.machine();
  const auto nodes = ranks_by_node(machine, devices);
  const auto node_of = [&](const std::vector<int>& ranks) {
    return machine.nodes()[machine.node_of(devices[ranks[0]])];
  };

  std::map<std::pair<int, std::vector<DeviceId>>, NodeChains> by_shape;
  std::vector<const NodeChains*> found;
  std::size_t channels = 1;
  double rate = unlimited_bandwidth.count();
  for (const std::vector<int>& ranks : nodes) {
    const Node node = node_of(ranks);
    std::vector<DeviceId> gpus;
    std::vector<DeviceId> shape;
    for (const int rank : ranks) {
      gpus.push_back(devices[rank]);
      shape.push_back(devices[rank] - node.first_device);
    }
    const auto [entry, is_new] = by_shape.try_emplace({node.group, shape});
    if (is_new)
      entry->second = NodeSearch(hardware, transport, gpus, max_channels).run(nodes.size() > 1);
    found.push_back(&entry->second);
    channels = std::max(channels, entry->second.packing.chains.size());
    rate = std::min(rate, entry->second.packing.rate);
  }

  TopologyGraph graph{devices, std::vector<std::vector<Chain>>(channels),
                      Bandwidth(rate / static_cast<double>(channels))};
  for (std::size_t channel = 0; channel < channels; ++channel) {
    for (std::size_t i = 0; i < nodes.size(); ++i)
      graph.channels[channel].push_back(
          place_chain(*found[i], channel, nodes[i], node_of(nodes[i])));
    stay_on_plane(graph.channels[channel], hardware.routes());
  }
  return graph;
}

}  // namespace fabricast
