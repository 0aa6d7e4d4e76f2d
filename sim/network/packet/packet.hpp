#pragma once

#include <cstdint>

#include "base/containers/pool.hpp"
#include "topologies/graph/machine.hpp"

/// The network as packets. Its clock runs behind the engine's by the time that it has skipped.
namespace fabricast::packet {

using PacketId = std::uint32_t;
using QueuePairId = std::uint32_t;
using PieceId = std::uint32_t;
/// The port that sends into a direction of the network. The first direction's is number 0.
using PortId = std::int32_t;
/// The traffic class times `queues_per_class`, and then the virtual lane.
using QueueIndex = std::uint8_t;

inline constexpr std::uint32_t none = UINT32_MAX;
inline constexpr PortId no_port = -1;
inline constexpr int queues_per_class = 8;
/// The last queue of a class is no lane of its own. It holds a NIC's next packet, for lane 0.
inline constexpr int injection = queues_per_class - 1;

enum class Kind : std::uint8_t {
  data,
  trimmed,  ///< The header of a packet of data. It and those below overtake all data.
  ack,
  nack,
  grant,
};

/// A reply is the packet that it answers, turned round, so it keeps what it does not set anew.
struct Packet {
  PacketId next = none;  ///< In its queue or list.
  HostId to = no_host;
  PortId came_by = no_port;   ///< The port whose buffer at the far end it takes up.
  std::int32_t size = 0;      ///< Its bytes besides the header.
  std::uint64_t entropy = 0;  ///< What switches hash to choose among equal paths.
  Time queued;                ///< When it entered its present queue.
  Kind kind = Kind::data;
  QueueIndex queue = 0;
  QueueIndex came_in = 0;  ///< Its queue at `came_by`.
  bool is_marked : 1 = false;
  bool wants_ack : 1 = false;
  bool is_corrupt : 1 = false;
  bool is_routed : 1 = false;  ///< Whether it has waited for its tail, and `out` is set.
  bool is_on_detour : 1 = false;
  bool has_left_plan : 1 = false;  ///< Whether failures have forced it off the minimal paths.
  float utilization = 0;           ///< That of the fullest link so far, for HPCC.
  PortId out = no_port;
  HostId from = no_host;

  QueuePairId queue_pair = 0;
  PieceId piece = 0;
  std::int32_t payload = 0;
  std::uint32_t epoch = 0;  ///< How often its queue pair had gone back when it was sent.
  std::int64_t offset = 0;  ///< In its queue pair's bytes. An ACK has those received so far.
  Time sent;

  /// These tell of the ports at which it has waited long, though they were free to send. Each sets
  /// the bit `bit_of` itself.
  std::uint32_t congested_ports = 0;
  PortId waited_at = no_port;
  Duration held_up;  ///< Its wait at ports that were paused or out of credits.
};

constexpr std::uint32_t bit_of(PortId port) {
  constexpr std::uint32_t golden_ratio = 0x9E3779B1;
  return 1U << (static_cast<std::uint32_t>(port) * golden_ratio >> 27U);
}

using Packets = Pool<Packet>;

/// A queue of items that are linked by their `next`.
struct Chain {
  std::uint32_t first = none;
  std::uint32_t last = none;

  [[nodiscard]] bool empty() const { return first == none; }

  template <class Items>
  void push(Items& items, std::uint32_t id) {
    items[id].next = none;
    (empty() ? first : items[last].next) = id;
    last = id;
  }
  template <class Items>
  std::uint32_t pop(Items& items) {
    const std::uint32_t id = first;
    first = items[id].next;
    return id;
  }
};

}  // namespace fabricast::packet
