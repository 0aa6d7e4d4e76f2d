#include <algorithm>

#include "sim/network/packet/nics.hpp"

namespace fabricast::packet {

void Nics::receive(PacketId id) {
  const Packet& packet = packets_[id];
  const QueuePairId pair_id = packet.queue_pair;
  QueuePair& pair = pairs_[pair_id];
  if (pair.is_closed) {
    if (packet.kind == Kind::data) fabric_.release(packet, false);
    return packets_.release(id);
  }
  if (packet.kind == Kind::data) return take(id);
  if (packet.kind == Kind::trimmed) {
    pair.waited_at = packet.came_by;
    answer(id, Kind::nack);
    return ask_for_grants(pair_id);
  }
  if (packet.kind == Kind::ack) {
    acknowledged(id);
  } else if (packet.kind == Kind::nack) {
    report_loss(id, false);
  } else {
    pair.granted -= packet.payload;
    pair.credit += packet.payload;
    packets_.release(id);
  }
  pair.unasked = 0;
  ask_for_grants(pair_id);
  schedule(pair_id);
}

/// A packet waits in the NIC until the way into memory has taken it.
void Nics::take(PacketId id) {
  Packet& packet = packets_[id];
  const Piece& piece = pieces_[packet.piece];
  const HostPaths::Id target = piece.queue_pair == packet.queue_pair ? piece.target : none;
  Host& host = hosts_[packet.to];
  const Time now = wheel_.now();
  if (host_paths_.has_failed(target)) {
    fabric_.release(packet, false);
    ++counts_.dropped;
    return lose(id);
  }
  QueuePair& pair = pairs_[packet.queue_pair];
  const bool must_wait = pair.landing > 0 || (target != none && host_paths_.free_at(target) > now);
  if (must_wait && !fabric_.keep(id, host.backlog)) return;
  // The way begins on a packet as soon as it is free, and the message's latency covers the rest.
  const Time start = target == none ? now : host_paths_.take(target, packet.payload);
  packet.queued = now;
  if (!must_wait) return land(id, false);
  ++pair.landing;
  pair.landed = std::max(pair.landed, start);
  host.backlog += packet.payload;
  host.busy_until = std::max(host.busy_until, start);
  wheel_.push({pair.landed, id, EventKind::landing});
}

void Nics::land(PacketId id, bool was_kept) {
  Packet& packet = packets_[id];
  const QueuePairId pair_id = packet.queue_pair;
  QueuePair& pair = pairs_[pair_id];
  const Duration wait = wheel_.now() - packet.queued;
  fabric_.release(packet, was_kept);
  if (was_kept) {
    --pair.landing;
    hosts_[packet.to].backlog -= packet.payload;
    Port& in = fabric_.ports()[packet.came_by];
    constexpr int packets_of_a_short_wait = 8;
    if (wait > in.time_for(packets_of_a_short_wait * parameters_.largest_packet())) {
      in.host_waits += in_seconds(wait);
      packet.congested_ports |= bit_of(packet.came_by);
    }
  }
  if (pair.is_closed) return packets_.release(id);
  pair.congested_ports |= packet.congested_ports;
  pair.held_up += packet.held_up;
  if (packet.waited_at != no_port) pair.waited_at = packet.waited_at;
  if (goes_back_ && !is_next_in_order(id)) return;

  pair.received += packet.payload;
  pair.unacknowledged += packet.payload;
  if (packet.wants_ack)
    pair.asked_through = std::max(pair.asked_through, packet.offset + packet.payload);
  if (goes_back_ && pair.received > pair.offset) go_to(pair, pair.received);
  pieces_[packet.piece].missing -= packet.payload;
  if (pieces_[packet.piece].missing == 0) complete(pair, packet.piece);
  const TransportModel& transport = parameters_.transport;
  if (packet.is_marked && transport.congestion_control == CongestionAlgorithm::dcqcn) {
    packet.is_marked = wheel_.now() >= pair.next_notification;
    if (packet.is_marked) pair.next_notification = wheel_.now() + transport.dcqcn.notification_gap;
  }
  const std::int64_t offset = packet.offset;
  const Time sent = packet.sent;
  if (packet.is_marked || offset == 0 || offset < pair.asked_through ||
      pair.unacknowledged >= transport.ack_every.count() ||
      transport.congestion_control == CongestionAlgorithm::hpcc) {
    pair.unacknowledged = 0;
    packet.offset = pair.received;
    answer(id, Kind::ack);
  } else {
    packets_.release(id);
    if (pair.expects_no_reply()) schedule(pair_id);
  }
  if (!pair.holes.empty() && !goes_back_ && !parameters_.reorders) report_holes(pair, sent);
  ask_for_grants(pair_id);
}

/// Go-back-N discards what comes out of order, and names each gap once.
bool Nics::is_next_in_order(PacketId id) {
  Packet& packet = packets_[id];
  QueuePair& pair = pairs_[packet.queue_pair];
  if (packet.offset == pair.received) return true;
  if (packet.offset < pair.received) {
    packet.offset = pair.received;
    answer(id, Kind::ack);
  } else if (pair.nacked_epoch < packet.epoch) {
    pair.nacked_epoch = packet.epoch;
    answer(id, Kind::nack);
  } else {
    packets_.release(id);
  }
  return false;
}

/// Where packets keep their order, one that arrives shows that those sent before it are lost.
void Nics::report_holes(QueuePair& pair, Time sent) {
  for (Chain holes = std::exchange(pair.holes, {}); !holes.empty();) {
    const PacketId id = holes.pop(packets_);
    if (packets_[id].sent < sent) {
      answer(id, Kind::nack);
    } else {
      pair.holes.push(packets_, id);
    }
  }
}

void Nics::complete(QueuePair& pair, PieceId id) {
  for (Chain pieces = std::exchange(pair.pieces, {}); !pieces.empty();) {
    if (const PieceId each = pieces.pop(pieces_); each != id) pair.pieces.push(pieces_, each);
  }
  Piece& piece = pieces_[id];
  piece.queue_pair = none;
  pieces_.release(id);
  listener_.piece_arrived(piece.message, std::exchange(pair.waited_at, no_port));
}

void Nics::answer(PacketId id, Kind kind) {
  Packet& packet = packets_[id];
  packet.kind = kind;
  std::swap(packet.from, packet.to);
  fabric_.reply(id);
}

}  // namespace fabricast::packet
