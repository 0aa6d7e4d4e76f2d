#include "sim/network/packet/congestion_story.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/quantity_text.hpp"

namespace fabricast::packet {
namespace {

std::string port_name(Fabric& fabric, PortId port) {
  return fabric.machine().direction_name(fabric.forwarding().direction_of(port));
}

/// The pairs of hosts whose packets waited at paused ports and never at the root, worst first.
std::vector<std::string> victims_of(const Parameters& parameters, Fabric& fabric, const Nics& nics,
                                    PortId root) {
  constexpr int packets_of_a_short_wait = 16;
  const Port& port = fabric.ports()[root];
  const Duration noticeable = port.time_for(packets_of_a_short_wait * parameters.largest_packet());
  std::map<std::pair<HostId, HostId>, Duration> waits;
  for (QueuePairId id = 0; id < nics.queue_pairs().size(); ++id) {
    const QueuePair& pair = nics.queue_pairs()[id];
    if (pair.held_up > noticeable && (pair.congested_ports & bit_of(root)) == 0 &&
        pair.to != port.target_host)
      waits[{pair.from, pair.to}] += pair.held_up;
  }
  std::vector<std::pair<std::pair<HostId, HostId>, Duration>> worst(waits.begin(), waits.end());
  std::ranges::stable_sort(worst, std::greater(), [](const auto& each) { return each.second; });
  const Machine& machine = fabric.machine();
  std::vector<std::string> names;
  names.reserve(worst.size());
  for (const auto& [hosts, wait] : worst)
    names.push_back(fmt::format("{} to {}", machine.name(machine.hosts()[hosts.first]),
                                machine.name(machine.hosts()[hosts.second])));
  return names;
}

}  // namespace

std::string congestion_story(const Parameters& parameters, Fabric& fabric, const Nics& nics) {
  const std::span<const Port> ports = fabric.ports();
  const auto root = std::ranges::max_element(
      ports, {}, [](const Port& port) { return port.waits + port.host_waits; });
  if (root == ports.end() || root->waits + root->host_waits == 0) return "";
  const auto id = static_cast<PortId>(root - ports.begin());
  std::string text =
      root->host_waits > root->waits
          ? fmt::format(
                "Congestion began in {}, whose node took packets more slowly than they came",
                fabric.machine().name(root->target))
          : fmt::format("Congestion began at {}, whose queue reached {}", port_name(fabric, id),
                        spec::to_text(Bytes(root->most_backlog / 1024 * 1024)));
  const std::vector<std::string> victims = victims_of(parameters, fabric, nics, id);
  if (victims.empty()) return text + '.';
  constexpr std::size_t max_named = 3;
  const std::size_t named = std::min(max_named, victims.size());
  return fmt::format(
      "{}. {} held up {} {} that did not pass through it: {}{}.", text,
      parameters.transport.flow_control == FlowControl::pfc ? "Pauses" : "A lack of credits",
      victims.size(), victims.size() == 1 ? "flow" : "flows",
      fmt::join(std::span(victims).first(named), ", "),
      named < victims.size() ? ", and others" : "");
}

std::string deadlock_story(const Parameters& parameters, Fabric& fabric, Time since) {
  std::vector<std::string> names;
  for (const PortId port : fabric.deadlock()) names.push_back(port_name(fabric, port));
  const std::string time = spec::to_text(since.since_start());
  if (names.empty())
    return fmt::format("deadlock at {}: messages wait for a link that stays down", time);
  return fmt::format(
      R"({} deadlock at {}: each of these ports waits for the next, and the last for the first: {}; give the transport more "virtual_lanes", or no flow control)",
      parameters.transport.flow_control == FlowControl::pfc ? "PFC" : "credit", time,
      fmt::join(names, ", "));
}

}  // namespace fabricast::packet
