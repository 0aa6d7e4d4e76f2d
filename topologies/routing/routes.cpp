#include "topologies/routing/routes.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "topologies/routing/inside_routes.hpp"
#include "topologies/routing/network_routes.hpp"
#include "topologies/system.hpp"

namespace fabricast {
namespace {

DeviceId device_in(const Node& node, int local) {
  return local == no_device ? no_device : node.first_device + local;
}

const InsideRoutes::Way& way_in(InsideRoutes& routes, const Node& node, DeviceId from,
                                DeviceId to) {
  return routes.way(from - node.first_device, to - node.first_device);
}

bool are_ports(const Machine& machine, DeviceId a, DeviceId b) {
  return machine.devices()[a].host != no_host && machine.devices()[b].host != no_host;
}

}  // namespace

Routes::Routes(const System& system, std::uint64_t seed)
    : system_(&system),
      machine_(&system.machine),
      down_(std::make_unique<DownLinks>()),
      network_(std::make_unique<NetworkRoutes>(system.machine, system.router.get(),
                                               for_flows(system.routing), *down_, seed)),
      inside_(system.machine.groups().size()) {}

Routes::Routes(Routes&& other) noexcept = default;
Routes& Routes::operator=(Routes&& other) noexcept = default;
Routes::~Routes() = default;

void Routes::append(DeviceId from, DeviceId to, std::uint64_t stream, Route& route) {
  if (!cabled_directly(from, to) && try_inside(from, to, route)) return;
  const auto [out, in] = crossing(from, to);
  const std::size_t before = route.size();
  pass_inside(from, out.relay, out.port, route);
  append_across(out.port, in.port, stream, route);
  pass_inside(in.port, in.relay, to, route);
  align_subflows(route, before);
}

void Routes::append_inside(DeviceId from, DeviceId to, Route& route) {
  if (!try_inside(from, to, route)) refuse(from, to, RouteScope::node);
}

void Routes::append_across(DeviceId from_port, DeviceId to_port, std::uint64_t stream, Route& route,
                           int streams) {
  if (is_pool_client(from_port) && is_pool_client(to_port)) {
    append_pooled(from_port, to_port, stream, route);
  } else if (streams > 1 && routing() == Routing::ecmp) {
    append_hashed(from_port, to_port, stream, streams, route);
  } else {
    append_routed(from_port, to_port, stream, route);
  }
}

/// The subflows share the ports' own cables, so a stream that takes others follows the first.
void Routes::append_hashed(DeviceId from_port, DeviceId to_port, std::uint64_t stream, int streams,
                           Route& route) {
  Route first;
  append_routed(from_port, to_port, stream, first);
  if (first.size() <= 2 ||
      std::ranges::any_of(first, [](const Hop& hop) { return hop.fraction < 1; })) {
    route.insert(route.end(), first.begin(), first.end());
    return;
  }
  route.push_back(first.front());
  for (int subflow = 0; subflow < streams; ++subflow) {
    Route own;
    append_routed(from_port, to_port, stream + subflow, own);
    if (own.front().direction != first.front().direction ||
        own.back().direction != first.back().direction)
      own = first;
    for (std::size_t i = 1; i + 1 < own.size(); ++i)
      route.push_back({own[i].direction, subflow, 1.0 / streams, own[i].cable_share});
  }
  route.push_back(first.back());
}

bool Routes::is_pool_client(DeviceId port) {
  return machine_->model(port).nic.pooled && host_of(port) != no_device;
}

/// Each sender keeps its queues in one of the pools' memories, and they take turns.
void Routes::append_pooled(DeviceId from_port, DeviceId to_port, std::uint64_t stream,
                           Route& route) {
  if (pools_.empty()) {
    for (DeviceId device = 0; device < machine_->first_network_switch(); ++device) {
      if (machine_->model(device).kind == DeviceKind::cxl_memory && host_of(device) == no_device &&
          port_of(device) != no_device)
        pools_.push_back(device);
    }
  }
  if (pools_.empty()) {
    throw InputError(
        R"(hosts on CXL ports talk only through pooled memory; add a group of "cxl-pool" nodes)");
  }
  const DeviceId pool = pools_[machine_->devices()[from_port].host % pools_.size()];
  const DeviceId door = port_of(pool);
  const std::size_t before = route.size();
  append_routed(from_port, door, stream, route);
  append_inside(door, pool, route);
  append_inside(pool, door, route);
  append_routed(door, to_port, stream, route);
  align_subflows(route, before);
}

void Routes::append_static(DeviceId from_port, DeviceId to_port, Route& route) {
  if (!are_ports(*machine_, from_port, to_port) ||
      !network_->append_static(from_port, to_port, route))
    refuse(from_port, to_port, RouteScope::network);
}

bool Routes::cabled_directly(DeviceId from, DeviceId to) {
  return machine_->is_own_port(from) && machine_->is_own_port(to) && from != to &&
         !over_nvlink(from, to) && reaches(from, to);
}

Routing Routes::routing() const { return for_flows(system_->routing); }

const std::vector<int>& Routes::dims() const { return system_->dims; }

int Routes::ports_per_nic() const { return system_->router ? system_->router->ports_per_nic() : 1; }

bool Routes::reaches(DeviceId from_port, DeviceId to_port) {
  return are_ports(*machine_, from_port, to_port) && network_->reaches(from_port, to_port);
}

Crossing Routes::crossing(DeviceId from, DeviceId to) {
  const std::optional<Crossing> found = find_crossing(from, to);
  if (!found) refuse(from, to, RouteScope::machine);
  return *found;
}

void Routes::set_load(const StreamLoad* load) { network_->set_load(load); }

bool Routes::depends_on_load() {
  return routing() == Routing::adaptive && cable_groups()->leaves_a_choice();
}

const std::shared_ptr<const CableGroups>& Routes::cable_groups() {
  return network_->cable_groups();
}

Bandwidth Routes::capacity(DirectionId direction) const { return network_->capacity(direction); }

bool Routes::sees_speed_of(LinkId link) const {
  return spreads_packets(routing()) && machine_->in_network(forward(link));
}

void Routes::set_link_speed(LinkId link, double speed) {
  if (sees_speed_of(link) && network_->set_speed(link, speed)) ++version_;
}

void Routes::set_link_up(LinkId link, bool up) {
  if (!down_->set(link, !up)) return;
  ++version_;
  if (machine_->in_network(forward(link))) {
    network_->forget_failures();
  } else {
    const NodeId node = machine_->node_of(machine_->links()[link].a);
    damaged_.erase(machine_->nodes()[node].first_device);
  }
}

bool Routes::is_link_up(LinkId link) const { return !down_->blocks(forward(link)); }

int Routes::distance(DeviceId from, DeviceId to) {
  const Node* node = common_node(from, to);
  return node == nullptr ? unreachable : way_in(inside_now(*node), *node, from, to).length;
}

bool Routes::over_nvlink(DeviceId from, DeviceId to) {
  const Node* node = common_node(from, to);
  return node != nullptr && way_in(inside_now(*node), *node, from, to).nvlink;
}

std::vector<DeviceId> Routes::nearest_ports(DeviceId device) {
  const Node* node = common_node(device, device);
  if (node == nullptr) return {};
  std::vector<DeviceId> ports = inside(*node).nearest_ports(device - node->first_device);
  for (DeviceId& port : ports) port += node->first_device;
  return ports;
}

DeviceId Routes::port_of(DeviceId device) {
  if (machine_->devices()[device].host != no_host) return device;
  const Node* node = common_node(device, device);
  if (node == nullptr) return no_device;
  return device_in(*node, inside(*node).port_of(device - node->first_device));
}

DeviceId Routes::host_of(DeviceId device) {
  const Node* node = common_node(device, device);
  if (node == nullptr) return no_device;
  return device_in(*node, inside(*node).host_of(device - node->first_device));
}

InsideRoutes& Routes::inside(const Node& node) {
  std::unique_ptr<InsideRoutes>& routes = inside_[node.group];
  if (!routes) routes = std::make_unique<InsideRoutes>(*machine_, node);
  return *routes;
}

InsideRoutes& Routes::inside_now(const Node& node) {
  if (!down_->any_in(node)) return inside(node);
  std::unique_ptr<InsideRoutes>& routes = damaged_[node.first_device];
  if (!routes) routes = std::make_unique<InsideRoutes>(*machine_, node, down_.get());
  return *routes;
}

InsideRoutes& Routes::inside_for(const Node& node, DeviceId from, DeviceId to) {
  InsideRoutes& whole = inside(node);
  if (!down_->any_in(node)) return whole;
  const bool broken = std::ranges::any_of(
      whole.hops(way_in(whole, node, from, to)),
      [&](const Hop& hop) { return down_->blocks(forward(node.first_link) + hop.direction); });
  return broken ? inside_now(node) : whole;
}

const Node* Routes::common_node(DeviceId from, DeviceId to) const {
  const NodeId node = machine_->node_of(from);
  return node != no_node && node == machine_->node_of(to) ? &machine_->nodes()[node] : nullptr;
}

bool Routes::try_inside(DeviceId from, DeviceId to, Route& route) {
  if (from == to) return true;
  const Node* node = common_node(from, to);
  if (node == nullptr) return false;
  InsideRoutes& routes = inside_for(*node, from, to);
  const InsideRoutes::Way& way = way_in(routes, *node, from, to);
  for (const Hop& hop : routes.hops(way)) {
    route.emplace_back(hop).direction += forward(node->first_link);
  }
  return way.length != unreachable;
}

void Routes::pass_inside(DeviceId from, DeviceId relay, DeviceId to, Route& route) {
  if (relay != no_device) append_inside(from, relay, route);
  append_inside(relay == no_device ? from : relay, to, route);
}

void Routes::append_routed(DeviceId from_port, DeviceId to_port, std::uint64_t stream,
                           Route& route) {
  if (!are_ports(*machine_, from_port, to_port) ||
      !network_->append(from_port, to_port, stream, route)) {
    refuse(from_port, to_port, RouteScope::network);
  }
}

std::optional<Crossing> Routes::find_crossing(DeviceId from, DeviceId to) {
  const Crossing own{{port_of(from)}, {port_of(to)}};
  if (own.from.port == no_device || own.to.port == no_device) return std::nullopt;
  // Two devices that share a port and no way inside would have to pass through that port.
  const auto joined = [&](const Exit& out, const Exit& in) {
    return out.port != in.port && network_->reaches(out.port, in.port);
  };
  const bool at_own_ports = !down_->any() || (distance(from, own.from.port) != unreachable &&
                                              distance(own.to.port, to) != unreachable);
  if (at_own_ports && joined(own.from, own.to)) return own;
  // Any other gap is a mistake in the cabling, which another port would only hide.
  if (system_->planes == 1 && !down_->any()) return std::nullopt;
  const std::vector<Exit> outs = exits_of(from);
  for (const Exit& in : exits_of(to)) {
    for (const Exit& out : outs) {
      if (joined(out, in)) return Crossing{out, in};
    }
  }
  return std::nullopt;
}

std::vector<Exit> Routes::exits_of(DeviceId device) {
  const DeviceId own = port_of(device);
  if (own == device) return {{own}};
  const Node& node = *common_node(device, device);
  std::vector<Exit> exits =
      inside_now(node).exits(device - node.first_device, own - node.first_device);
  for (Exit& exit : exits) exit = {device_in(node, exit.port), device_in(node, exit.relay)};
  return exits;
}

}  // namespace fabricast
