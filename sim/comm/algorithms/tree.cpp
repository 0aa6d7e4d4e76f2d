#include "sim/comm/algorithms/tree_builder.hpp"

namespace fabricast {
namespace {

/// Chains in the nodes, and a binary tree of their heads. A root's node stands above that tree, so
/// that it sends each byte only once.
Tree tree_along(const ChannelSite& site, int channel, bool second) {
  const bool rooted = reduces(site.operation) != spreads(site.operation);
  TreeBuilder builder(site.graph,
                      second ? channel + static_cast<int>(site.graph.channels.size()) : channel);
  std::vector<Head> heads;
  Head top;
  VertexId root = no_vertex;
  for (const Chain& chain : site.graph.channels[channel]) {
    const Head head = builder.add_chain(chain);
    const auto found = std::find(chain.ranks.begin(), chain.ranks.end(), site.root);
    if (rooted && found != chain.ranks.end()) {
      top = head;
      root = head.vertex + static_cast<VertexId>(found - chain.ranks.begin());
    } else {
      heads.push_back(head);
    }
  }
  if (!heads.empty()) {
    const Head below = builder.join_binary(heads, second);
    if (rooted) builder.attach(below, top);
  }
  if (rooted) reroot(builder.tree(), root);
  return std::move(builder.tree());
}

}  // namespace

ChannelSetPointer tree_channels(const ChannelSite& site) {
  const auto channels = static_cast<int>(site.graph.channels.size());
  return make_forest(
      site.graph.channels[0].size() == 1 ? channels : 2 * channels,
      [&](int tree) { return tree_along(site, tree % channels, tree >= channels); },
      site.operation);
}

}  // namespace fabricast
