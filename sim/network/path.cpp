#include "sim/network/path.hpp"

#include <utility>

namespace fabricast {
namespace {

bool is_pcie(const Machine& machine, DirectionId direction) {
  return machine.link_model(direction).family == LinkFamily::pcie;
}

/// The packets into which a root complex cuts traffic between two PCIe devices, or zero. NCCL says
/// that Intel's are cache lines (src/graph/topo.h), and that is assumed of the others.
Bytes peer_packet(const Machine& machine, const Route& route) {
  if (!crosses_root_complex(machine, route)) return {};
  Bytes packet = kibibytes(4);
  for (const Hop& hop : route) {
    const DeviceModel& device = machine.model(machine.source(hop.direction));
    if (device.kind == DeviceKind::cpu) packet = std::min(packet, device.pcie.peer_payload);
  }
  return packet;
}

}  // namespace

Use Leg::use(Bytes size) const {
  // An empty message runs as a flow of one byte that weighs its headers.
  const Bytes wire = framing.wire_bytes(size) - (requests_only ? size : Bytes(0));
  return {resource, subflow,
          fraction * (wire / std::max(size, Bytes(1))) * cable_share / efficiency,
          requests_only ? 0 : fraction};
}

Use Leg::steady_use() const {
  const double weight = framing.weight() - (requests_only ? 1 : 0);
  return {resource, subflow, fraction * weight * cable_share / efficiency,
          requests_only ? 0 : fraction};
}

bool crosses_root_complex(const Machine& machine, const Route& route) {
  const auto leaves_cpu = [&](DirectionId direction) {
    return machine.model(machine.source(direction)).kind == DeviceKind::cpu;
  };
  const auto leaves_pcie_device = [&](DirectionId direction) {
    return machine.link_model(direction).family == LinkFamily::pcie && !leaves_cpu(direction);
  };
  return std::ranges::any_of(route, leaves_cpu, &Hop::direction) &&
         leaves_pcie_device(route.front().direction) &&
         leaves_pcie_device(reverse(route.back().direction));
}

DeviceId iommu_on(const Machine& machine, const Route& route, bool reads) {
  for (std::size_t i = 0; i < route.size(); ++i) {
    const DirectionId inward =
        reads ? reverse(route[route.size() - 1 - i].direction) : route[i].direction;
    const DeviceId device = machine.target(inward);
    if (const DeviceModel& model = machine.model(device); model.kind == DeviceKind::cpu)
      return model.pcie.iommu.enabled && is_pcie(machine, inward) ? device : no_device;
  }
  return no_device;
}

Duration read_round_trip(const Machine& machine, const Route& route) {
  const DeviceId memory = machine.source(route.front().direction);
  const DeviceId reader = machine.target(route.back().direction);
  const Path path = PathBuilder(machine, memory).follow(route).end_at(reader, std::nullopt);
  return path.wire_latency * 2 + machine.model(memory).memory.latency;
}

PathBuilder::PathBuilder(const Machine& machine, DeviceId from) : machine_(machine) {
  path_.sender = from;
  path_.legs.reserve(12);
  add_memory(from);
}

PathBuilder& PathBuilder::follow(const Route& route, Bytes largest_packet, double efficiency) {
  for (const Hop& hop : route) add_hop(hop, largest_packet, efficiency);
  return *this;
}

PathBuilder& PathBuilder::cross(const Route& route, const Connection& connection) {
  cables_.connection = connection;
  follow(route);
  if (!path_.crosses_network) return *this;
  cables_.connection.from_port = path_.sender;
  cables_.connection.to_port = path_.receiver;
  path_.network = cables_;
  return *this;
}

PathBuilder& PathBuilder::follow_dma(const Route& route, const Dma& dma) {
  if (route.empty()) return *this;
  const DirectionId slot = dma.reads ? reverse(route.back().direction) : route.front().direction;
  const DeviceModel& device = machine_.model(machine_.source(slot));
  const PcieModel& engine = device.pcie;
  Bytes packet = dma.largest_packet;
  const auto cut = [&](Bytes limit) {
    if (limit > Bytes(0)) packet = packet == Bytes(0) ? limit : std::min(packet, limit);
  };
  cut(peer_packet(machine_, route));
  const DeviceModel& source = machine_.model(machine_.source(route.front().direction));
  if (dma.reads && device.kind == DeviceKind::nic && source.kind == DeviceKind::gpu) {
    // Over PCIe, a GPU answers one cache line at a time.
    if (is_pcie(machine_, route.front().direction)) cut(source.gpu.store_size);
    path_.device_latency += source.gpu.peer_read_latency;
    path_.max_rate = std::min(path_.max_rate, source.gpu.peer_read_bandwidth);
  }
  const bool over_pcie = is_pcie(machine_, slot);
  const bool asks =
      dma.by_loads || (over_pcie && dma.reads && (dma.bare || engine.describes_reads()));
  const Bytes request =
      dma.by_loads && dma.largest_packet > Bytes(0) ? dma.largest_packet : engine.request_size();
  if (over_pcie && engine.max_payload) cut(*engine.max_payload);
  if (asks) cut(request);
  follow(route, packet, dma.efficiency);
  if (asks) add_requests(route, request, dma.by_loads);
  add_waits(route, dma, request);
  return *this;
}

/// Makes completions of the packets on the route that was just followed, and asks for them.
void PathBuilder::add_requests(const Route& route, Bytes request, bool by_loads) {
  constexpr Bytes address_word(4);  // A PCIe request has this word, and a completion has not.
  const std::size_t first = path_.legs.size() - route.size();
  for (std::size_t i = 0; i < route.size(); ++i) {
    const Hop& hop = route[i];
    const Bytes header = path_.legs[first + i].framing.header;
    if (is_pcie(machine_, hop.direction)) {
      path_.legs[first + i].framing.header = std::max(Bytes(0), header - address_word);
    } else if (!by_loads) {
      continue;
    }
    path_.legs.push_back({.resource = reverse(hop.direction),
                          .subflow = hop.subflow,
                          .fraction = hop.fraction,
                          .framing = {request, header},
                          .requests_only = true,
                          .adds_latency = by_loads,
                          .cable_share = hop.cable_share});
    if (by_loads) path_.wire_latency += machine_.link_model(hop.direction).latency * hop.fraction;
  }
}

/// A miss holds a page walker, and a read holds a tag until its answer is back.
void PathBuilder::add_waits(const Route& route, const Dma& dma, Bytes request) {
  Duration walk;  // The mean for one transfer.
  if (const DeviceId root = iommu_on(machine_, route, dma.reads); root != no_device) {
    const IommuModel& iommu = machine_.model(root).pcie.iommu;
    walk = iommu.miss_latency * (iommu.miss_rate(dma.window) * dma.new_pages);
    path_.device_latency += walk;
    add_slots(root, iommu.walkers, iommu.page, walk);
  }
  if (!dma.reads) return;
  const DeviceId reader = machine_.target(route.back().direction);
  const std::optional<int>& tags = machine_.model(reader).pcie.tags;
  if (tags && is_pcie(machine_, route.back().direction))
    add_slots(reader, *tags, request, read_round_trip(machine_, route) + walk);
}

/// Each `unit` of a transfer, or what is left of one, holds one of the slots for that long.
void PathBuilder::add_slots(DeviceId owner, int slots, Bytes unit, Duration held) {
  if (held <= Duration(0) || unit == Bytes(0)) return;
  path_.legs.push_back({.resource = slots_of(machine_, owner),
                        .framing = {unit, slot_weight},
                        .requests_only = true,
                        .efficiency = slot_time / held});
  // A solver without weights sees only this.
  path_.max_rate = std::min(path_.max_rate, unit / held * slots);
}

PathBuilder& PathBuilder::stage_in(DeviceId device) {
  add_memory(device);  // Written,
  add_memory(device);  // and read again.
  path_.device_latency += machine_.model(device).memory.latency;
  return *this;
}

Path PathBuilder::end_at(DeviceId to, std::optional<Bytes> buffer) {
  const DeviceModel& target = machine_.model(to);
  // The last hop counted the target's forwarding latency, but here the bytes stop.
  const bool travelled = std::any_of(path_.legs.begin(), path_.legs.end(), [&](const Leg& leg) {
    return is_link(machine_, leg.resource);
  });
  if (travelled && target.kind != DeviceKind::nic) path_.wire_latency -= target.latency;
  if (buffer && path_.crosses_network && path_.receiver != to) add_translation(target, *buffer);
  add_memory(to);
  if (over_pcie_) path_.wire_latency += std::max(Duration(0), io_latency_ - io_passed_);
  path_.device_latency += target.memory.latency;
  if (pool_ != no_device) add_pool_reads(target);
  if (path_.receiver == no_device) path_.receiver = to;
  return std::move(path_);
}

void PathBuilder::add_hop(const Hop& hop, Bytes largest_packet, double efficiency) {
  const Duration latency_before = path_.wire_latency;
  const LinkModel& link = machine_.link_model(hop.direction);
  const DeviceId from = machine_.source(hop.direction);
  const DeviceId to = machine_.target(hop.direction);
  const DeviceModel& next = machine_.model(to);

  if (path_.crosses_network && machine_.model(from).kind == DeviceKind::cxl_memory) {
    stage_in(from);
    pool_ = from;
    until_pool_ = path_.latency();
  }
  Framing framing = link.framing;
  if (largest_packet > Bytes(0))
    framing.max_payload = std::min(framing.max_payload, largest_packet);
  path_.legs.emplace_back() = {.resource = hop.direction,
                               .subflow = hop.subflow,
                               .fraction = hop.fraction,
                               .framing = framing,
                               .efficiency = efficiency,
                               .cable_share = hop.cable_share};
  path_.wire_latency += link.latency * hop.fraction;
  over_pcie_ = over_pcie_ || link.family == LinkFamily::pcie;
  if ((last_family_ == LinkFamily::pcie && link.family == LinkFamily::socket) ||
      (last_family_ == LinkFamily::socket && link.family == LinkFamily::pcie))
    io_passed_ += std::min(machine_.model(from).latency, machine_.model(from).cpu.io_latency);
  last_family_ = link.family;
  (next.kind == DeviceKind::nic ? path_.device_latency : path_.wire_latency) +=
      next.latency * hop.fraction;

  const bool came_by_network = in_network_;
  in_network_ = machine_.node_of(from) == no_node || machine_.node_of(from) != machine_.node_of(to);
  if (const DeviceModel& router = machine_.model(from);
      came_by_network && in_network_ && router.kind == DeviceKind::nic) {
    // The last hop counted the whole NIC, but bytes in transit pass only its router.
    path_.device_latency -= router.latency * hop.fraction;
    path_.wire_latency += router.nic.transit_latency * hop.fraction;
  }
  if (in_network_) {
    note_cable(hop, latency_before);
  } else if (next.kind == DeviceKind::nic || machine_.model(from).kind == DeviceKind::nic) {
    const Bandwidth goodput = machine_.capacity(hop.direction) / link.framing.weight();
    path_.store_and_forward =
        Bandwidth(1 / (1 / path_.store_and_forward.count() + 1 / goodput.count()));
  }
}

void PathBuilder::note_cable(const Hop& hop, Duration latency_before) {
  const DeviceId from = machine_.source(hop.direction);
  cables_.end = static_cast<std::int32_t>(path_.legs.size());
  if (!std::exchange(path_.crosses_network, true)) {
    path_.sender = from;
    cables_.first = cables_.end - 1;
    before_cables_ = latency_before;
  }
  cables_.latency = path_.wire_latency - before_cables_;
  path_.receiver = machine_.target(hop.direction);
  path_.packet = machine_.link_model(hop.direction).framing.max_payload;
  if (machine_.model(from).kind == DeviceKind::nic)
    path_.legs.back().efficiency *= cables_.connection.efficiency;
}

/// The reader sees a flag that follows the bytes, and only then loads them.
void PathBuilder::add_pool_reads(const DeviceModel& reader) {
  const Duration one_way = path_.latency() - until_pool_ - reader.memory.latency;
  const Duration round_trip = one_way * 2 + machine_.model(pool_).memory.latency;
  path_.device_latency += round_trip;
  // By Little's law, a core has as many bytes in flight as when it copies its own memory.
  if (reader.kind == DeviceKind::cpu && reader.memory.latency > Duration(0)) {
    const double share = std::min(1.0, reader.memory.latency / round_trip);
    path_.max_rate = std::min(path_.max_rate, reader.cpu.copy_bandwidth * share);
  }
}

void PathBuilder::add_translation(const DeviceModel& target, Bytes buffer) {
  const TranslationModel& translation = machine_.model(path_.receiver).nic.translation;
  const Duration each = translation.packet_time(
      buffer, target.kind == DeviceKind::gpu ? translation.gpu_page : translation.host_page);
  if (translation.firmware_time == Duration(0) || each == Duration(0)) return;
  // A short packet takes as long as a full one.
  path_.legs.push_back({.resource = memory_of(machine_, path_.receiver),
                        .framing = {translation.packet, translation.packet},
                        .requests_only = true,
                        .efficiency = translation.firmware_time / each});
}

void PathBuilder::add_memory(DeviceId device) {
  io_latency_ += machine_.model(device).cpu.io_latency;
  if (machine_.model(device).memory.bandwidth == unlimited_bandwidth) return;
  path_.legs.emplace_back().resource = memory_of(machine_, device);
}

}  // namespace fabricast
