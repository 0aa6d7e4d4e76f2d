#include "topologies/routing/routes.hpp"

#include <fmt/format.h>

#include "models/spec/error.hpp"
#include "models/spec/random.hpp"
#include "topologies/routing/inside_routes.hpp"
#include "topologies/system.hpp"

namespace fabricast {
namespace {

DeviceId device_in(const Node& node, int local) {
  return local == no_device ? no_device : node.first_device + local;
}

}  // namespace

Routes::Routes(const System& system, std::uint64_t seed)
    : system_(&system),
      machine_(&system.machine),
      seed_(seed),
      inside_(system.machine.groups().size()) {}

Routes::Routes(Routes&& other) noexcept = default;
Routes& Routes::operator=(Routes&& other) noexcept = default;
Routes::~Routes() = default;

void Routes::append(DeviceId from, DeviceId to, std::uint64_t stream, Route& route) {
  if (try_inside(from, to, route)) return;
  const DeviceId from_port = port_of(from);
  const DeviceId to_port = port_of(to);
  const bool have_ports = from_port != no_device && to_port != no_device;
  const std::size_t before = route.size();
  // Two devices that share a port and no way inside would have to pass through that port.
  if (have_ports && from_port != to_port && try_inside(from, from_port, route) &&
      try_across(from_port, to_port, stream, route) && try_inside(to_port, to, route)) {
    return;
  }
  route.resize(before);
  if (common_node(from, to) != nullptr) refuse_inside(from, to);
  if (!have_ports) refuse_portless(from, to, from_port == no_device ? from : to);
  refuse(from, to, network_gap(from_port, to_port));
}

void Routes::append_inside(DeviceId from, DeviceId to, Route& route) {
  if (!try_inside(from, to, route)) refuse_inside(from, to);
}

void Routes::append_across(DeviceId from_port, DeviceId to_port, std::uint64_t stream,
                           Route& route) {
  for (const DeviceId port : {from_port, to_port}) {
    if (machine_->devices()[port].host != no_host) continue;
    refuse(from_port, to_port,
           machine_->name(port) + " is no port of the network; name a NIC or an endpoint");
  }
  if (!try_across(from_port, to_port, stream, route)) {
    refuse(from_port, to_port, network_gap(from_port, to_port));
  }
}

int Routes::distance(DeviceId from, DeviceId to) {
  const Node* node = common_node(from, to);
  if (node == nullptr) return unreachable;
  return inside(*node).way(from - node->first_device, to - node->first_device).length;
}

bool Routes::over_nvlink(DeviceId from, DeviceId to) {
  const Node* node = common_node(from, to);
  return node != nullptr &&
         inside(*node).way(from - node->first_device, to - node->first_device).nvlink;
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

const Node* Routes::common_node(DeviceId from, DeviceId to) const {
  const NodeId node = machine_->node_of(from);
  return node != no_node && node == machine_->node_of(to) ? &machine_->nodes()[node] : nullptr;
}

bool Routes::try_inside(DeviceId from, DeviceId to, Route& route) {
  if (from == to) return true;
  const Node* node = common_node(from, to);
  if (node == nullptr) return false;
  InsideRoutes& routes = inside(*node);
  const InsideRoutes::Way& way = routes.way(from - node->first_device, to - node->first_device);
  for (const Hop& hop : routes.hops(way)) {
    route.emplace_back(hop).direction += forward(node->first_link);
  }
  return way.length != unreachable;
}

bool Routes::try_across(DeviceId from_port, DeviceId to_port, std::uint64_t stream, Route& route) {
  if (from_port == to_port) return true;
  const Router* router = system_->router.get();
  if (router == nullptr) return false;
  const HostId destination = machine_->devices()[to_port].host;
  const bool hashed = system_->routing == Routing::ecmp;
  const std::uint64_t flow =
      hashed ? spec::mix(spec::mix(spec::mix(seed_, from_port), to_port), stream) : 0;
  for (DeviceId at = from_port; at != to_port;) {
    const DirectionId next = hashed ? hashed_choice(at, destination, flow)
                                    : router->fixed_choice(*machine_, at, destination);
    if (next == no_direction) return false;
    route.emplace_back().direction = next;
    at = machine_->target(next);
  }
  return true;
}

DirectionId Routes::hashed_choice(DeviceId at, HostId destination, std::uint64_t flow) {
  choices_.clear();
  system_->router->add_choices(*machine_, at, destination, choices_);
  if (choices_.empty()) return no_direction;
  if (choices_.size() == 1) return choices_.front();
  return choices_[spec::mix(flow, at) % choices_.size()];
}

void Routes::refuse(DeviceId from, DeviceId to, std::string_view reason) const {
  throw InputError(
      fmt::format("no route from {} to {}: {}", machine_->name(from), machine_->name(to), reason));
}

void Routes::refuse_inside(DeviceId from, DeviceId to) const {
  refuse(from, to,
         common_node(from, to) == nullptr
             ? "they are not in one node; go by their NICs"
             : "no links join them through devices that forward; add a link to the node, or set "
               R"("forwards" on a device between them)");
}

void Routes::refuse_portless(DeviceId from, DeviceId to, DeviceId portless) const {
  refuse(from, to,
         machine_->name(portless) +
             (machine_->node_of(portless) == no_node
                  ? " is a switch of the network; name a device of a node"
                  : " reaches no NIC; give its node one, linked to its CPU or PCIe switch"));
}

std::string Routes::network_gap(DeviceId from_port, DeviceId to_port) const {
  if (!system_->router) return R"(the system has no network; add "network" to it)";
  return fmt::format(
      R"(no cables join {} and {} through devices that forward; add one to the network's "links")",
      machine_->name(from_port), machine_->name(to_port));
}

}  // namespace fabricast
