#include "sim/study/explain/explanation.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

namespace fabricast {
namespace {

using spec::Json;

/// Those that ran a kernel, or where none did, those whose memory was read or written.
std::int64_t gpus_used(Hardware& hardware, const Meter& meter) {
  const Machine& machine = hardware.machine();
  std::set<DeviceId> used = hardware.devices_that_ran_kernels();
  const bool ran_kernels = !used.empty();
  for (DeviceId device = 0; device < std::ssize(machine.devices()) && !ran_kernels; ++device) {
    if (meter.carried(memory_of(machine, device)).wire > 0) used.insert(device);
  }
  return std::count_if(used.begin(), used.end(), [&](DeviceId device) {
    return machine.model(device).kind == DeviceKind::gpu;
  });
}

std::int64_t count_of(const Machine& machine, DeviceKind kind) {
  return std::count_if(machine.devices().begin(), machine.devices().end(),
                       [&](const Device& device) { return device.model->kind == kind; });
}

void note_limits(Hardware& hardware, const Meter& meter, std::vector<std::string>& notes) {
  std::set<LinkFamily> families = meter.network_families();
  families.erase(LinkFamily::generic);
  if (hardware.network().packet_summary()) {
    families.clear();
  } else if (std::ranges::any_of(hardware.machine().link_classes(),
                                 [](const auto& each) { return each.model.loss_rate > 0; })) {
    notes.emplace_back(
        R"(Flows lose nothing, so "loss_rate" had no effect. Set simulation.fidelity to "packet".)");
  }
  if (!families.empty()) {
    notes.push_back(fmt::format(
        R"(Links are shared fairly{} are modelled only if simulation.fidelity is "packet".)",
        families.contains(LinkFamily::ethernet)
            ? " and never drop: PFC, ECN and congestion control"
            : ": switch buffers, credits and the spread of congestion"));
  }
  if (const std::size_t late = hardware.faults().pending(); late > 0) {
    notes.push_back(fmt::format("The run was over before {} of its events.", late));
  }
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

}  // namespace

Inventory inventory_of(const System& system, const PriceList& prices) {
  const Machine& machine = system.machine;
  const std::vector<DeviceId> gpus = machine.devices_of(0, DeviceKind::gpu);
  return {.nodes = std::ssize(machine.nodes()),
          .gpus = count_of(machine, DeviceKind::gpu),
          .nics = count_of(machine, DeviceKind::nic),
          .bill = bill_of(system, prices),
          .routing = routing_name(system),
          .gpu = gpus.empty() ? "" : machine.model(gpus[0]).name};
}

Json inventory_json(const Inventory& system) {
  Json json{{"nodes", system.nodes},
            {"gpus", system.gpus},
            {"gpus_used", system.gpus_used},
            {"nics", system.nics},
            {"switches", system.bill.switches},
            {"cables", system.bill.cables},
            {"routing", text_or_null(system.routing)}};
  json.update(bill_json(system.bill));
  return json;
}

Explanation explain_run(Inventory system, Hardware& hardware, const Meter& meter,
                        std::vector<std::string>& notes) {
  note_limits(hardware, meter, notes);
  system.gpus_used = gpus_used(hardware, meter);
  return {std::move(system), meter.critical_path()};
}

Json explanation_json(const Explanation& explanation) {
  Json json{{"system", inventory_json(explanation.system)}, {"critical_path", Json::array()}};
  for (const TimeShare& share : explanation.critical_path) {
    json["critical_path"].push_back({{"part", spec::name_of(cause_names, share.cause)},
                                     {"link_class", text_or_null(share.link_class)},
                                     {"technology", text_or_null(share.technology)},
                                     {"time_us", in_us(share.time)}});
  }
  for (const Upgrade& upgrade : explanation.upgrades) {
    json["upgrades"].push_back(
        {{"link_class", upgrade.link_class},
         {"technology", upgrade.technology},
         {"change", upgrade.doubles_bandwidth ? "bandwidth x2" : "latency /2"},
         {"time_us", in_us(upgrade.time)},
         {"gain_percent", 100 * upgrade.gain}});
  }
  if (const auto& tuning = explanation.tuning) {
    json["tuning"] = {{"variables", tuning->variables},
                      {"time_us", in_us(tuning->time)},
                      {"gain_percent", 100 * tuning->gain}};
  }
  return json;
}

}  // namespace fabricast
