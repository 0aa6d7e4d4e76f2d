#include "sim/study/run/events.hpp"

#include <fmt/core.h>

#include "sim/workloads/framework/workload.hpp"

namespace fabricast {
namespace {

enum class LinkState { up, down };

constexpr auto link_state_names =
    std::to_array<spec::Named<LinkState>>({{"down", LinkState::down}, {"up", LinkState::up}});
constexpr std::size_t max_events = 10'000;
constexpr Duration latest_event = seconds(1e6);

struct EventKeys {
  Duration at;
  std::optional<std::string> link;
  std::optional<std::string> device;
  std::optional<LinkState> state;
  std::optional<double> scale;
  Duration reroute_after;

  void describe(spec::Fields& fields) {
    fields.add("at", at, "When it happens").at_most(latest_event);
    fields.add("link", link,
               "Such as `leaf0:spine1`, or `leaf0:spine1#1` for the second of parallel cables");
    fields.add("device", device, "Such as `node1.gpu3` or `spine0`; it takes its links with it");
    fields.add("state", state, link_state_names, "It fails or recovers");
    fields.add("scale", scale, "Its speed from now on, as a part of the usual; 1 restores it")
        .at_least(1e-6)
        .at_most(1000);
    fields.add("reroute_after", reroute_after, "How long routing takes to learn of a new `state`")
        .at_most(latest_event);
  }
};

Fault read_event(const spec::Value& value, const Machine& machine) {
  const auto keys = spec::read<EventKeys>(value);
  if (keys.link.has_value() == keys.device.has_value())
    value.fail(R"(give exactly one of "link" and "device")");
  if (!keys.state && !keys.scale) value.fail(R"(it changes nothing; give "state" or "scale")");
  if (!keys.state && value["reroute_after"])
    value["reroute_after"].fail(R"(only a new "state" reroutes traffic; leave it out)");
  Fault fault{.at = Time(keys.at), .scale = keys.scale, .reroute_after = keys.reroute_after};
  if (keys.state) fault.up = keys.state == LinkState::up;
  if (keys.link) {
    fault.link = machine.find_link(value["link"]);
  } else {
    fault.device = at_place(value["device"], [&] { return machine.find(*keys.device); });
  }
  return fault;
}

}  // namespace

std::vector<Fault> read_events(const spec::Value& events, const Machine& machine,
                               Fidelity fidelity) {
  const std::vector<spec::Value> items = events.items();
  if (items.size() > max_events)
    events.fail(fmt::format("more than {} events; use fewer", max_events));
  if (!items.empty() && fidelity == Fidelity::simgrid) {
    events.fail(R"(the SimGrid cross-check has no faults; set simulation.fidelity to "flow")");
  }
  std::vector<Fault> faults;
  faults.reserve(items.size());
  for (const spec::Value& item : items) faults.push_back(read_event(item, machine));
  return faults;
}

spec::Section event_section() {
  return {"event",
          "Event",
          "A link or a device fails, recovers or changes its speed.",
          {{"", "", "", spec::describe_default<EventKeys>}}};
}

}  // namespace fabricast
