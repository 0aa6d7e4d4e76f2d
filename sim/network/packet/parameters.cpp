#include "sim/network/packet/parameters.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"

namespace fabricast::packet {
namespace {

/// A link that has no packets of its own gets these.
constexpr Bytes usual_payload = kibibytes(4);
constexpr Bytes largest_payload = kibibytes(16);
constexpr std::int64_t without_limit = std::int64_t{1} << 60;

Duration round_trip_between(const System& system, HostId from, HostId to, Bytes packet, Bytes ack) {
  const Machine& machine = system.machine;
  Duration total;
  for (DeviceId at = machine.hosts()[from]; at != machine.hosts()[to];) {
    const DirectionId next = system.router->fixed_choice(machine, at, to);
    if (next == no_direction) return {};
    const DeviceModel& device = machine.model(at);
    const bool is_first = at == machine.hosts()[from];
    if (!is_first)
      total += (device.kind == DeviceKind::nic ? device.nic.transit_latency : device.latency) * 2;
    if (is_first || !device.switching.cuts_through())
      total += (packet + ack) / machine.capacity(next);
    total += machine.link_model(next).latency * 2;
    at = machine.target(next);
  }
  return total;
}

}  // namespace

Parameters::Parameters(const System& system)
    : transport(system.transport), routing(system.routing) {
  const Machine& machine = system.machine;
  Bytes payload = largest_payload;
  for (const Link& link : machine.links().subspan(machine.first_network_link())) {
    const Framing& framing = machine.link_classes()[link.link_class].model.framing;
    payload =
        std::min(payload, framing.max_payload > Bytes(0) ? framing.max_payload : usual_payload);
    header = std::max(header, static_cast<std::int32_t>(framing.header.count()));
  }
  max_payload = static_cast<std::int32_t>(payload.count());
  if (transport.congestion_control == CongestionAlgorithm::hpcc)
    telemetry = static_cast<std::int32_t>(transport.hpcc.telemetry.count());
  const auto hosts = static_cast<HostId>(machine.hosts().size());
  round_trip = nanoseconds(1);
  for (HostId other = 1; other < hosts; ++other) {
    round_trip = std::max(
        round_trip, round_trip_between(system, 0, other, Bytes(largest_packet()), Bytes(header)));
  }
  reorders =
      spreads_packets(routing) || routing == Routing::reps || system.router->ports_per_nic() > 1;
  recovery = transport.recovery.value_or(reorders ? Recovery::selective : Recovery::go_back_n);
}

Buffering::Buffering(const Parameters& parameters, const DeviceModel& device, Bandwidth rate,
                     Duration latency) {
  const TransportModel& transport = parameters.transport;
  const SwitchModel& own = device.switching;
  const std::int64_t packet = parameters.largest_packet();
  const auto or_else = [](const std::optional<Bytes>& given, double usual) {
    return given ? given->count() : static_cast<std::int64_t>(usual);
  };
  const double on_link = rate.count() * in_seconds(latency * 2 + device.latency);
  const double in_flight = std::max(parameters.in_flight(rate), 8.0 * packet);
  const std::optional<Bytes> port_buffer =
      device.is_switch() ? own.port_buffer : transport.nic_buffer;
  for (const auto& [key, size] : {std::pair("port_buffer", port_buffer), {"buffer", own.buffer}}) {
    if (size && size->count() < packet)
      throw InputError(fmt::format(
          R"(system.network: a switch's "{}" holds no packet of {} bytes; give it more)", key,
          packet));
  }
  shared = or_else(own.buffer, without_limit);
  const bool trims = transport.when_full == WhenFull::trim;
  const bool is_short = transport.has_short_queues() || trims;
  constexpr double round_trips_without_trimming = 5;
  const double usual_limit = is_short || !own.buffer
                                 ? in_flight * (trims ? 1 : round_trips_without_trimming)
                                 : without_limit;
  queue_limit = or_else(port_buffer, usual_limit);
  constexpr double least_credits = 128 * 1024;
  credits = or_else(port_buffer, std::max(least_credits, 2 * on_link + 4.0 * packet));
  headroom = or_else(own.pfc_headroom, on_link + 4.0 * packet);
  xoff = or_else(own.pfc_xoff, port_buffer || !own.buffer ? 0.5 * static_cast<double>(credits) : 0);
  xon_below = own.pfc_xon && own.pfc_xoff ? xoff - own.pfc_xon->count() : 2 * packet;

  // DCQCN's thresholds are SimAI's 800 and 3,200 KB at 400 Gb/s, in proportion to the rate.
  struct Ramp {
    double low, high, probability;
  } usual{without_limit, without_limit, 0};
  if (transport.has_short_queues()) usual = {0.2 * in_flight, 0.8 * in_flight, 1};
  if (transport.congestion_control == CongestionAlgorithm::dcqcn)
    usual = {rate.count() * 16e-6, rate.count() * 64e-6, 0.2};
  if (transport.congestion_control == CongestionAlgorithm::ib)
    usual = {0.5 * static_cast<double>(credits), 0, transport.ib.marking_probability};
  ecn_min =
      or_else(own.ecn_min, std::min<double>(usual.low, or_else(own.ecn_max, without_limit) / 4.0));
  ecn_max = std::max(ecn_min, or_else(own.ecn_max, usual.high));
  ecn_probability = own.ecn_probability.value_or(usual.probability > 0 ? usual.probability : 1);
}

}  // namespace fabricast::packet
