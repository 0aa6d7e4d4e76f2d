#include <algorithm>
#include <span>
#include <utility>

#include "sim/comm/algorithms/forest.hpp"

namespace fabricast {
namespace {

struct Stop {
  int rank = 0;
  Edge onward;
};

using Ring = std::vector<Stop>;

/// A chain that leaves by another NIC than it entered is walked backwards on every second node, so
/// that each hop between nodes stays on one rail.
Ring ring_along(const TopologyGraph& graph, int channel) {
  Ring ring;
  std::vector<DeviceId> in_ports;
  ring.reserve(graph.devices.size());
  in_ports.reserve(graph.devices.size());
  for (std::size_t node = 0; node < graph.channels[channel].size(); ++node) {
    Chain chain = graph.channels[channel][node];
    if (node % 2 == 1 && chain.in_port != chain.out_port) {
      std::reverse(chain.ranks.begin(), chain.ranks.end());
      std::swap(chain.in_port, chain.out_port);
    }
    for (const int rank : chain.ranks) {
      ring.push_back({rank, {.from = graph.devices[rank], .channel = channel}});
      in_ports.push_back(rank == chain.ranks.front() ? chain.in_port : no_device);
    }
    ring.back().onward.from_port = chain.out_port;
  }
  for (std::size_t place = 0; place < ring.size(); ++place) {
    const std::size_t next = (place + 1) % ring.size();
    ring[place].onward.to = ring[next].onward.from;
    ring[place].onward.to_port = in_ports[next];
  }
  return ring;
}

/// The ring cut open at the root, which a broadcast leaves and a reduction ends in.
Tree line_from(Ring ring, int root, Operation operation) {
  const bool outward = operation == Operation::broadcast;
  if (!outward) std::reverse(ring.begin(), ring.end());
  std::rotate(
      ring.begin(),
      std::find_if(ring.begin(), ring.end(), [&](const Stop& stop) { return stop.rank == root; }),
      ring.end());
  Tree line{{root}};
  for (VertexId place = 1; place < std::ssize(ring); ++place) {
    line.push_back({ring[place].rank, place - 1,
                    outward ? ring[place - 1].onward.reversed() : ring[place].onward});
  }
  return line;
}

/// In each step every rank passes one block on: n - 1 steps to reduce, and n - 1 to spread.
class RingSchedule final : public Schedule {
 public:
  RingSchedule(std::span<const Ring> rings, const Call& call, int steps)
      : rings_(rings),
        ranks_(static_cast<int>(rings[0].size())),
        call_(call),
        steps_(steps),
        reducing_steps_(reduces(call.operation) ? ranks_ - 1 : 0) {}

  [[nodiscard]] ThreadBlockId thread_blocks() const override {
    return static_cast<ThreadBlockId>(rings_.size()) * ranks_;
  }
  [[nodiscard]] int rank(ThreadBlockId tb) const override { return stop(tb).rank; }
  [[nodiscard]] int steps(ThreadBlockId /*tb*/) const override { return steps_; }
  [[nodiscard]] Edge edge(ThreadBlockId from, ThreadBlockId /*to*/) const override {
    return stop(from).onward;
  }
  [[nodiscard]] double messages() const override {
    return static_cast<double>(thread_blocks()) * steps_;
  }

  void fill(ThreadBlockId tb, int index, Step& step) const override {
    const bool reducing = index < reducing_steps_;
    const int back = reducing ? index + 1 : index - reducing_steps_;
    const int channel = tb / ranks_;
    const int place = tb % ranks_;
    const auto behind = [&](int places) { return place - places + (place < places ? ranks_ : 0); };
    step.send(channel * ranks_ + behind(ranks_ - 1), block_of(channel, behind(back)));
    step.receive(channel * ranks_ + behind(1), block_of(channel, behind(back + 1)), reducing);
  }

 private:
  [[nodiscard]] const Stop& stop(ThreadBlockId tb) const {
    return rings_[tb / ranks_][tb % ranks_];
  }
  [[nodiscard]] Range block_of(int channel, int place) const {
    const int owner = rings_[channel][place].rank;
    const Range block = blocks_of(call_, owner, owner + 1, ranks_);
    return rings_.size() == 1 ? block : block.part(channel, std::ssize(rings_));
  }

  std::span<const Ring> rings_;
  int ranks_;
  Call call_;
  int steps_;
  int reducing_steps_;
};

class Rings final : public ChannelSet {
 public:
  Rings(std::vector<Ring> rings, Operation operation)
      : rings_(std::move(rings)),
        steps_((ranks() - 1) * (reduces(operation) && spreads(operation) ? 2 : 1)) {}

  [[nodiscard]] int size() const override { return static_cast<int>(rings_.size()); }
  [[nodiscard]] int ring_size() const override { return ranks(); }

  [[nodiscard]] EdgeEnds edge_ends(int used) const override {
    EdgeEnds pairs;
    if (steps_ == 0) return pairs;
    pairs.reserve(used * rings_[0].size());
    for (ThreadBlockId tb = 0; tb < used * ranks(); ++tb)
      pairs.emplace_back(tb, (tb + 1) % ranks() == 0 ? tb + 1 - ranks() : tb + 1);
    return pairs;
  }

  [[nodiscard]] Chunks chunks(const Call& call, int used, Bytes /*chunk*/) const override {
    return {call.bytes().as_double() / used / ranks(), steps_};
  }

  [[nodiscard]] std::unique_ptr<Schedule> schedule(const Call& call, int used,
                                                   Bytes /*chunk*/) const override {
    return std::make_unique<RingSchedule>(std::span(rings_).first(used), call, steps_);
  }

 private:
  [[nodiscard]] int ranks() const { return static_cast<int>(rings_[0].size()); }

  std::vector<Ring> rings_;
  int steps_;
};

}  // namespace

ChannelSetPointer ring_channels(const ChannelSite& site) {
  const auto channels = static_cast<int>(site.graph.channels.size());
  if (site.operation == Operation::broadcast || site.operation == Operation::reduce) {
    const auto line = [&](int channel) {
      return line_from(ring_along(site.graph, channel), site.root, site.operation);
    };
    return make_forest(channels, line, site.operation);
  }
  std::vector<Ring> rings(channels);
  for (int channel = 0; channel < channels; ++channel)
    rings[channel] = ring_along(site.graph, channel);
  return std::make_unique<Rings>(std::move(rings), site.operation);
}

}  // namespace fabricast
