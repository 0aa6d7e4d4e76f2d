#include "sim/study/sweep/faster_links.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>

namespace fabricast {
namespace {

/// Each value of a scenario by its path, less those that choose or change a link.
std::map<std::string, spec::Json> all_but_links(const Scenario& scenario) {
  std::map<std::string, spec::Json> values;
  const auto add = [&](const auto& self, const spec::Json& json, const std::string& path) -> void {
    if (!json.is_object()) {
      values[path] = json;
      return;
    }
    for (const auto& member : json.items()) {
      const bool is_link = member.key() == "link" && path.starts_with("/system");
      if (!is_link) self(self, member.value(), path + '/' + member.key());
    }
  };
  add(add, scenario.document.json(), "");
  values.erase("/name");
  values.erase("/description");
  return values;
}

/// What the choice of a link decides of a machine. A technology brings its own switches, and with
/// their number of ports perhaps another graph.
struct Wiring {
  explicit Wiring(const System& system)
      : routing(system.routing),
        links(system.machine.links().size()),
        classes(system.machine.link_classes().begin(), system.machine.link_classes().end()) {
    switch_latencies.reserve(system.machine.devices().size() -
                             system.machine.first_network_switch());
    for (const Device& device :
         system.machine.devices().subspan(system.machine.first_network_switch()))
      switch_latencies.push_back(device.model->latency);
  }

  Routing routing;
  std::size_t links;
  std::vector<LinkClass> classes;
  std::vector<Duration> switch_latencies;
};

bool is_no_slower(const LinkClass& one, const LinkClass& other) {
  return one.name == other.name && one.model.family == other.model.family &&
         one.model.goodput() >= other.model.goodput() && one.model.latency <= other.model.latency &&
         one.model.loss_rate <= other.model.loss_rate;
}

}  // namespace

bool differs_only_in_faster_links(const Scenario& better, const Scenario& other) {
  if (all_but_links(better) != all_but_links(other)) return false;
  const Wiring fast(build_system(better.system, better.parts));
  const Wiring slow(build_system(other.system, other.parts));
  return fast.routing == slow.routing && fast.links == slow.links &&
         std::ranges::equal(fast.classes, slow.classes, is_no_slower) &&
         std::ranges::equal(fast.switch_latencies, slow.switch_latencies, std::less_equal());
}

}  // namespace fabricast
