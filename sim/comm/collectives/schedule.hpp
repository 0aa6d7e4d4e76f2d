#pragma once

#include <boost/container/small_vector.hpp>

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <vector>

#include "sim/comm/collectives/call.hpp"
#include "topologies/graph/machine.hpp"

namespace fabricast {

/// A schedule consists of sequences of steps that run side by side. They are called thread blocks
/// (`tb`), since in NCCL each is one. In most of MPI's algorithms a rank has just one.
using ThreadBlockId = std::int32_t;

/// A thread block that belongs to no rank: a switch, or a GPU that only relays.
inline constexpr int no_rank = -1;

/// Each rank has `data`, which most operations transform in place, and `output`. `scratch` is
/// private to a thread block.
enum class Area : std::uint8_t { data, output, scratch };

/// Consecutive elements.
struct Range {
  std::int64_t first = 0;
  std::int64_t count = 0;
  Area area = Area::data;

  /// Parts `from` up to `to` of `parts` nearly equal ones.
  [[nodiscard]] Range parts(std::int64_t from, std::int64_t to, std::int64_t parts) const {
    const auto start = [&](std::int64_t i) {
      return count / parts * i + std::min(i, count % parts);
    };
    return {first + start(from), start(to) - start(from), area};
  }
  [[nodiscard]] Range part(std::int64_t index, std::int64_t of) const {
    return parts(index, index + 1, of);
  }
  [[nodiscard]] Range in(Area other) const { return {first, count, other}; }
};

/// Returns the blocks of the ranks from `from` up to `to`, in a call on `ranks` ranks.
inline Range blocks_of(const Call& call, int from, int to, int ranks) {
  if (!call.displs) return Range{0, call.count}.parts(from, to, ranks);
  const std::vector<std::int64_t>& starts = call.displs->front().data;
  return {starts[from], starts[to] - starts[from]};
}

using Ranges = boost::container::small_vector<Range, 1>;

/// One message of a step. Two thread blocks exchange at most one each way in a step.
struct Exchange {
  ThreadBlockId peer = 0;
  Ranges ranges;        ///< Packed in this order.
  bool reduce = false;  ///< A receive combines with what is there, instead of replacing it.
  int lag = 0;          ///< A send matches a receive that stands this many steps earlier.

  [[nodiscard]] std::int64_t count() const {
    std::int64_t total = 0;
    for (const Range& range : ranges) total += range.count;
    return total;
  }
};

struct LocalCopy {
  Range from;
  Range to;
  bool reduce = false;
};

/// A thread block makes its copies, starts all the sends and receives, and waits for them all. What
/// it sends is read before anything that it receives is stored, and receives are applied in order.
struct Step {
  std::vector<LocalCopy> copies;
  std::vector<Exchange> sends;
  std::vector<Exchange> receives;

  void send(ThreadBlockId peer, Ranges ranges, int lag = 0) {
    sends.push_back({peer, std::move(ranges), false, lag});
  }
  /// A message of one range is built in place, since moving it would cost more than making it.
  void send(ThreadBlockId peer, std::same_as<Range> auto range, int lag = 0) {
    add(sends, peer, range).lag = lag;
  }
  void receive(ThreadBlockId peer, Ranges ranges, bool reduce = false) {
    receives.push_back({peer, std::move(ranges), reduce});
  }
  void receive(ThreadBlockId peer, std::same_as<Range> auto range, bool reduce = false) {
    add(receives, peer, range).reduce = reduce;
  }
  void clear() {
    copies.clear();
    sends.clear();
    receives.clear();
  }

 private:
  static Exchange& add(std::vector<Exchange>& messages, ThreadBlockId peer, Range range) {
    Exchange& message = messages.emplace_back();
    message.peer = peer;
    message.ranges.emplace_back() = range;
    return message;
  }
};

/// The two ends of a message, and the route between them where the schedule has chosen one. An
/// NVSwitch stands for all those of its node.
struct Edge {
  DeviceId from = no_device;
  DeviceId to = no_device;
  DeviceId from_port = no_device;
  DeviceId to_port = no_device;
  DirectionId cable = no_direction;  ///< The one network link of an edge at a network switch.
  std::int32_t channel = 0;          ///< Each has its own queue pairs.

  [[nodiscard]] Edge reversed() const {
    return {to, from, to_port, from_port, cable == no_direction ? cable : reverse(cable), channel};
  }
};

/// All that a collective algorithm is: thread blocks, each a sequence of steps, generated on
/// demand.
class Schedule {
 public:
  virtual ~Schedule() = default;

  [[nodiscard]] virtual ThreadBlockId thread_blocks() const = 0;
  /// The rank of the communicator whose buffers the thread block uses, or `no_rank`.
  [[nodiscard]] virtual int rank(ThreadBlockId tb) const = 0;
  [[nodiscard]] virtual int steps(ThreadBlockId tb) const = 0;
  /// Adds to an empty step.
  virtual void fill(ThreadBlockId tb, int index, Step& step) const = 0;
  [[nodiscard]] virtual Edge edge(ThreadBlockId from, ThreadBlockId to) const = 0;
  /// Elements that a thread block's scratch area must hold.
  [[nodiscard]] virtual std::int64_t scratch() const { return 0; }
  /// About how many messages it sends.
  [[nodiscard]] virtual double messages() const = 0;
  [[nodiscard]] virtual double messages_at_once() const { return thread_blocks(); }
};

}  // namespace fabricast
