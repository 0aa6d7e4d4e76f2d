#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/error.hpp"
#include "sim/comm/algorithms/tree_builder.hpp"

namespace fabricast {
namespace {

DeviceId reducing_nvswitch(const Machine& machine, DeviceId gpu) {
  for (const DirectionId direction : machine.leaving(gpu)) {
    const DeviceModel& model = machine.model(machine.target(direction));
    if (model.kind == DeviceKind::nvswitch && model.switching.reduction_efficiency > 0)
      return machine.target(direction);
  }
  return no_device;
}

void require_nvls(const ChannelSite& site) {
  for (const DeviceId gpu : site.graph.devices) {
    if (reducing_nvswitch(site.machine, gpu) != no_device) continue;
    throw InputError(
        fmt::format("{} is on no NVSwitch that can reduce; choose \"ring\" or \"tree\", or a node "
                    "such as dgx-h100",
                    site.machine.name(gpu)));
  }
}

Head add_nvls_node(TreeBuilder& builder, const ChannelSite& site, const Chain& chain) {
  const int owner = chain.ranks[0];
  return builder.add_star(chain, owner, reducing_nvswitch(site.machine, site.graph.devices[owner]));
}

/// The switches between some nodes, as a tree that follows the routes to the first of them.
class Aggregation {
 public:
  Aggregation(const ChannelSite& site, TreeBuilder& builder) : site_(site), builder_(builder) {}

  void join(std::span<const Head> heads) {
    Route route;
    std::size_t longest = 0;
    DeviceId centre = no_device;
    for (const Head& head : heads.subspan(1)) {
      route.clear();
      site_.routes.append_static(port_of(head), port_of(heads[0]), route);
      climb(head, route, heads[0]);
      if (route.size() <= longest) continue;
      longest = route.size();
      centre = site_.machine.target(route[(longest - 1) / 2].direction);
    }
    reroot(builder_.tree(), switches_.at(centre));
  }

 private:
  [[nodiscard]] DeviceId port_of(const Head& head) const {
    return head.port == no_device ? site_.routes.port_of(head.device) : head.port;
  }

  void climb(const Head& from, const Route& route, const Head& to) {
    VertexId below = from.vertex;
    Edge up{.from = from.device, .from_port = port_of(from)};
    for (const Hop& hop : route) {
      up.cable = hop.direction;
      up.to = site_.machine.target(hop.direction);
      if (&hop == &route.back() && route.size() > 1) {
        up.to_port = std::exchange(up.to, to.device);
        builder_.attach(below, to.vertex, up);
        return;
      }
      require_reduction(up.to);
      const auto [entry, is_new] = switches_.try_emplace(up.to);
      if (is_new) entry->second = builder_.add_relay();
      builder_.attach(below, entry->second, up);
      if (!is_new) return;
      below = entry->second;
      up = {.from = up.to};
    }
  }

  void require_reduction(DeviceId device) const {
    if (site_.machine.model(device).switching.reduction_efficiency > 0) return;
    throw InputError(fmt::format(
        "{} ({}) cannot reduce; choose another algorithm, or switches with a reduction_efficiency",
        site_.machine.name(device), site_.machine.model(device).name));
  }

