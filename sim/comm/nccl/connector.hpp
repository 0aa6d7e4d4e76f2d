#pragma once

#include <unordered_map>
#include <vector>

#include "sim/comm/algorithms/channel_set.hpp"
#include "sim/comm/nccl/transport.hpp"

namespace fabricast {

/// The difference between the ids of one node's resources and those of the same resources in
/// another node of its group.
class NodeShift {
 public:
  NodeShift() = default;
  NodeShift(const Machine& machine, NodeId from, NodeId to)
      : directions_(direction_count(machine)),
        of_links_(forward(machine.nodes()[to].first_link - machine.nodes()[from].first_link)),
        of_devices_(machine.nodes()[to].first_device - machine.nodes()[from].first_device) {}

  [[nodiscard]] ResourceId operator()(ResourceId resource) const {
    return resource + (resource < directions_ ? of_links_ : of_devices_);
  }

 private:
  ResourceId directions_ = 0;
  ResourceId of_links_ = 0;
  ResourceId of_devices_ = 0;
};

/// Whether none of the links inside a node is down.
bool is_intact(const Node& node, const Routes& routes);

/// Connects the edges of rings or trees in their order. Where routes depend on the load, the edges
/// spread around each other, and around whatever else that load holds. An edge between the same two
/// devices of a node is connected once for all the nodes of a group.
class Connector {
 public:
  struct Connected {
    NcclConnection connection;
    std::vector<Use> uses;  ///< These are the uses by a message of many packets.
    /// If it also stands for the same edge in other nodes, this is the node in which it lies.
    NodeId node = no_node;
    std::uint32_t number = 0;  ///< Those that have a node are numbered from 0.
  };

  /// `channels` are those on each edge. `load` is null where routes do not depend on it.
  Connector(Transport& transport, int channels, NetworkLoad* load)
      : machine_(transport.hardware().machine()),
        routes_(transport.hardware().routes()),
        transport_(transport),
        channels_(channels),
        load_(load) {}
  Connector(const Connector&) = delete;
  Connector& operator=(const Connector&) = delete;
  ~Connector();

  /// Not in the constructor, since an edge may have no route, and then the streams must go again.
  void plan(const Schedule& schedule, const ChannelSet::EdgeEnds& ends);
  NcclConnection next(const Edge& edge);
  /// The same, but it may return the edge as it lies in another node. That is far quicker. The
  /// result holds until the next call.
  const Connected& next_or_alike(const Edge& edge);

 private:
  /// An edge that was connected for itself, as part of the planned load.
  struct Stream {
    Edge edge;
    std::vector<Use> uses;
    Bandwidth demand;
    bool is_steered = false;
  };

  /// An edge in the load. Unless it is shared, it is the next of the streams.
  struct Planned {
    const Connected* shared = nullptr;
    NodeId node = no_node;
  };

  const Connected* shared_by(const Edge& edge);
  bool is_damaged(NodeId node);
  const Connected& connect(const Edge& edge);
  void add_streams(const Planned& edge, double streams);
  void steer(Stream& stream);

  const Machine& machine_;
  Routes& routes_;
  Transport& transport_;
  int channels_;
  Connected latest_;
  /// These are listed by the two devices, counted as in the first node of their group.
  std::unordered_map<std::uint64_t, Connected> shared_;
  std::unordered_map<NodeId, bool> damaged_;

  NetworkLoad* load_;
  std::vector<Planned> planned_;
  std::vector<Stream> streams_;
  std::size_t next_stream_ = 0;
};

}  // namespace fabricast
