// How a switch chooses among the ports that its forwarding table offers.
#include "sim/network/packet/fabric.hpp"

namespace fabricast::packet {

PortId Fabric::route(DeviceId at, Packet& packet) {
  if (packet.is_on_detour) {
    const std::optional<Goal> goal = forwarding_.waypoint(packet);
    const PortId port =
        goal && !goal->holds(at) ? forwarding_.towards(at, *goal, packet.entropy) : no_port;
    if (port != no_port && ports_[port].target_host == no_host) return port;
    packet.is_on_detour = false;
  }
  std::span<const PortId> ports;
  if (!packet.has_left_plan) ports = forwarding_.minimal(at, packet.to);
  if (ports.empty()) {
    packet.has_left_plan = true;
    ports = forwarding_.surviving(at, packet.to);
  }
  if (ports.empty()) return no_port;
  const PortId port = ports.size() == 1 ? ports.front() : choose(at, packet, ports);
  return parameters_.routing == Routing::adaptive ? consider_detour(at, packet, port) : port;
}

/// The hash is the one that the flow model takes, so that both find the same collisions.
PortId Fabric::choose(DeviceId at, Packet& packet, std::span<const PortId> ports) {
  const bool is_data = packet.kind == Kind::data;
  const bool stripes = parameters_.reorders && is_data && at == machine_.hosts()[packet.from];
  const bool is_static = parameters_.routing == Routing::fixed && !stripes;
  if (is_static || (is_data && packet.queue % queues_per_class >= adaptive_lanes_))
    return forwarding_.fixed(at, packet.to, ports);
  if (is_data && (stripes || parameters_.routing == Routing::adaptive))
    return least_loaded(ports, random_.next());
  return hashed(ports, packet, at);
}

Duration Fabric::load(PortId port) const {
  const Port& own = ports_[port];
  const Duration busy = std::max(Duration(0), own.free_at - wheel_.now());
  if ((own.waiting | own.blocked) == 0) return busy;
  return busy + own.time_for(own.backlog + (own.blocked != 0 ? parameters_.largest_packet() : 0));
}

PortId Fabric::least_loaded(std::span<const PortId> ports, std::uint64_t hash) const {
  std::size_t place = hash % ports.size();
  PortId best = ports[place];
  Duration least = load(best);
  for (std::size_t seen = 1; seen < ports.size() && least > Duration(0); ++seen) {
    if (++place == ports.size()) place = 0;
    if (const Duration own = load(ports[place]); own < least) {
      least = own;
      best = ports[place];
    }
  }
  return best;
}

/// The first switch may send a packet on a detour, as UGAL does. A detour has about twice the hops,
/// so its queue has to be less than half as long.
PortId Fabric::consider_detour(DeviceId at, Packet& packet, PortId minimal) {
  constexpr int packets_of_bias = 4;
  if (packet.kind != Kind::data || at < machine_.first_network_switch() ||
      ports_[packet.came_by].source != machine_.hosts()[packet.from])
    return minimal;
  const Duration excess =
      load(minimal) - ports_[minimal].time_for(packets_of_bias * parameters_.largest_packet());
  if (excess <= Duration(0) || ports_[minimal].target_host != no_host) return minimal;
  packet.entropy = random_.next();
  const std::optional<Goal> goal = forwarding_.waypoint(packet);
  const PortId other =
      goal && !goal->holds(at) ? forwarding_.towards(at, *goal, packet.entropy) : no_port;
  if (other == no_port || ports_[other].target_host != no_host || load(other) * 2 >= excess)
    return minimal;
  packet.is_on_detour = true;
  return other;
}

}  // namespace fabricast::packet