  const ChannelSite& site_;
  TreeBuilder& builder_;
  std::unordered_map<DeviceId, VertexId> switches_;
};

/// Each head's part is reduced in its node, and the network's switches do the rest.
template <class AddNode>
ChannelSetPointer through_network(const ChannelSite& site,
                                  const std::vector<std::vector<Chain>>& parts, bool may_drop_some,
                                  const AddNode& add_node) {
  if (parts[0].size() == 1) {
    throw InputError(
        "this algorithm reduces in the network, and these ranks share one node; choose another "
        "algorithm");
  }
  const auto make_tree = [&](int tree) {
    TreeBuilder builder(site.graph, tree);
    std::vector<Head> heads;
    heads.reserve(parts[tree].size());
    for (const Chain& chain : parts[tree]) heads.push_back(add_node(builder, chain));
    Aggregation(site, builder).join(heads);
    return std::move(builder.tree());
  };
  return make_forest(static_cast<int>(parts.size()), make_tree, site.operation, may_drop_some);
}

}  // namespace

/// NCCL has at most 32 heads. Where its rings reach as many NICs, the heads are where they enter.
std::vector<std::vector<Chain>> nvls_heads(const TopologyGraph& graph, Routes& routes) {
  const std::vector<Chain>& nodes = graph.channels[0];
  std::vector<std::vector<Chain>> heads(32);
  for (const Chain& node : nodes) {
    std::vector<int> ranks = node.ranks;
    std::ranges::sort(ranks);
    std::vector<DeviceId> ports;
    std::size_t found = 0;
    for (auto rank = ranks.begin(); rank != ranks.end() && found < heads.size(); ++rank) {
      const DeviceId port = nodes.size() > 1 ? routes.port_of(graph.devices[*rank]) : no_device;
      if (port != no_device && std::ranges::find(ports, port) != ports.end()) continue;
      ports.push_back(port);
      Chain& chain = heads[found++].emplace_back(Chain{ranks, port, port});
      std::rotate_copy(ranks.begin(), rank, ranks.end(), chain.ranks.begin());
    }
    heads.resize(found);
  }
  return nodes.size() > 1 && heads.size() <= graph.channels.size() ? graph.channels : heads;
}

bool has_nvls(const TopologyGraph& graph, const Machine& machine) {
  return std::all_of(graph.devices.begin(), graph.devices.end(),
                     [&](DeviceId gpu) { return reducing_nvswitch(machine, gpu) != no_device; });
}

/// Each GPU owns one block, which it reads reduced from the switches and has them multicast.
ChannelSetPointer nvls_channels(const ChannelSite& site) {
  if (site.graph.channels[0].size() > 1) {
    throw InputError(R"(nvls works inside one node; across nodes choose "nvls-tree" or "sharp")");
  }
  require_nvls(site);
  const auto owners = has_blocks(site.operation) ? site.graph.devices.size()
                                                 : nvls_heads(site.graph, site.routes).size();
  const auto make_tree = [&](int owner) {
    TreeBuilder builder(site.graph, owner);
    builder.add_star(site.graph.channels[0][0], owner,
                     reducing_nvswitch(site.machine, site.graph.devices[owner]),
                     has_blocks(site.operation));
    return std::move(builder.tree());
  };
  return make_forest(static_cast<int>(owners), make_tree, site.operation, false);
}

/// The same in each node, with the owners beside the NICs in double binary trees.
ChannelSetPointer nvls_tree_channels(const ChannelSite& site) {
  if (site.graph.channels[0].size() == 1) return nvls_channels(site);
  require_nvls(site);
  const auto parts = nvls_heads(site.graph, site.routes);
  const auto count = static_cast<int>(parts.size());
  const auto make_tree = [&](int tree) {
    TreeBuilder builder(site.graph, tree);
    std::vector<Head> heads;
    heads.reserve(parts[0].size());
    for (const Chain& chain : parts[tree % count])
      heads.push_back(add_nvls_node(builder, site, chain));
    builder.join_binary(heads, tree >= count);
    return std::move(builder.tree());
  };
  return make_forest(2 * count, make_tree, site.operation, false);
}

/// NCCL calls this NVLS with CollNet. Nodes without NVLS use chains.
ChannelSetPointer sharp_channels(const ChannelSite& site) {
  if (!has_nvls(site.graph, site.machine)) return collnet_chain_channels(site);
  return through_network(site, nvls_heads(site.graph, site.routes), false,
                         [&](TreeBuilder& builder, const Chain& chain) {
                           return add_nvls_node(builder, site, chain);
                         });
}

ChannelSetPointer collnet_chain_channels(const ChannelSite& site) {
  return through_network(
      site, site.graph.channels, true,
      [](TreeBuilder& builder, const Chain& chain) { return builder.add_chain(chain); });
}

/// Every GPU sends each head's part straight to that head.
ChannelSetPointer collnet_direct_channels(const ChannelSite& site) {
  return through_network(
      site, nvls_heads(site.graph, site.routes), false,
      [](TreeBuilder& builder, const Chain& chain) { return builder.add_fan(chain); });
}

}  // namespace fabricast
