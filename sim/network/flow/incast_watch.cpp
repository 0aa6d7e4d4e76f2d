#include "sim/network/flow/incast_watch.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/network/port_rate.hpp"

namespace fabricast {
namespace {

// These two decide only whether there is a note, and change no time.

/// Four senders to one receiver count as an incast, and three do not.
constexpr double min_fan_in = 3.5;
/// A port gets about this much of a switch's buffer before it pauses its neighbours or drops.
constexpr double min_backlog_bytes = 1e6;

/// Names the last link to a NIC or an endpoint, or the device itself if it has several.
std::string last_hop_name(const Machine& machine, DeviceId port) {
  std::vector<DirectionId> cables;
  for (const DirectionId direction : machine.leaving(port)) {
    if (machine.in_network(direction)) cables.push_back(reverse(direction));
  }
  return cables.size() == 1 ? machine.direction_name(cables[0]) : machine.name(port);
}

}  // namespace

double IncastWatch::SharedLink::add(std::int32_t more, Time now) {
  constexpr double tick = in_seconds(Duration(1));
  message_seconds += (now - updated).as_double() * tick * messages;
  updated = now;
  messages += more;
  return message_seconds;
}

void IncastWatch::start(Transfers::Ticket ticket, const PreparedMessage& message, Time now) {
  if (!message.path.network) return;
  const Connection& connection = message.path.network->connection;
  const HostId from = machine_.devices()[connection.from_port].host;
  const HostId to = machine_.devices()[connection.to_port].host;
  if (from == no_host || to == no_host) return;
  if (ports_.empty()) {
    for (const DeviceId port : machine_.hosts())
      ports_.push_back({.rate = network_rate(machine_, port)});
  }
  if (ticket >= messages_.size()) {
    make_room(messages_, ticket + 1 - messages_.size());
    messages_.resize(ticket + 1);
  }
  const Duration alone = message.alone.serialising + message.alone.held_back;
  messages_[ticket] = {from,
                       to,
                       static_cast<float>(message.bytes()),
                       static_cast<float>(in_seconds(alone)),
                       now,
                       ports_[from].out.add(1, now),
                       ports_[to].in.add(1, now)};
}

void IncastWatch::end(Transfers::Ticket ticket, Time now) {
  if (ticket >= messages_.size() || messages_[ticket].from == no_host) return;
  const Message message = messages_[ticket];
  messages_[ticket].from = no_host;
  Port& sender = ports_[message.from];
  Port& receiver = ports_[message.to];
  const double sending = sender.out.add(-1, now) - message.out_start;
  const double receiving = receiver.in.add(-1, now) - message.in_start;
  if (receiving <= min_fan_in * sending) return;

  // These are the bytes that each end had room for while the message was on its way.
  const double bytes = message.bytes;
  const double taken = in_seconds(now - message.start);
  const double offered =
      taken * std::min(sender.rate.count() * taken / sending, bytes / message.seconds_alone);
  const double drained = std::max(bytes, taken * receiver.rate.count() * taken / receiving);
  // A sender's own limits may hold it below its link's rate, so twice the drain is enough.
  if (offered < 2 * drained) return;

  Incast& incast = receiver.latest;
  if (message.start >= incast.instant) incast = {now};
  incast.backlog_bytes += bytes * (1 - drained / offered);
  if (incast.backlog_bytes <= heaviest_.backlog_bytes) return;
  heaviest_ = incast;
  heaviest_at_ = message.to;
}

std::optional<std::string> IncastWatch::note() const {
  if (heaviest_.backlog_bytes < min_backlog_bytes) return std::nullopt;
  return fmt::format(
      "{} at {}: unless their senders slow down, the messages that meet there queue about {:.0f} "
      "MB in "
      "the switches. Flows have no buffers, so packets would differ: a lossless fabric's pauses or "
      "credits hold up bystanders too, and a lossy fabric drops. To see how much, add "
      "--set simulation.fidelity=packet.",
      incast_note_opening, last_hop_name(machine_, machine_.hosts()[heaviest_at_]),
      heaviest_.backlog_bytes / 1e6);
}

}  // namespace fabricast
