#pragma once

#include <vector>

#include "sim/comm/algorithms/channel_set.hpp"
#include "sim/comm/nccl/transport.hpp"

namespace fabricast {

/// Connects the edges of rings or trees in their order. Where routes depend on the load, the edges
/// spread around each other, and around whatever else that load holds.
class Connector {
 public:
  /// `channels` are those on each edge. `load` is null where routes do not depend on it.
  Connector(Transport& transport, int channels, NetworkLoad* load)
      : transport_(transport), channels_(channels), load_(load) {}
  Connector(const Connector&) = delete;
  Connector& operator=(const Connector&) = delete;
  ~Connector();

  /// Not in the constructor, since an edge may have no route, and then the streams must go again.
  void plan(const Schedule& schedule, const ChannelSet::EdgeEnds& ends);
  NcclConnection next(const Edge& edge);

 private:
  struct Stream {
    Edge edge;
    std::vector<Use> uses;
    Bandwidth demand;
    bool is_steered = false;
  };

  NcclConnection steer(Stream& stream);

  Transport& transport_;
  int channels_;
  NetworkLoad* load_;
  std::vector<Stream> streams_;
  std::size_t next_ = 0;
};

}  // namespace fabricast
