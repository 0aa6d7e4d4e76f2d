#pragma once

#include <memory>
#include <span>
#include <vector>

#include "sim/comm/algorithms/channel_graph.hpp"
#include "sim/comm/nccl/transport.hpp"

namespace fabricast {

/// Edges that have the same latency and get the same rates from the links. An edge's level is the
/// number of edges that the first chunk crosses before it. All edges of a ring are of level 0.
struct EdgeKind {
  NcclConnection connection;  ///< That of one such edge, which may lie in another node.
  Bandwidth in_level;   ///< Its part of the fullest link while only the edges of its level send.
  Bandwidth among_all;  ///< The same while all edges send.
  ResourceId fullest = no_resource;
  int levels_apart = 0;  ///< Between the first and the last edge that use the fullest link.
  double on_chain = 0;   ///< How many such edges lie on the longest chain of messages.
};

/// What some rings or trees ask of the machine, whatever the size of the buffer.
struct Profile {
  std::shared_ptr<const ChannelGraph> graph;
  std::vector<EdgeKind> kinds;
  bool crosses_network = false;
  /// The time that the busiest NIC's proxy thread takes to post one chunk for each of its rings or
  /// trees.
  Duration proxy_time;
  std::uint64_t routes_version = 0;
};

/// Connects the edges of the first `used` rings or trees, and adds up what they ask for.
Profile profile_of(const ChannelSet& channels, int used, int channels_per_edge,
                   Transport& transport, Hardware& hardware);
/// Given the profile of some ranks within one node, returns that of the same devices in another
/// node of its group.
Profile moved_to_node(Profile profile, const Machine& machine, NodeId from, NodeId to);
/// Whether it is certain that no fault so far has changed the routes of a profile on these devices.
bool holds_on_present_routes(const Profile& profile, std::span<const DeviceId> devices,
                             Hardware& hardware);

}  // namespace fabricast
