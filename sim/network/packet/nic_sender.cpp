#include <algorithm>

#include "sim/network/packet/nics.hpp"

namespace fabricast::packet {
namespace {

/// How long a queue pair waits before it looks again at a way that has failed.
constexpr Duration retry_period = microseconds(20);

}  // namespace

Nics::Nics(const Parameters& parameters, std::uint64_t seed, TimingWheel& wheel, Packets& packets,
           Fabric& fabric, HostPaths& host_paths, PacketCounts& counts, Listener& listener)
    : parameters_(parameters),
      seed_(seed),
      wheel_(wheel),
      packets_(packets),
      fabric_(fabric),
      host_paths_(host_paths),
      counts_(counts),
      listener_(listener),
      goes_back_(parameters.recovery == Recovery::go_back_n),
      grants_(parameters.transport.congestion_control == CongestionAlgorithm::rccc),
      hosts_(fabric.machine().hosts().size()) {
  Duration fullest_queue = parameters.round_trip;
  for (PortId id = 0; id < std::ssize(fabric.ports()); ++id) {
    const Port& port = fabric.ports()[id];
    const HostId number = fabric.machine().devices()[port.source].host;
    if (number == no_host) {
      const std::int64_t most = std::min(port.buffering->queue_limit, port.buffering->shared / 2);
      fullest_queue = std::max(fullest_queue, port.time_for(most));
      continue;
    }
    Host& host = hosts_[number];
    host.only_port = host.line_rate == Bandwidth(0) ? id : no_port;
    host.line_rate += Bandwidth(1e12 / port.picoseconds_per_byte);
  }
  timeout_ = parameters.transport.timeout.value_or(microseconds(15) + fullest_queue * 6);
  fabric.attach(*this);
}

QueuePairId Nics::idle_pair(const Connection& connection, int stream) {
  const Machine& machine = fabric_.machine();
  const std::uint64_t hash =
      spec::mix(spec::mix(spec::mix(seed_, connection.from_port), connection.to_port),
                connection.queue_pair + stream);
  QueuePairId& first =
      pairs_by_hash_.try_emplace(spec::mix(hash, connection.traffic_class), none).first->second;
  for (QueuePairId id = first; id != none; id = pairs_[id].sibling) {
    if (pairs_[id].furthest == pairs_[id].end && !pairs_[id].is_closed) return id;
  }
  const HostId from = machine.devices()[connection.from_port].host;
  return first = pairs_.put(
             {.sibling = first,
              .from = from,
              .to = machine.devices()[connection.to_port].host,
              .hash = hash,
              .efficiency = connection.efficiency,
              .traffic_class = connection.traffic_class,
              .control = make_control(parameters_, hosts_[from].line_rate, wheel_.now())});
}

void Nics::send(const Connection& connection, int stream, Piece piece, std::int64_t bytes,
                Time start) {
  const QueuePairId id = idle_pair(connection, stream);
  QueuePair& pair = pairs_[id];
  piece.queue_pair = id;
  piece.begin = pair.end;
  piece.end = pair.end += bytes;
  piece.missing = bytes;
  const PieceId added = pieces_.put(piece);
  pair.pieces.push(pieces_, added);
  if (pair.sending == none) pair.sending = added;
  pair.posted = start;
  speculate(pair);
  if (pair.unasked <= 0) ask_for_grants(id);
  schedule(id);
}

std::int64_t Nics::withdraw(PieceId id) {
  Piece& piece = pieces_[id];
  pairs_[std::exchange(piece.queue_pair, none)].is_closed = true;
  pieces_.release(id);
  return piece.missing;
}

void Nics::shorten(PieceId id, std::int64_t bytes) {
  Piece& piece = pieces_[id];
  piece.end -= bytes;
  piece.missing -= bytes;
  pairs_[piece.queue_pair].end -= bytes;
}

void Nics::follow_routes() {
  std::vector<QueuePairId> waiting;
  for (std::vector<Chain>& chains : ready_) {
    for (Chain& chain : chains) {
      while (!chain.empty()) waiting.push_back(chain.pop(pairs_));
    }
  }
  for (const QueuePairId id : waiting) {
    pairs_[id].is_scheduled = false;
    schedule(id);
  }
}

void Nics::handle(const Event& event) {
  if (event.kind == EventKind::landing) return land(event.id, true);
  if (event.kind == EventKind::timeout) return time_out(event);
  if (event.kind == EventKind::grant) return grant(static_cast<HostId>(event.id));
  if (event.kind == EventKind::repeat) {
    if (pairs_[packets_[event.id].queue_pair].is_closed) return packets_.release(event.id);
    return fabric_.reply(event.id);
  }
  pairs_[event.id].is_scheduled = false;
  schedule(event.id);
}

Chain& Nics::ready(PortId port, int traffic_class) {
  std::vector<Chain>& chains = ready_[traffic_class];
  if (chains.empty()) chains.resize(fabric_.ports().size());
  return chains[port];
}

/// It is zero if the queue pair has nothing to send.
std::int64_t Nics::next_payload(const QueuePair& pair) const {
  if (pair.is_closed) return 0;
  if (!pair.resend.empty()) return packets_[pair.resend.first].payload;
  if (pair.sending == none) return 0;
  return std::min<std::int64_t>(parameters_.max_payload, pieces_[pair.sending].end - pair.offset);
}

bool Nics::may_send(const QueuePair& pair, std::int64_t payload) const {
  if (payload == 0 || (grants_ && pair.credit <= 0 && pair.unasked <= 0)) return false;
  return !pair.control || pair.expects_no_reply() ||
         static_cast<double>(pair.in_flight() + payload) <= pair.control->window();
}

PortId Nics::port_for(QueuePair& pair) {
  if (hosts_[pair.from].only_port != no_port) return hosts_[pair.from].only_port;
  Packet probe{.to = pair.to, .entropy = pair.hash, .from = pair.from};
  return fabric_.route(fabric_.machine().hosts()[pair.from], probe);
}

/// Lets a queue pair that has a packet to send wait for its time, and then for its port.
void Nics::schedule(QueuePairId id) {
  QueuePair& pair = pairs_[id];
  const std::int64_t payload = next_payload(pair);
  if (pair.is_scheduled || !may_send(pair, payload)) return;
  pair.is_scheduled = true;
  const PortId port = port_for(pair);
  const HostPaths::Id source =
      pieces_[pair.resend.empty() ? pair.sending : packets_[pair.resend.first].piece].source;
  if (port == no_port || host_paths_.has_failed(source))
    return wheel_.push({wheel_.now() + retry_period, id, EventKind::pace});
  const Port& own = fabric_.ports()[port];
  if (source != none && !std::exchange(pair.has_fetched, true))
    pair.fetched = host_paths_.take(source, payload);
  // A packet may wait its turn in the port while the one before it is sent.
  const Time time = std::max({pair.paced, pair.posted, pair.fetched});
  if (time >
      fabric_.next_departure(port) + (own.waiting != 0 ? own.time_for(payload) : Duration(0)))
    return wheel_.push({time, id, EventKind::pace});
  ready(port, pair.traffic_class).push(pairs_, id);
  feed(port, pair.traffic_class);
}

void Nics::feed(PortId port, int traffic_class) {
  if (ready_[traffic_class].empty()) return;
  Chain& waiting = ready_[traffic_class][port];
  while (!waiting.empty() && fabric_.can_inject(port, traffic_class)) {
    const QueuePairId id = waiting.pop(pairs_);
    QueuePair& pair = pairs_[id];
    pair.is_scheduled = false;
    if (!may_send(pair, next_payload(pair))) continue;
    fabric_.inject(port, next_packet(id, fabric_.next_departure(port)));
    schedule(id);
  }
}

PacketId Nics::next_packet(QueuePairId id, Time departure) {
  QueuePair& pair = pairs_[id];
  const bool is_new = pair.resend.empty();
  const PacketId packet_id = is_new ? packets_.acquire() : pair.resend.pop(packets_);
  Packet& packet = packets_[packet_id];
  const auto payload = static_cast<std::int32_t>(is_new ? next_payload(pair) : packet.payload);
  const PieceId piece = is_new ? pair.sending : packet.piece;
  packet = {.to = pair.to,
            .size = payload + parameters_.telemetry,
            .entropy = pair.entropy.next(parameters_, pair.hash, departure),
            .queue = static_cast<QueueIndex>(pair.traffic_class * queues_per_class),
            .from = pair.from,
            .queue_pair = id,
            .piece = piece,
            .payload = payload,
            .epoch = pair.epoch,
            .offset = is_new ? pair.offset : packet.offset};
  ++counts_.sent;
  if (packet.offset < pair.furthest) ++counts_.retransmitted;
  (is_new ? pair.offset : pair.lost) += is_new ? payload : -payload;
  pair.furthest = std::max(pair.furthest, pair.offset);
  const bool is_last = pair.offset == pieces_[piece].end;
  if (is_new && is_last) pair.sending = pieces_[piece].next;
  if (grants_) (pair.unasked > 0 ? pair.unasked : pair.credit) -= payload;
  packet.wants_ack = !is_new || is_last || !may_send(pair, parameters_.max_payload);
  pair.has_fetched = false;

  // A packet that has waited for its port does not delay the next one.
  const auto space_out = [departure](Time& next, Duration gap) {
    next = std::max(next + gap, departure + gap / 2);
  };
  space_out(pair.posted, Duration::nearest(pieces_[piece].picoseconds_per_byte * payload));
  if (pair.control) {
    pair.control->on_send(departure, payload);
    space_out(pair.paced, pair.control->gap(departure, Bytes(packet.size + parameters_.header)));
  }
  return packet_id;
}

double Nics::departs(Packet& packet, Time end) {
  packet.sent = wheel_.now();
  const QueuePair& pair = pairs_[packet.queue_pair];
  Piece& piece = pieces_[packet.piece];
  // A packet that is sent again may belong to a piece that has arrived since.
  if (piece.queue_pair == packet.queue_pair && packet.offset + packet.payload == piece.end &&
      !std::exchange(piece.has_left, true))
    listener_.piece_left(piece.message, end, pair.waited_at);
  return pair.efficiency;
}

void Nics::acknowledged(PacketId id) {
  const Packet& ack = packets_[id];
  QueuePair& pair = pairs_[ack.queue_pair];
  const Feedback feedback{wheel_.now(),
                          wheel_.now() - ack.sent,
                          static_cast<double>(std::max<std::int64_t>(0, ack.offset - pair.acked)),
                          static_cast<double>(pair.in_flight()),
                          ack.is_marked,
                          ack.utilization};
  pair.acked = std::max(pair.acked, ack.offset);
  if (!ack.is_marked) pair.entropy.note_good(parameters_, ack.entropy);
  if (pair.control) pair.control->on_ack(feedback);
  packets_.release(id);
}

/// The sender has learnt that this packet will not arrive.
void Nics::report_loss(PacketId id, bool by_timeout) {
  const Packet& packet = packets_[id];
  QueuePair& pair = pairs_[packet.queue_pair];
  if (goes_back_ && packet.epoch != pair.epoch) return packets_.release(id);
  const Feedback feedback{wheel_.now(), wheel_.now() - packet.sent, 1.0 * packet.payload,
                          static_cast<double>(pair.in_flight())};
  if (by_timeout) pair.entropy.note_timeout(wheel_.now());
  if (pair.control && by_timeout) pair.control->on_timeout(feedback);
  if (pair.control && !by_timeout) pair.control->on_nack(feedback);
  if (goes_back_) {
    ++pair.epoch;
    pair.acked = pair.received;
    pair.unacknowledged = 0;
    go_to(pair, pair.received);
    return packets_.release(id);
  }
  pair.lost += packet.payload;
  pair.resend.push(packets_, id);
}

void Nics::go_to(QueuePair& pair, std::int64_t offset) {
  pair.offset = offset;
  pair.sending = pair.pieces.first;
  while (pair.sending != none && pieces_[pair.sending].end <= offset)
    pair.sending = pieces_[pair.sending].next;
}

/// A real sender keeps a timer for all that is unacknowledged. Here only a packet that is really
/// lost sets one, so no timeout is ever in vain. A reply that is lost is repeated after as long.
void Nics::lose(PacketId id) {
  Packet& packet = packets_[id];
  if (packet.kind != Kind::data && packet.kind != Kind::trimmed)
    return wheel_.push({wheel_.now() + timeout_, id, EventKind::repeat});
  QueuePair& pair = pairs_[packet.queue_pair];
  // Going back repairs all the losses of an epoch, so its first loss sets the only timer.
  const bool has_timer = !pair.holes.empty() && packets_[pair.holes.last].epoch == pair.epoch;
  if (goes_back_ && (packet.epoch != pair.epoch || has_timer)) return packets_.release(id);
  pair.holes.push(packets_, id);
  wheel_.push(
      {std::max(wheel_.now(), packet.sent + timeout_), packet.queue_pair, EventKind::timeout});
}

void Nics::time_out(const Event& event) {
  QueuePair& pair = pairs_[event.id];
  while (!pair.holes.empty() && packets_[pair.holes.first].sent + timeout_ <= wheel_.now()) {
    const PacketId id = pair.holes.pop(packets_);
    pair.is_closed ? packets_.release(id) : report_loss(id, true);
  }
  pair.unasked = 0;
  ask_for_grants(event.id);
  schedule(event.id);
}

}  // namespace fabricast::packet
