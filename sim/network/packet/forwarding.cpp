#include "sim/network/packet/forwarding.hpp"

#include <algorithm>
#include <unordered_map>

#include "base/random.hpp"

namespace fabricast::packet {

Forwarding::Forwarding(const System& system)
    : machine_(system.machine),
      router_(*system.router),
      first_direction_(forward(machine_.first_network_link())),
      row_of_(machine_.devices().size()) {
  std::unordered_map<DeviceId, std::int32_t> columns;
  for (const DeviceId host : machine_.hosts()) {
    Destination& destination = destinations_.emplace_back(Destination{machine_.sole_gateway(host)});
    const bool shares = destination.gateway >= machine_.first_network_switch();
    if (!shares) destination.gateway = no_device;
    destination.column =
        columns.try_emplace(shares ? destination.gateway : host, columns.size()).first->second;
    const auto is_cable = [&](DirectionId each) { return machine_.in_network(each); };
    if (shares && std::ranges::count_if(machine_.leaving(host), is_cable) == 1)
      destination.last_port = port_of(reverse(machine_.leaving(host).back()));
  }
  columns_ = static_cast<std::int32_t>(columns.size());
  std::int32_t rows = 0;
  for (DeviceId device = 0; device < std::ssize(row_of_); ++device) {
    if (device >= machine_.first_network_switch() || machine_.devices()[device].host != no_host)
      row_of_[device] = rows++;
  }
  tables_.resize(rows);
}

void Forwarding::follow(const Routes& routes) {
  for (LinkId link = machine_.first_network_link(); link < std::ssize(machine_.links()); ++link)
    down_.set(link, !routes.is_link_up(link));
  survivors_ = ShortestPathRouter(&down_);
  for (std::vector<Entry>& table : tables_) table.clear();
  ports_.clear();
}

std::span<const PortId> Forwarding::open_among(const std::vector<DirectionId>& directions) {
  latest_.clear();
  for (const DirectionId direction : directions) {
    if (!down_.blocks(direction)) latest_.push_back(port_of(direction));
  }
  return latest_;
}

std::span<const PortId> Forwarding::last_hop(DeviceId at, HostId to) {
  const PortId& port = destinations_[to].last_port;
  if (port != no_port && !down_.any()) return {&port, 1};
  return open_among(router_.choices_at(machine_, at, to));
}

std::span<const PortId> Forwarding::fill(DeviceId at, HostId to) {
  std::vector<DirectionId> choices = router_.choices_at(machine_, at, to);
  std::erase_if(choices, [&](DirectionId direction) {
    const DeviceId next = machine_.target(direction);
    if (!down_.any() || down_.blocks(direction)) return down_.any();
    return next != machine_.hosts()[to] && next != destinations_[to].gateway &&
           minimal(next, to).empty();
  });
  const std::span<const PortId> ports = open_among(choices);
  // Most destinations of a switch have the same ports as the one before.
  const bool repeats = ports.size() <= ports_.size() &&
                       std::ranges::equal(ports, std::span(ports_).last(ports.size()));
  if (!repeats) ports_.insert(ports_.end(), ports.begin(), ports.end());
  std::vector<Entry>& table = tables_[row_of_[at]];
  table.resize(columns_);
  table[destinations_[to].column] = {static_cast<std::uint32_t>(ports_.size() - ports.size()),
                                     static_cast<std::int32_t>(ports.size())};
  return ports;
}

std::span<const PortId> Forwarding::surviving(DeviceId at, HostId to) {
  return open_among(survivors_.choices_at(machine_, at, to));
}

PortId Forwarding::fixed(DeviceId at, HostId to, std::span<const PortId> ports) const {
  const PortId usual = port_of(router_.fixed_choice(machine_, at, to));
  if (!down_.any() || std::ranges::count(ports, usual) > 0) return usual;
  return ports[spec::mix(to, at) % ports.size()];
}

std::optional<Goal> Forwarding::waypoint(const Packet& packet) const {
  if (down_.any()) return std::nullopt;
  return router_.waypoint(packet.from, packet.to, packet.entropy);
}

PortId Forwarding::towards(DeviceId at, const Goal& goal, std::uint64_t entropy) const {
  const std::vector<DirectionId>& choices = router_.choices_at(machine_, at, goal.towards);
  return choices.empty() ? no_port : port_of(choices[spec::mix(entropy, at) % choices.size()]);
}

}  // namespace fabricast::packet
