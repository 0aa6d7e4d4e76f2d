#include "tests/topologies/systems.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "models/spec/overrides.hpp"

namespace fabricast::testing {

const Parts& catalog() {
  static const Parts parts = builtin_parts();
  return parts;
}

System system_of(std::string_view text, const std::vector<std::string>& overrides) {
  spec::Json document = json(text).json();
  for (const std::string& assignment : overrides) spec::apply_override(document, assignment);
  return build_system(spec::Value(std::move(document), "in.json", "system"), catalog());
}

System ideal_hosts(int hosts, std::string_view network_keys) {
  return system_of(
      fmt::format(R"({{"node": "ideal", "nodes": {}, "network": {{{}}}}})", hosts, network_keys),
      {"network.link.bandwidth=1 GB/s"});
}

Route route_between(const System& system, std::string_view from, std::string_view to) {
  Route route;
  Routes(system, 1).append(system.machine.find(from), system.machine.find(to), 0, route);
  return route;
}

std::string way(const System& system, std::string_view from, std::string_view to) {
  const Machine& machine = system.machine;
  std::string names = machine.name(machine.find(from));
  for (const Hop& hop : route_between(system, from, to)) {
    names += ' ' + machine.name(machine.target(hop.direction));
  }
  return names;
}

bool has_note(const System& system, std::string_view words) {
  return std::ranges::any_of(
      system.notes, [&](const std::string& note) { return note.find(words) != std::string::npos; });
}

std::vector<int> oracle_hops(const Machine& machine, DeviceId start) {
  std::vector<int> hops(machine.devices().size(), unreachable);
  hops[start] = 0;
  for (int level = 0; std::ranges::count(hops, level) > 0; ++level) {
    const auto cross = [&](DeviceId from, DeviceId to) {
      if (hops[from] != level || hops[to] != unreachable) return;
      if (from == start || machine.model(from).forwards) hops[to] = level + 1;
    };
    for (const Link& link : machine.links().subspan(machine.first_network_link())) {
      cross(link.a, link.b);
      cross(link.b, link.a);
    }
  }
  return hops;
}

}  // namespace fabricast::testing
