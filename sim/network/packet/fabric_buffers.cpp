// What a switch does as its buffers fill: it marks, pauses, withholds credits, trims or drops.
#include <algorithm>
#include <bit>

#include "sim/network/packet/fabric.hpp"

namespace fabricast::packet {
namespace {

/// A lane is paused when it holds this part of what is free in the shared buffer.
constexpr std::int64_t pause_divisor = 8;
constexpr std::int64_t most_credits_at_once = 16 * 1024;

}  // namespace

/// Without flow control, a queue may take as much as is still free of the shared buffer. A coin
/// decides whether the newcomer or the last in the queue gives way, since otherwise senders that
/// keep in step would starve each other.
bool Fabric::admit(PortId out, PacketId& id) {
  const Port& port = ports_[out];
  if (flow_control_ != FlowControl::none) {
    if (take_buffer(packets_[id])) return true;
    turn_away(out, id);
    return false;
  }
  Queue& own = queue(out, packets_[id].queue);
  const std::int64_t limit =
      std::min(port.buffering->queue_limit, port.buffering->shared - device_bytes_[port.source]);
  if (own.packets.empty() || own.bytes + bytes_of(packets_[id]) <= limit) return true;
  if (Packet& last = packets_[own.packets.last];
      last.size == packets_[id].size && random_.next() % 2 == 0) {
    std::swap(last, packets_[id]);
    last.next = none;
    last.queued = wheel_.now();
  }
  turn_away(out, id);
  return false;
}

void Fabric::turn_away(PortId out, PacketId id) {
  ++ports_[out].lost;
  if (parameters_.transport.when_full == WhenFull::drop) return lose(id);
  ++counts_.trimmed;
  packets_[id].kind = Kind::trimmed;
  packets_[id].size = 0;
  send_control(out, id);
}

bool Fabric::keep(PacketId id, std::int64_t backlog) {
  Packet& packet = packets_[id];
  const bool fits =
      flow_control_ == FlowControl::none
          ? backlog + bytes_of(packet) <= ports_[reverse(packet.came_by)].buffering->queue_limit
          : take_buffer(packet);
  if (fits) return true;
  ++ports_[packet.came_by].lost;
  if (parameters_.transport.when_full == WhenFull::drop) {
    lose(id);
    return false;
  }
  ++counts_.trimmed;
  packet.kind = Kind::trimmed;
  endpoints_->receive(id);
  return false;
}

std::int64_t Fabric::xoff_of(const Port& in, const Buffering& buffering) const {
  if (buffering.xoff > 0) return buffering.xoff;
  return std::max<std::int64_t>(0, buffering.shared - device_bytes_[in.target]) / pause_divisor;
}

/// Returns false if the packet has come so long after a pause that the headroom is used up.
bool Fabric::take_buffer(const Packet& packet) {
  if (flow_control_ == FlowControl::credits) return true;
  const Buffering& buffering = *ports_[reverse(packet.came_by)].buffering;
  Queue& lane = queue(packet.came_by, packet.came_in);
  if (lane.paused_at > 0 && lane.held + bytes_of(packet) > lane.paused_at + buffering.headroom)
    return false;
  lane.held += bytes_of(packet);
  if (lane.paused_at == 0 && lane.held > xoff_of(ports_[packet.came_by], buffering)) {
    lane.paused_at = lane.held;
    signal(packet.came_by, EventKind::pause, packet.came_in, 0);
  }
  return true;
}

void Fabric::free_buffer(const Packet& packet, bool was_kept) {
  const Buffering& buffering = *ports_[reverse(packet.came_by)].buffering;
  Queue& lane = queue(packet.came_by, packet.came_in);
  if (flow_control_ == FlowControl::credits) {
    // Credits go back a few packets at a time, but never so late that the sender is left with none.
    const std::int64_t batch =
        std::min(most_credits_at_once, (buffering.credits - parameters_.largest_packet()) / 8);
    lane.unreturned += bytes_of(packet);
    if (lane.unreturned >= batch)
      signal(packet.came_by, EventKind::credits, packet.came_in, std::exchange(lane.unreturned, 0));
    return;
  }
  if (was_kept) lane.held -= bytes_of(packet);
  const std::int64_t xon = xoff_of(ports_[packet.came_by], buffering) - buffering.xon_below;
  if (lane.paused_at == 0 || (lane.held > 0 && lane.held >= xon)) return;
  lane.paused_at = 0;
  signal(packet.came_by, EventKind::resume, packet.came_in, 0);
}

void Fabric::signal(PortId port, EventKind kind, QueueIndex index, std::int64_t amount) {
  wheel_.push({wheel_.now() + ports_[port].latency, static_cast<std::uint32_t>(port), kind, index,
               static_cast<std::uint16_t>(amount)});
}

void Fabric::spend_credits(PortId id, const Packet& packet) {
  Queue& lane = queue(id, packet.queue);
  lane.spent += bytes_of(packet);
  if (lane.spent + parameters_.largest_packet() > ports_[reverse(id)].buffering->credits)
    set_blocked(id, packet.queue, true);
}

void Fabric::return_credits(const Event& event) {
  const auto id = static_cast<PortId>(event.id);
  Queue& lane = queue(id, event.queue);
  lane.spent -= event.amount;
  if ((ports_[id].blocked & bit(event.queue)) != 0 &&
      lane.spent + parameters_.largest_packet() <= ports_[reverse(id)].buffering->credits)
    set_blocked(id, event.queue, false);
}

void Fabric::set_blocked(PortId id, QueueIndex index, bool blocked) {
  Port& port = ports_[id];
  const std::uint64_t bits =
      bit(index) | (index % queues_per_class == 0 ? bit(index + injection) : 0);
  if (blocked) {
    ++counts_.pauses;
    if (port.blocked == 0) port.blocked_since = std::max(wheel_.now(), port.free_at);
    port.blocked |= bits;
    return;
  }
  if (wheel_.now() > port.free_at) queue(id, index).freed = wheel_.now();
  port.blocked &= ~bits;
  if (port.blocked == 0) port.paused += std::max(Duration(0), wheel_.now() - port.blocked_since);
  wake(id);
}

Duration Fabric::paused(PortId port) const {
  const Port& own = ports_[port];
  return own.paused +
         (own.blocked == 0 ? Duration(0) : std::max(Duration(0), wheel_.now() - own.blocked_since));
}

/// On InfiniBand, a port that has been short of credits is a victim of congestion, and marks
/// nothing.
void Fabric::mark(Port& port, const Queue& queue, Packet& packet) {
  const Buffering& own = *port.buffering;
  if (queue.bytes <= own.ecn_min) return;
  double chance = own.ecn_probability;
  if (parameters_.transport.congestion_control == CongestionAlgorithm::ib) {
    if (queue.freed > packet.queued) return;
  } else if (queue.bytes > own.ecn_max) {
    chance = 1;
  } else {
    chance *= static_cast<double>(queue.bytes - own.ecn_min) /
              static_cast<double>(own.ecn_max - own.ecn_min);
  }
  if (random_.unit() >= chance) return;
  ++port.marked;
  if (!packet.is_marked) ++counts_.marked;
  packet.is_marked = true;
}

/// HPCC's measure of a link is its sending rate plus its queue over one round trip, as parts of its
/// capacity, and smoothed over a round trip. A packet carries the highest of its path.
void Fabric::stamp(Port& port, Packet& packet) const {
  const Duration round_trip = parameters_.round_trip;
  const Duration since =
      std::min(round_trip, wheel_.now() - std::exchange(port.utilization_at, wheel_.now()));
  const double weight = since / round_trip;
  port.utilization = (1 - weight) * port.utilization +
                     weight * (port.time_for(port.backlog) / round_trip) +
                     port.time_for(packet.size + port.header) / round_trip;
  packet.utilization = std::max(packet.utilization, static_cast<float>(port.utilization));
}

/// A blocked lane waits for the lanes that hold its packets at the far end.
std::vector<PortId> Fabric::deadlock() const {
  using Lane = std::pair<PortId, int>;
  std::map<Lane, Lane> waits_for;
  for (PortId id = 0; id < std::ssize(ports_); ++id) {
    for (std::uint64_t bits = ports_[id].waiting & ports_[id].blocked; bits != 0;
         bits &= bits - 1) {
      const int index = std::countr_zero(bits);
      for (PacketId each = queues_[index][id].packets.first; each != none;
           each = packets_[each].next)
        waits_for[{packets_[each].came_by, packets_[each].came_in}] = {id, index};
    }
  }
  if (waits_for.empty()) return {};
  std::vector<Lane> walk{waits_for.rbegin()->second};
  for (auto next = waits_for.find(walk.back()); next != waits_for.end();
       next = waits_for.find(walk.back())) {
    const auto again = std::ranges::find(walk, next->second);
    if (again == walk.end()) {
      walk.push_back(next->second);
      continue;
    }
    std::vector<PortId> circle;
    std::ranges::transform(again, walk.end(), std::back_inserter(circle), &Lane::first);
    return circle;
  }
  return {};
}

}  // namespace fabricast::packet
