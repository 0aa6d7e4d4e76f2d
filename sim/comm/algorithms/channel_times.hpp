#pragma once

#include <memory>
#include <vector>

#include "sim/comm/algorithms/channel_graph.hpp"
#include "sim/engine/engine.hpp"

namespace fabricast {

/// Describes a schedule of rings or trees in which every edge sends the same chunks. That is enough
/// to work out when each rank finishes on an otherwise idle machine, without sending anything.
struct ChannelTimes {
  /// What the network is expected to give one kind of edge. No message is held to it.
  struct EdgeTimes {
    Duration latency;
    Duration chunk;    ///< The time in which the first chunk leaves.
    Duration sending;  ///< The time in which all chunks leave, if they never wait for their input.
    Duration among_all;  ///< The time that its fullest link takes over the bytes of all edges.
  };

  std::shared_ptr<const ChannelGraph> graph;
  std::vector<EdgeTimes> kinds;  ///< These are indexed by a hop's `kind`.
  double bytes_per_edge = 0;
  std::int64_t chunks_per_edge = 0;
  /// The rate of the fastest edge, or less if the links have no room for all edges to send at that.
  Bandwidth peak_rate = unlimited_bandwidth;
  /// The part of the bytes on a link that are data, and not the protocol's flags.
  double payload_share = 1;
  double streams = 1;  ///< An edge competes as so many connections would.
  /// It is false where the edges of a tree take turns on a link, which the times only approximate.
  bool is_exact = true;
  /// The causes among which the critical path divides the schedule's time.
  std::vector<Segment> causes;
};

}  // namespace fabricast
