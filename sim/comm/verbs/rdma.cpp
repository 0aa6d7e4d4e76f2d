#include "sim/comm/verbs/rdma.hpp"

#include <algorithm>

#include "base/random.hpp"

namespace fabricast {

Connection QueuePair::connection() const {
  return {local_port, remote_port, spec::mix(local, remote), 1, 1, traffic_class};
}

QueuePair Rdma::connect(RankId local, RankId remote, int rail) {
  const auto port = [&](RankId rank) { return rail == 0 ? own_port(rank) : rails(rank).at(rail); };
  const QueuePair pair{local, remote, port(local), port(remote), threads_.traffic_class()};
  if (pair.local_port == no_device || pair.remote_port == no_device) {
    // Throws, naming both.
    hardware_.path(threads_.binding(local).device(), threads_.binding(remote).device());
  }
  return pair;
}

std::size_t Rdma::PairHash::operator()(const QueuePair& pair) const noexcept {
  return spec::mix(pair.local, pair.remote);
}

DeviceId Rdma::choose_port(RankId rank) {
  Routes& routes = hardware_.routes();
  const RankBinding& binding = threads_.binding(rank);
  const DeviceId first = routes.port_of(binding.device());
  if (first == no_device || binding.gpu != no_device || binding.place_on_host == 0) return first;
  // Ranks with no GPU to go by take turns among their socket's NICs.
  const std::vector<DeviceId> ports = routes.nearest_ports(binding.host);
  return ports[(std::ranges::find(ports, first) - ports.begin() + binding.place_on_host) %
               ports.size()];
}

/// The link by which the route from a host to a NIC leaves the sockets.
DirectionId Rdma::root_port(DeviceId host, DeviceId nic) {
  Route route;
  hardware_.routes().append_inside(host, nic, route);
  const Machine& machine = hardware_.machine();
  return std::ranges::find_if(route,
                              [&](const Hop& hop) {
                                return machine.model(machine.target(hop.direction)).kind !=
                                       DeviceKind::cpu;
                              })
      ->direction;
}

/// The rank's own NIC, then the nearest on other root ports, and last those that would share one.
const std::vector<DeviceId>& Rdma::rails(RankId rank) {
  std::vector<DeviceId>& ports = rails_[rank];
  if (!ports.empty()) return ports;
  const Machine& machine = hardware_.machine();
  const RankBinding& binding = threads_.binding(rank);
  const DeviceId own = own_port(rank);
  const auto distance = [&](DeviceId nic) {
    return hardware_.routes().distance(binding.host, nic);
  };
  const auto is_cable = [&](DirectionId direction) { return machine.in_network(direction); };
  for (const DeviceId nic : machine.devices_of(binding.node, DeviceKind::nic)) {
    if (distance(nic) > 0 && std::ranges::any_of(machine.leaving(nic), is_cable))
      ports.push_back(nic);
  }
  if (std::ranges::find(ports, own) == ports.end()) return ports = {own};
  std::ranges::rotate(ports, std::ranges::find(ports, own));
  std::stable_sort(ports.begin() + 1, ports.end(),
                   [&](DeviceId a, DeviceId b) { return distance(a) < distance(b); });
  std::map<DirectionId, int> users;
  std::map<DeviceId, int> earlier_users;
  for (const DeviceId nic : ports) earlier_users[nic] = users[root_port(binding.host, nic)]++;
  std::ranges::stable_sort(ports, {}, [&](DeviceId nic) { return earlier_users[nic]; });
  return ports;
}

int Rdma::rails_of(RankId rank) { return static_cast<int>(rails(rank).size()); }

const NicModel& Rdma::nic(const QueuePair& pair) const {
  return hardware_.machine().model(pair.local_port).nic;
}

Duration Rdma::bare_post_cost(const QueuePair& pair) const {
  return nic(pair).post_cost + threads_.cpu(pair.local).post_cost;
}

Duration Rdma::post_cost(const QueuePair& pair) const {
  return bare_post_cost(pair) + nic(pair).driver_cost;
}

bool Rdma::goes_inline(const QueuePair& pair, const Buffer& from) const {
  return local_nic(pair).goes_inline(host(pair.local), from);
}

void Rdma::put(const QueuePair& pair, const Buffer& from, const Buffer& to, Callback sent,
               Callback arrived) {
  local_nic(pair).write(pair.connection(), send_queues_[pair], host(pair.local), from, to,
                        std::move(sent), std::move(arrived));
}

void Rdma::get(const QueuePair& pair, const Buffer& from, const Buffer& to, Callback arrived) {
  const QueuePair back = pair.reversed();
  local_nic(pair).read(pair.connection(), back.connection(), send_queues_[back], host(pair.local),
                       from, to, std::move(arrived));
}

void Rdma::notify(const QueuePair& pair, Callback arrived) {
  Nic& nic = local_nic(pair);
  nic.send_control(pair.connection(), host(pair.local), host(pair.remote), Bytes(0),
                   nic.admit_message(), std::move(arrived));
}

void Rdma::acknowledge(const QueuePair& pair, DeviceId origin, Callback arrived) {
  const Connection back{pair.remote_port,  pair.local_port, pair.connection().queue_pair, 1, 1,
                        pair.traffic_class};
  hardware_.nic(pair.remote_port)
      .send_control(back, pair.remote_port, origin, Bytes(0), {}, std::move(arrived));
}

void Rdma::request_atomic(const QueuePair& pair, DeviceId origin, Bytes size, Callback arrived) {
  Nic& nic = local_nic(pair);
  nic.send_control(pair.connection(), origin, pair.remote_port, size, nic.admit_message(),
                   std::move(arrived));
}

void Rdma::execute_atomic(const QueuePair& pair, const Buffer& word, DeviceId origin,
                          Callback change, Callback replied) {
  const Callback reply = [=, this, replied = std::move(replied)] {
    acknowledge(pair, origin, replied);
  };
  hardware_.nic(pair.remote_port).execute_atomic(pair.remote, word, both(std::move(change), reply));
}

}  // namespace fabricast
