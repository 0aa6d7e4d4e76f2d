#pragma once

#include <span>

#include "sim/comm/algorithms/forest.hpp"

namespace fabricast {

/// The top of one node's part of a tree, which talks to the other nodes.
struct Head {
  VertexId vertex = no_vertex;
  DeviceId device = no_device;
  DeviceId port = no_device;
};

/// Puts one tree together: first each node's part, and then the edges between their heads.
class TreeBuilder {
 public:
  TreeBuilder(const TopologyGraph& graph, int channel) : graph_(graph), channel_(channel) {
    tree_.reserve(graph.devices.size() + 2 * graph.channels[0].size());
  }

  /// The ranks one below the other.
  Head add_chain(const Chain& chain);
  /// The ranks below the NVSwitch, and that below a relay on the GPU of `owner`. With
  /// `owner_on_top`, that rank takes the relay's place.
  Head add_star(const Chain& chain, int owner, DeviceId nvswitch, bool owner_on_top = false);
  /// The other ranks directly below the first.
  Head add_fan(const Chain& chain);
  VertexId add_relay() { return add({}); }

  void attach(VertexId child, VertexId parent, Edge up);
  void attach(const Head& child, const Head& parent);
  /// Joins heads into one of two binary trees whose inner vertices are leaves of the other
  /// (Sanders, Speck and Träff, Parallel Computing 35(12), 2009), shaped as NCCL's are. Returns the
  /// top.
  Head join_binary(std::span<const Head> heads, bool second);

  Tree& tree() { return tree_; }

 private:
  VertexId add(Vertex vertex);

  const TopologyGraph& graph_;
  int channel_;
  Tree tree_;
};

}  // namespace fabricast
