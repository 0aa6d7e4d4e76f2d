#include "sim/comm/nccl/p2p.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "sim/comm/nccl/schedule.hpp"

namespace fabricast {
namespace {

// These figures are NCCL 2.30's, from src/init.cc, src/enqueue.cc and src/graph/paths.cc.

/// One slot of a channel's buffer, where NVLink joins all ranks and where it does not.
constexpr Bytes nvlink_slot = kibibytes(512);
constexpr Bytes other_slot = kibibytes(128);
constexpr Bytes smallest_send_part = kibibytes(64);
/// What NCCL expects one channel to send over the network.
constexpr Bandwidth net_channel_rate(14e9);
/// A thread block serves so many peers at once.
constexpr int peers_per_block = 8;

}  // namespace

P2pChannels::P2pChannels(const GraphRates& rates)
    : ranks(rates.ranks),
      total(static_cast<int>(std::bit_ceil(static_cast<unsigned>(rates.channels)))),
      spans_nodes(rates.nodes > 1) {}

P2p::P2p(Hardware& hardware, const NcclModel& model, P2pChannels channels)
    : hardware_(hardware), model_(model), transport_(hardware, model), channels_(channels) {
  channels_.total = std::min(channels.total, std::max(model.min_channels, model.max_channels));
  if (model.direct_stores) channels_.total = model.max_channels;
}

/// The kernel for sends has no rings to set up, so it starts as quickly as LL's does.
Duration P2p::kernel_start(DeviceId gpu) const {
  const DeviceModel& device = hardware_.machine().model(gpu);
  if (device.kind != DeviceKind::gpu) return {};
  return device.gpu.kernel_latency + device.gpu.block_latency * model_.ll.setup_waits;
}

/// NCCL allocates no LL buffers for a peer across the network.
Protocol P2p::protocol_of(const P2pSend& send) const {
  if (is_remote(send) || model_.direct_stores) return Protocol::simple;
  if (send.protocol != Protocol::automatic) return send.protocol;
  return send.size <= model_.send_ll_limit ? Protocol::ll : Protocol::simple;
}

Callback P2p::hold_channels(DeviceId gpu, const P2pSend& send, Callback then) {
  const Machine& machine = hardware_.machine();
  if (machine.model(gpu).kind != DeviceKind::gpu) return then;
  const auto channels = static_cast<int>(std::ceil(channels_of(send)));
  const auto add = [&device = hardware_.gpu(gpu), &needed = channels_needed_[gpu],
                    max = model_.max_channels](int more) {
    const int held = std::min(needed, max);
    needed += more;
    device.hold_multiprocessors(std::min(needed, max) - held);
  };
  add(channels);
  return [add, channels, then = std::move(then)] {
    add(-channels);
    then();
  };
}

void P2p::send(const P2pSend& send, Callback sent, Callback arrived) {
  const auto [path, traffic, by_proxy] = begin(send);
  hardware_.network().send(path, send.size, traffic, std::move(sent), std::move(arrived));
}

void P2p::send(const P2pSend& send, Bytes left, TransferListener& listener,
               TransferListener::Token token) {
  const auto [path, traffic, by_proxy] = begin(send);
  hardware_.network().prepare(prepared_, path, left, traffic);
  hardware_.network().send(prepared_, listener, token);
}

bool P2p::has_closed_form(std::span<const DeviceId> gpus) const {
  return std::ranges::none_of(gpus, [this](DeviceId gpu) {
    const DeviceId port = hardware_.routes().port_of(gpu);
    return port != no_device && hardware_.machine().model(port).nic.pooled;
  });
}

P2p::Transfer P2p::begin(const P2pSend& send) {
  Transfer found = transfer(send);
  if (!found.by_proxy) return found;
  Duration wait = wait_for_proxy(next_send_[send.from]);
  // `peer_cost` covers a send and a receive, so in an exchange the receiver pays with its own
  // sends.
  if (send.group_size == 1) wait = std::max(wait, wait_for_proxy(next_receive_[send.to]));
  found.traffic.overhead += wait;
  return found;
}

P2p::Transfer P2p::transfer(const P2pSend& send) {
  const ProtocolModel& protocol = model_.of(protocol_of(send));
  const GpuModel& gpu = hardware_.machine().model(send.from).gpu;
  const bool from_kernel = hardware_.machine().model(send.from).kind == DeviceKind::gpu;
  const double channels = from_kernel ? channels_of(send) : 1;
  NcclConnection connection =
      transport_.connect({send.from, send.to}, std::max(1, static_cast<int>(channels)));
  Traffic traffic{.overhead = connection.overhead(protocol)};
  if (from_kernel) {
    const Bandwidth copying =
        gpu.block_bandwidth * (protocol.block_efficiency * model_.send_efficiency);
    const Bytes slot = slot_of(send);
    traffic.max_rate =
        rate_in_chunks(copying, slot, gpu.block_latency * protocol.chunk_waits) * channels;
    traffic.payload_share = protocol.payload_share;
    if (send.group_size > 1) traffic.payload_share *= model_.exchange_efficiency;
    if (!model_.direct_stores) traffic.overhead += std::min(send.size / channels, slot) / copying;
  }
  const bool by_proxy = from_kernel && connection.path.crosses_network;
  return {std::move(connection.path), traffic, by_proxy};
}

bool P2p::is_remote(const P2pSend& send) const {
  return hardware_.machine().node_of(send.from) != hardware_.machine().node_of(send.to);
}

Bytes P2p::slot_of(const P2pSend& send) const {
  if (!channels_.spans_nodes && !is_remote(send))
    return hardware_.routes().over_nvlink(send.from, send.to) ? nvlink_slot : other_slot;
  // Grace Blackwell has twice the slot.
  const Machine& machine = hardware_.machine();
  const DeviceId host = hardware_.routes().host_of(send.from);
  const bool is_doubled = machine.model(send.from).gpu.compute_capability >= 10 &&
                          host != no_device && machine.model(host).cpu.vendor == CpuVendor::arm;
  return other_slot * (is_doubled ? 2 : 1);
}

/// Across nodes, every peer gets what would fill a NIC, or less so that all peers fit at once.
int P2p::channels_per_peer(const P2pSend& send) const {
  Routes& routes = hardware_.routes();
  if (!channels_.spans_nodes && !is_remote(send))
    return routes.over_nvlink(send.from, send.to) ? channels_.total : std::min(2, channels_.total);
  const Machine& machine = hardware_.machine();
  const DeviceId port = routes.port_of(send.from);
  if (port == no_device) return channels_.total;
  Bandwidth nic;
  for (const DirectionId cable : machine.leaving(port)) {
    if (machine.in_network(cable)) nic += machine.capacity(cable);
  }
  const double to_fill = std::clamp<double>(std::ceil(nic / net_channel_rate), 1, channels_.total);
  const auto to_fit =
      std::max<std::int64_t>(1, channels_.total / ceil_div(channels_.ranks, peers_per_block));
  return static_cast<int>(std::min(std::bit_ceil(static_cast<unsigned>(to_fill)),
                                   std::bit_floor(static_cast<unsigned>(to_fit))));
}

/// A send starts with its peer's share of the channels, and gets more only if it is large. NCCL
/// doubles them in jumps, and the number here rises evenly from one jump to the next.
double P2p::channels_of(const P2pSend& send) const {
  const double even_part = static_cast<double>(channels_.total) / send.group_size;
  if (model_.direct_stores) return even_part;
  const double per_peer = channels_per_peer(send);
  const double share = std::min<double>(
      per_peer,
      std::bit_floor(static_cast<unsigned>(std::max(1, channels_.total / channels_.ranks))));
  const Bytes largest_part =
      channels_.spans_nodes || is_remote(send) ? slot_of(send) : model_.send_channel_bytes;
  const double channels = std::max(std::clamp(send.size / smallest_send_part, 1.0, share),
                                   std::min(send.size / largest_part, per_peer));
  return std::min(channels, even_part);
}

/// One thread serves a GPU's network peers in turn.
Duration P2p::wait_for_proxy(Time& free) {
  const Time now = hardware_.engine().now();
  const Time start = std::max(now, free);
  free = start + model_.peer_cost;
  return start - now;
}

}  // namespace fabricast
