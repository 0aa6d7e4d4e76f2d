// Ultra Ethernet's receiver-credit congestion control. A sender spends one and a half round trips
// of bytes unasked. From the first reply on it sends only what the receiver grants, and the
// receiver grants to each of its senders in turn, at just under its own line rate.
#include <algorithm>

#include "sim/network/packet/nics.hpp"

namespace fabricast::packet {

void Nics::speculate(QueuePair& pair) {
  if (!grants_ || pair.in_flight() > 0 || pair.credit > 0) return;
  pair.unasked =
      static_cast<std::int64_t>(1.5 * parameters_.in_flight(hosts_[pair.from].line_rate));
}

void Nics::ask_for_grants(QueuePairId id) {
  QueuePair& pair = pairs_[id];
  if (!grants_ || pair.awaits_grant || pair.ungranted() <= 0) return;
  pair.awaits_grant = true;
  Host& host = hosts_[pair.to];
  if (host.askers.empty())
    wheel_.push({std::max(wheel_.now(), host.next_grant), static_cast<std::uint32_t>(pair.to),
                 EventKind::grant});
  host.askers.push(id);
}

void Nics::grant(HostId receiver) {
  const RcccModel& model = parameters_.transport.rccc;
  Host& host = hosts_[receiver];
  const QueuePairId id = host.askers.pop();
  QueuePair& pair = pairs_[id];
  const std::int64_t bytes = pair.is_closed ? 0 : std::min(model.grant.count(), pair.ungranted());
  if (bytes > 0) {
    pair.granted += bytes;
    const double weight = 1.0 * parameters_.largest_packet() / parameters_.max_payload;
    // A receiver that is still busy with earlier packets grants no faster than it takes them.
    const Duration gap = Bytes(bytes) * weight / (host.line_rate * model.rate);
    host.next_grant =
        std::max(wheel_.now(), host.busy_until + (Duration(0) - parameters_.round_trip)) + gap;
    fabric_.reply(packets_.put({.to = pair.from,
                                .entropy = pair.hash,
                                .kind = Kind::grant,
                                .from = pair.to,
                                .queue_pair = id,
                                .payload = static_cast<std::int32_t>(bytes)}));
  }
  pair.awaits_grant = bytes > 0 && pair.ungranted() > 0;
  if (pair.awaits_grant) host.askers.push(id);
  if (!host.askers.empty())
    wheel_.push({std::max(wheel_.now(), host.next_grant), static_cast<std::uint32_t>(receiver),
                 EventKind::grant});
}

}  // namespace fabricast::packet
