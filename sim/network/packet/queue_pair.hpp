#pragma once

#include <cstdint>

#include "sim/network/packet/congestion/control.hpp"
#include "sim/network/packet/entropy.hpp"
#include "sim/network/packet/packet.hpp"

namespace fabricast::packet {

/// The bytes of a message that go on one queue pair.
struct Piece {
  PieceId next = none;  ///< On its queue pair.
  std::uint32_t message = 0;
  QueuePairId queue_pair = none;  ///< It is `none` once the piece has arrived.
  /// The ways inside the two nodes, as `HostPaths` numbers them.
  std::uint32_t source = none;
  std::uint32_t target = none;
  bool has_left = false;
  std::int64_t begin = 0;  ///< In the queue pair's bytes.
  std::int64_t end = 0;
  std::int64_t missing = 0;         ///< The bytes that have yet to arrive.
  double picoseconds_per_byte = 0;  ///< What its sender's own limit allows.
};

/// Both ends of one connection. It sends one message at a time, and counts in bytes.
struct QueuePair {
  QueuePairId next = none;     ///< Among those that wait for one port.
  QueuePairId sibling = none;  ///< It takes a message that comes while this one is sending.
  HostId from = no_host;
  HostId to = no_host;
  std::uint64_t hash = 0;
  double efficiency = 1;
  std::uint8_t traffic_class = 0;
  bool is_scheduled = false;  ///< Whether it waits for a port or for its time.
  bool has_fetched = false;   ///< Whether its next packet is on its way from memory.
  bool is_closed = false;     ///< Whether a failure has moved its messages to other ports.

  // The sender.
  Chain pieces;
  PieceId sending = none;
  std::int64_t end = 0;
  std::int64_t offset = 0;    ///< Where its next new packet begins.
  std::int64_t furthest = 0;  ///< Where that was before it last went back.
  std::int64_t acked = 0;
  std::int64_t lost = 0;  ///< The bytes in `resend`.
  Chain resend;
  std::uint32_t epoch = 0;  ///< How often it has gone back.
  Time paced;               ///< When its congestion control allows the next packet.
  Time posted;              ///< When its message's own limit does.
  Time fetched;
  ControlPointer control;
  Entropy entropy;

  // The receiver.
  std::int64_t received = 0;
  std::int64_t unacknowledged = 0;
  std::int64_t asked_through = 0;  ///< The end of the last packet that has asked for an ACK.
  std::int64_t nacked_epoch = -1;
  Time next_notification;
  int landing = 0;  ///< Its packets that wait in the NIC, which later ones must not overtake.
  Time landed;      ///< When the last of those will have gone on.
  Chain holes;      ///< Lost packets that neither end knows of yet.

  // RCCC.
  std::int64_t unasked = 0;
  std::int64_t credit = 0;
  std::int64_t granted = 0;  ///< What is on its way to the sender.
  bool awaits_grant = false;

  // What its packets have met.
  std::uint32_t congested_ports = 0;
  PortId waited_at = no_port;
  Duration held_up;

  [[nodiscard]] std::int64_t in_flight() const { return offset - acked - lost; }
  /// All that is in flight has arrived without an ACK. One more packet may then ask for one.
  [[nodiscard]] bool expects_no_reply() const { return in_flight() <= unacknowledged; }
  [[nodiscard]] std::int64_t ungranted() const { return end - offset + lost - credit - granted; }
};

}  // namespace fabricast::packet
