#include "sim/network/packet/fabric.hpp"

#include <algorithm>
#include <bit>

namespace fabricast::packet {
namespace {

/// The fewest cables from a host to each device.
std::vector<int> heights_above_hosts(const Machine& machine) {
  std::vector<int> heights(machine.devices().size(), -1);
  std::vector<DeviceId> reached(machine.hosts().begin(), machine.hosts().end());
  for (const DeviceId host : reached) heights[host] = 0;
  for (std::size_t next = 0; next < reached.size(); ++next) {
    const DeviceId at = reached[next];
    for (const DirectionId direction : machine.leaving(at)) {
      const DeviceId target = machine.target(direction);
      if (!machine.in_network(direction) || heights[target] >= 0) continue;
      heights[target] = heights[at] + 1;
      reached.push_back(target);
    }
  }
  return heights;
}

template <class Item>
[[gnu::always_inline]] inline void fetch(const Item& item) {
  __builtin_prefetch(&item);
  __builtin_prefetch(reinterpret_cast<const char*>(&item + 1) - 1);
}

}  // namespace

Fabric::Fabric(const System& system, const Parameters& parameters, std::uint64_t seed,
               TimingWheel& wheel, Packets& packets, PacketCounts& counts)
    : machine_(system.machine),
      parameters_(parameters),
      flow_control_(parameters.transport.flow_control),
      wheel_(wheel),
      packets_(packets),
      counts_(counts),
      forwarding_(system),
      random_(spec::mix(seed, machine_.links().size())),
      adaptive_lanes_(queues_per_class),
      device_bytes_(machine_.devices().size()) {
  // A static route through a grid may change its lane twice in each dimension.
  if (const int lanes = parameters.transport.virtual_lanes;
      lanes > 1 && parameters.transport.is_lossless() && !system.dims.empty())
    adaptive_lanes_ = lanes - 2 * static_cast<int>(system.dims.size());
  const std::vector<int> heights = heights_above_hosts(machine_);
  for (DirectionId direction = forwarding_.direction_of(0);
       direction < forward(static_cast<LinkId>(machine_.links().size())); ++direction)
    add_port(direction, heights);
}

void Fabric::add_port(DirectionId direction, const std::vector<int>& heights) {
  const LinkModel& model = machine_.link_model(direction);
  const Link& link = machine_.links()[link_of(direction)];
  const DeviceId source = machine_.source(direction);
  const DeviceId target = machine_.target(direction);
  const DeviceModel& far = machine_.model(target);
  const Buffering& buffering =
      bufferings_
          .try_emplace({&machine_.model(source), link.link_class, link.count}, parameters_,
                       machine_.model(source), machine_.capacity(direction), model.latency)
          .first->second;
  ports_.push_back(
      {.picoseconds_per_byte = 1e12 / machine_.capacity(direction).count(),
       .latency = model.latency,
       .transit = far.kind == DeviceKind::nic ? far.nic.transit_latency : far.latency,
       .target = target,
       .target_host = machine_.devices()[target].host,
       .header = static_cast<std::int32_t>(model.framing.header.count()),
       .goes_up = std::pair(heights[target], target) > std::pair(heights[source], source),
       .target_cuts_through = far.switching.cuts_through(),
       .loss_rate = static_cast<float>(model.loss_rate),
       .buffering = &buffering,
       .source = source});
}

void Fabric::handle(const Event& event) {
  const auto port = static_cast<PortId>(event.id);
  if (event.kind == EventKind::arrival) return arrive(event.id);
  if (event.kind == EventKind::credits) return return_credits(event);
  if (event.kind != EventKind::port_free)
    return set_blocked(port, event.queue, event.kind == EventKind::pause);
  ports_[port].is_woken = false;
  serve(port);
}

PacketId Fabric::likely_next(std::uint32_t port) const {
  const Chain& control = ports_[port].control;
  return control.empty() && !queues_[0].empty() ? queues_[0][port].packets.first : control.first;
}

/// Each stage reads only what the one before it has fetched. The helpers must be inlined, since GCC
/// drops a call that does nothing but prefetch.
void Fabric::prefetch() {
  constexpr std::size_t stage = 3;
  const auto fetch_port = [&](PortId id) __attribute__((always_inline)) {
    fetch(ports_[id]);
    __builtin_prefetch(&ports_[id].control);
    if (!queues_[0].empty()) fetch(queues_[0][id]);
  };
  if (const Event* first = wheel_.peek(4 * stage)) {
    if (first->kind == EventKind::arrival) fetch(packets_[first->id]);
    if (first->kind == EventKind::port_free) fetch_port(static_cast<PortId>(first->id));
  }
  if (const Event* second = wheel_.peek(3 * stage);
      second != nullptr && second->kind == EventKind::arrival)
    __builtin_prefetch(&ports_[packets_[second->id].came_by]);
  if (const Event* third = wheel_.peek(2 * stage)) {
    if (third->kind == EventKind::arrival) {
      const Packet& packet = packets_[third->id];
      __builtin_prefetch(forwarding_.place_of(ports_[packet.came_by].target, packet.to));
    } else if (third->kind == EventKind::port_free) {
      if (const PacketId next = likely_next(third->id); next != none) fetch(packets_[next]);
    }
  }
  if (const Event* near = wheel_.peek(stage); near != nullptr && near->kind == EventKind::arrival) {
    Packet& packet = packets_[near->id];
    const Port& in = ports_[packet.came_by];
    if (in.target_host != no_host) return;
    const std::span<const PortId> ports = forwarding_.minimal(in.target, packet.to);
    if (!ports.empty()) fetch_port(hashed(ports, packet, in.target));
  }
}

/// The head of a packet has passed a switch's latency, or its tail has reached its destination.
void Fabric::arrive(PacketId id) {
  Packet& packet = packets_[id];
  const Port& in = ports_[packet.came_by];
  const bool is_data = packet.kind == Kind::data;
  const bool is_there = in.target_host == packet.to;
  if (!packet.is_routed && !is_there) packet.out = route(in.target, packet);
  if (packet.is_corrupt || in.is_dead ||
      (!is_there && (packet.out == no_port || ports_[packet.out].is_dead))) {
    if (is_data) release(packet, false);
    return lose(id);
  }
  if (is_there) return endpoints_->receive(id);
  const Port& out = ports_[packet.out];
  const bool has_waited = packet.is_routed;
  packet.is_routed = false;
  if (!has_waited && in.target_cuts_through && out.picoseconds_per_byte < in.picoseconds_per_byte) {
    // A faster port must not run out of bytes that are still coming in.
    packet.is_routed = true;
    const std::int64_t wire = packet.size + in.header;
    return wheel_.push({wheel_.now() + (in.time_for(wire) - out.time_for(wire)), id});
  }
  if (!is_data) return send_control(packet.out, id);
  // Every circle of cables has a turn from down to up, so no lane can wait for itself.
  if (out.goes_up && !in.goes_up &&
      packet.queue % queues_per_class + 1 < parameters_.transport.virtual_lanes)
    ++packet.queue;
  send_data(packet.out, id);
}

void Fabric::send_data(PortId out, PacketId id) {
  const Port& port = ports_[out];
  const Packet& packet = packets_[id];
  if (port.free_at <= wheel_.now() && !port.is_woken &&
      ((port.waiting | port.blocked) & bit(packet.queue)) == 0) {
    release(packet, false);
    return transmit(out, id);
  }
  if (admit(out, id)) enqueue(out, packets_[id].queue, id);
}

void Fabric::send_control(PortId out, PacketId id) {
  Port& port = ports_[out];
  if (port.is_dead) return lose(id);
  if (port.free_at <= wheel_.now() && !port.is_woken) return transmit(out, id);
  port.control.push(packets_, id);
  wake(out);
}

void Fabric::inject(PortId port, PacketId id) {
  packets_[id].came_by = no_port;
  const Port& own = ports_[port];
  if (own.free_at <= wheel_.now() && !own.is_woken && (own.blocked & bit(packets_[id].queue)) == 0)
    return transmit(port, id);
  enqueue(port, packets_[id].queue + injection, id);
}

void Fabric::reply(PacketId id) {
  Packet& packet = packets_[id];
  packet.size = 0;
  packet.is_corrupt = packet.is_routed = packet.is_on_detour = packet.has_left_plan = false;
  const PortId out = route(machine_.hosts()[packet.from], packet);
  if (out == no_port) return lose(id);
  send_control(out, id);
}

void Fabric::enqueue(PortId out, int index, PacketId id) {
  Port& port = ports_[out];
  Queue& own = queue(out, index);
  Packet& packet = packets_[id];
  packet.queued = wheel_.now();
  own.packets.push(packets_, id);
  own.bytes += bytes_of(packet);
  device_bytes_[port.source] += bytes_of(packet);
  port.backlog += bytes_of(packet);
  port.most_backlog = std::max(port.most_backlog, port.backlog);
  port.waiting |= bit(index);
  wake(out);
}

void Fabric::wake(PortId port) {
  Port& own = ports_[port];
  if (own.is_woken || (own.control.empty() && (own.waiting & ~own.blocked) == 0)) return;
  own.is_woken = true;
  wheel_.push({std::max(wheel_.now(), own.free_at), static_cast<std::uint32_t>(port),
               EventKind::port_free});
}

/// Control packets come first, and then the queues take turns.
void Fabric::serve(PortId id) {
  Port& port = ports_[id];
  const std::uint64_t ready = port.waiting & ~port.blocked;
  if (!port.control.empty()) {
    transmit(id, port.control.pop(packets_));
    return wake(id);
  }
  if (ready == 0) return;
  const int index = (port.turn + 1 + std::countr_zero(std::rotr(ready, port.turn + 1))) % 64;
  port.turn = static_cast<QueueIndex>(index);
  Queue& own = queues_[index][id];
  const PacketId packet_id = own.packets.pop(packets_);
  Packet& packet = packets_[packet_id];
  own.bytes -= bytes_of(packet);
  device_bytes_[port.source] -= bytes_of(packet);
  port.backlog -= bytes_of(packet);
  if (own.packets.empty()) port.waiting &= ~bit(index);
  const bool is_own = packet.came_by == no_port;
  note_wait(id, is_own ? queue(id, packet.queue) : own, packet);
  if (!is_own) {
    mark(port, own, packet);
    release(packet, true);
  }
  transmit(id, packet_id);
  if (is_own) endpoints_->feed(id, index / queues_per_class);
  wake(id);
}

/// Congestion begins at a port where packets wait though it is free to send.
void Fabric::note_wait(PortId id, const Queue& lane, Packet& packet) {
  constexpr int packets_of_a_short_wait = 4;
  Port& port = ports_[id];
  const Duration wait = wheel_.now() - packet.queued;
  if (lane.freed > packet.queued) {
    packet.held_up += wait;
    if (packet.waited_at == no_port) packet.waited_at = id;
  } else if (packet.came_by != no_port &&
             wait > port.time_for(packets_of_a_short_wait * parameters_.largest_packet())) {
    port.waits += in_seconds(wait);
    packet.congested_ports |= bit_of(id);
    packet.waited_at = id;
  }
}

void Fabric::transmit(PortId id, PacketId packet_id) {
  Port& port = ports_[id];
  Packet& packet = packets_[packet_id];
  const Time now = wheel_.now();
  const Duration time = port.time_for(packet.size + port.header);
  double efficiency = 1;
  if (packet.kind == Kind::data) {
    if (packet.came_by == no_port) {
      efficiency = endpoints_->departs(packet, now + time);
    } else if (parameters_.transport.congestion_control == CongestionAlgorithm::hpcc) {
      stamp(port, packet);
    }
    if (flow_control_ == FlowControl::credits) spend_credits(id, packet);
  }
  port.free_at = now + (efficiency == 1 ? time : time / efficiency);
  port.payload += packet.kind == Kind::data ? packet.payload : 0;
  port.wire += static_cast<double>(packet.size + port.header) * port.slowdown / efficiency;
  ++counts_.hops;
  if (port.loss_rate > 0 && random_.unit() < port.loss_rate) packet.is_corrupt = true;
  packet.came_by = id;
  packet.came_in = packet.queue;
  const bool is_last = port.target_host == packet.to;
  const Duration further =
      is_last ? time : port.transit + (port.target_cuts_through ? Duration(0) : time);
  wheel_.push({now + port.latency + further, packet_id});
}

void Fabric::lose(PacketId id) {
  if (packets_[id].kind == Kind::data) ++counts_.dropped;
  endpoints_->lose(id);
}

void Fabric::set_speed(PortId port, double speed) {
  Port& own = ports_[port];
  own.is_dead = speed == 0;
  own.slowdown = own.is_dead ? 1 : static_cast<float>(1 / speed);
  own.picoseconds_per_byte =
      1e12 / machine_.capacity(forwarding_.direction_of(port)).count() / (own.is_dead ? 1 : speed);
  if (!own.is_dead) {
    for (int each = 0; each < traffic_classes; ++each) endpoints_->feed(port, each);
    return;
  }
  while (!own.control.empty()) lose(own.control.pop(packets_));
  for (; own.waiting != 0; own.waiting &= own.waiting - 1) {
    Queue& lane = queue(port, std::countr_zero(own.waiting));
    for (lane.bytes = 0; !lane.packets.empty();) {
      const PacketId id = lane.packets.pop(packets_);
      if (packets_[id].came_by == no_port) endpoints_->departs(packets_[id], wheel_.now());
      if (packets_[id].came_by != no_port) release(packets_[id], true);
      ++own.lost;
      lose(id);
    }
  }
  device_bytes_[own.source] -= std::exchange(own.backlog, 0);
}

}  // namespace fabricast::packet
