#include "sim/comm/nccl/transport.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/random.hpp"
#include "topologies/routing/cable_groups.hpp"

namespace fabricast {
namespace {

/// What a connection's bytes cycle through: NCCL_BUFFSIZE, at its default.
constexpr Bytes connection_buffer = mebibytes(4);

[[noreturn]] void refuse_cut(const Machine& machine, DirectionId direction) {
  throw SimulationError("no route left for the reduction in switches, whose tree is fixed: " +
                        machine.direction_name(direction) + " is down");
}

}  // namespace

Duration NcclConnection::overhead(const ProtocolModel& protocol) const {
  if (!from_kernel) return {};
  // LL's data carries its own flags. A chunk without them also has to be announced by the receiver,
  // completed at both ends and flushed, which are four more calls of the proxy threads.
  const Duration calls = protocol.payload_share < 1 ? Duration(0) : proxy_cost * 4;
  const Duration handover = path.crosses_network ? protocol.network_step + calls
                                                 : path.latency() * (2 * protocol.round_trips);
  return handover + block_latency * protocol.step_waits;
}

Transport::Transport(Hardware& hardware, const NcclModel& model)
    : hardware_(hardware),
      machine_(hardware.machine()),
      routes_(hardware.routes()),
      model_(model) {}

NcclConnection Transport::connect(const Edge& edge, int channels) {
  NcclConnection connection;
  if (edge.cable != no_direction) {
    connection = at_network_switch(edge);
  } else if (kind(edge.from) == DeviceKind::nvswitch || kind(edge.to) == DeviceKind::nvswitch) {
    connection = at_nvswitches(edge);
  } else if (kind(edge.from) == DeviceKind::endpoint && kind(edge.to) == DeviceKind::endpoint) {
    connection.path = hardware_.path(edge.from, edge.to, edge.channel);
  } else if (routes_.cabled_directly(edge.from, edge.to)) {
    // The kernel stores into its peer, as over NVLink, with no NIC and no proxy thread.
    connection.path = hardware_.path(edge.from, edge.to, edge.channel);
    connection.path.crosses_network = false;
  } else if (machine_.node_of(edge.from) == machine_.node_of(edge.to)) {
    connection = in_node(edge.from, edge.to);
  } else {
    connection = across_nodes(edge, channels);
  }
  if (hardware_.network().expects_changes())
    connection.path.find_again = [this, edge, channels] { return connect(edge, channels).path; };
  connection.path.set_traffic_class(model_.traffic_class);
  connection.from_kernel = kind(edge.from) == DeviceKind::gpu;
  connection.block_latency = machine_.model(edge.from).gpu.block_latency;
  const NicModel& sender = machine_.model(connection.path.sender).nic;
  connection.proxy_cost =
      std::max(model_.message_cost + sender.plugin_cost, period(sender.message_rate));
  // A protocol's step over the network includes the time for which the NICs hold a packet.
  connection.path.packet = {};
  return connection;
}

/// NCCL goes by the tree, and does not see that ACS sends its bytes up to a socket and back.
int Transport::cpus_on(const Route& route) const {
  int cpus = 0;
  for (std::size_t i = 0; i < route.size(); ++i) {
    const bool returns =
        i + 1 < route.size() && route[i + 1].direction == reverse(route[i].direction);
    if (!returns && kind(machine_.target(route[i].direction)) == DeviceKind::cpu) ++cpus;
  }
  return cpus;
}

Bytes Transport::store_size(DeviceId device) const {
  return kind(device) == DeviceKind::gpu ? machine_.model(device).gpu.store_size : Bytes(0);
}

bool Transport::is_direct(DeviceId gpu, DeviceId port) {
  if (gpu == port) return true;
  if (model_.gpudirect_distance == DirectDistance::never || routes_.distance(gpu, port) < 0)
    return false;
  const Route& route = inside(gpu, port);
  // A CPU that is coherent with the GPU, as in Grace Hopper, is no obstacle.
  const bool coherent = machine_.link_model(route.front().direction).family != LinkFamily::pcie;
  const int allowed = coherent || model_.gpudirect_distance == DirectDistance::socket ? 1 : 0;
  return model_.gpudirect_distance == DirectDistance::any || cpus_on(route) <= allowed;
}

/// NCCL trusts PCIe switches, and a CPU that is coherent with the GPU. Behind such a CPU, a NIC
/// that needs a plugin makes no promise.
bool Transport::keeps_stores_whole(DeviceId gpu, DeviceId port) {
  if (gpu == port || !is_direct(gpu, port)) return gpu == port;
  const Route& route = inside(gpu, port);
  const bool coherent = machine_.link_model(route.front().direction).family != LinkFamily::pcie;
  return cpus_on(route) <=
         (coherent && machine_.model(port).nic.plugin_cost == Duration(0) ? 1 : 0);
}

bool Transport::reaches(DeviceId from, DeviceId to) {
  return routes_.distance(from, to) >= 0 || nvlink_relay(from, to) != no_device;
}

/// A GPU with NVLinks to both. Each pair starts its search elsewhere, which spreads the load.
DeviceId Transport::nvlink_relay(DeviceId from, DeviceId to) {
  const auto directions = machine_.leaving(from);
  DeviceId best = no_device;
  Bandwidth widest;
  for (std::size_t i = 0; i < directions.size(); ++i) {
    const DirectionId first = directions[(i + to) % directions.size()];
    const DeviceId relay = machine_.target(first);
    if (kind(relay) != DeviceKind::gpu || !routes_.over_nvlink(from, relay) ||
        !routes_.over_nvlink(relay, to))
      continue;
    if (const Bandwidth width =
            std::min(machine_.capacity(first), machine_.capacity(inside(relay, to)[0].direction));
        width > widest) {
      widest = width;
      best = relay;
    }
  }
  return best;
}

/// The GPU that addresses the NIC and that `gpu` reaches over NVLink, best the NIC's own.
DeviceId Transport::gpu_beside(DeviceId port, DeviceId gpu) {
  DeviceId found = no_device;
  for (const DeviceId other : machine_.devices_of(machine_.node_of(port), DeviceKind::gpu)) {
    if (other == gpu || !routes_.over_nvlink(gpu, other) || !is_direct(other, port)) continue;
    if (routes_.port_of(other) == port) return other;
    if (found == no_device) found = other;
  }
  return found;
}

NcclConnection Transport::in_node(DeviceId from, DeviceId to) {
  PathBuilder builder(machine_, from);
  const Bytes packet = store_size(from);
  if (from == to || routes_.over_nvlink(from, to))
    return {builder.follow(inside(from, to), packet).end_at(to)};
  if (const DeviceId relay = nvlink_relay(from, to); relay != no_device) {
    builder.follow(inside(from, relay), packet).stage_in(relay);
    return {builder.follow(inside(relay, to), packet).end_at(to)};
  }
  if (const Route& direct = inside(from, to); cpus_on(direct) == 0) {
    builder.follow_dma(direct, {false, connection_buffer, packet});
    return {builder.end_at(to)};
  }
  const DeviceId host = routes_.host_of(to);
  builder.follow_dma(inside(from, host), {false, connection_buffer, packet}).stage_in(host);
  builder.follow_dma(
      inside(host, to),
      {.reads = true, .window = connection_buffer, .largest_packet = packet, .by_loads = true});
  return {builder.end_at(to)};
}

MemoryRegion Transport::region(DeviceId gpu, DeviceId port, bool sends) {
  MemoryRegion found{gpu, connection_buffer, no_device, model_.root_complex_efficiency};
  if (is_direct(gpu, port)) return found;
  if (sends && model_.pxn) found.staging = gpu_beside(port, gpu);
  if (found.staging == no_device) found.staging = routes_.host_of(port);
  return found;
}

Path Transport::to_port(DeviceId gpu, DeviceId port) {
  PathBuilder builder(machine_, gpu);
  hardware_.nic(port).add_transmit(builder, region(gpu, port, true));
  return builder.end_at(port);
}

Path Transport::from_port(DeviceId port, DeviceId gpu) {
  PathBuilder builder(machine_, port);
  hardware_.nic(port).add_receive(builder, region(gpu, port, false));
  return builder.end_at(gpu);
}

/// With PXN a sender that may choose takes the NIC on the receiver's rail.
DeviceId Transport::sending_port(const Edge& edge, DeviceId to_port) {
  if (edge.from_port != no_device) return edge.from_port;
  const Node& here = machine_.nodes()[machine_.node_of(edge.from)];
  const Node& there = machine_.nodes()[machine_.node_of(edge.to)];
  if (model_.pxn && here.group == there.group && to_port != no_device) {
    const DeviceId twin = edge.to - there.first_device + here.first_device;
    const DeviceId on_rail = to_port - there.first_device + here.first_device;
    if (twin != edge.from && routes_.over_nvlink(edge.from, twin) && is_direct(twin, on_rail))
      return on_rail;
  }
  return routes_.port_of(edge.from);
}

std::uint64_t Transport::queue_pair(const Edge& edge) {
  const auto is_port = [this](DeviceId device) {
    return machine_.devices()[device].host != no_host;
  };
  if (is_port(edge.from) && is_port(edge.to)) return edge.channel;
  return spec::mix(edge.channel, spec::mix(edge.from, edge.to));
}

NcclConnection Transport::across_nodes(const Edge& edge, int channels) {
  const DeviceId to_port = edge.to_port != no_device ? edge.to_port : routes_.port_of(edge.to);
  const DeviceId from_port = sending_port(edge, to_port);
  // Without a port there is no route, and asking for one names the pair in its error.
  if (from_port == no_device || to_port == no_device) return {hardware_.path(edge.from, edge.to)};
  const MemoryRegion from = region(edge.from, from_port, true);
  const MemoryRegion to = region(edge.to, to_port, false);
  const Connection connection{from_port, to_port, queue_pair(edge), model_.network_efficiency,
                              channels * model_.queue_pairs};
  return {hardware_.nic(from_port).path(from, connection, to)};
}

NcclConnection Transport::at_nvswitches(const Edge& edge) {
  const bool outward = kind(edge.to) == DeviceKind::nvswitch;
  const DeviceId gpu = outward ? edge.from : edge.to;
  const DeviceModel& nvswitch = machine_.model(outward ? edge.to : edge.from);
  Route stripes;
  double total = 0;
  DirectionId last = no_direction;
  for (const DirectionId direction : machine_.leaving(gpu)) {
    if (kind(machine_.target(direction)) != DeviceKind::nvswitch) continue;
    last = direction;
    if (!routes_.is_link_up(link_of(direction))) continue;
    const double width = machine_.capacity(direction).count();
    stripes.push_back({outward ? direction : reverse(direction),
                       static_cast<std::int32_t>(stripes.size()), width});
    total += width;
  }
  if (stripes.empty()) refuse_cut(machine_, last);
  for (Hop& hop : stripes) hop.fraction /= total;
  Path path = PathBuilder(machine_, edge.from).follow(stripes, store_size(gpu)).end_at(edge.to);
  for (Leg& leg : path.legs) {
    if (is_link(machine_, leg.resource)) leg.efficiency = nvswitch.switching.reduction_efficiency;
  }
  if (outward) path.device_latency += nvswitch.latency + nvswitch.switching.reduction_latency;
  return {std::move(path)};
}

NcclConnection Transport::at_network_switch(const Edge& edge) {
  if (!routes_.is_link_up(link_of(edge.cable))) refuse_cut(machine_, edge.cable);
  PathBuilder builder(machine_, edge.from);
  if (edge.from_port != no_device)
    hardware_.nic(edge.from_port).add_transmit(builder, region(edge.from, edge.from_port, true));
  // Adaptive routing steers other traffic around the tree, which evens out the cable's group.
  const Hop hop = routes_.cable_groups()->hop(edge.cable);
  builder.follow({hop});
  if (edge.to_port != no_device)
    hardware_.nic(edge.to_port).add_receive(builder, region(edge.to, edge.to_port, false));
  Path path = builder.end_at(edge.to);
  const DeviceModel& reducer = machine_.model(edge.to_port == no_device ? edge.to : edge.from);
  for (Leg& leg : path.legs) {
    if (leg.resource == hop.direction) leg.efficiency = reducer.switching.reduction_efficiency;
  }
  if (edge.to_port == no_device)
    path.device_latency += reducer.latency + reducer.switching.reduction_latency;
  return {std::move(path)};
}

}  // namespace fabricast
