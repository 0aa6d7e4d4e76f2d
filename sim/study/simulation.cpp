#include "sim/study/simulation.hpp"

#include <fmt/core.h>

#include "sim/study/link_map.hpp"

namespace fabricast {
namespace {

/// A scenario's machine, ready for a workload.
struct Testbed {
  Testbed(const Scenario& scenario, viz::Timeline* timeline)
      : system(build_system(scenario.system, scenario.parts)),
        hardware(system, scenario.settings.fidelity, scenario.settings.seed, timeline),
        files(scenario.files),
        notes(system.notes),
        stage{system, hardware, scenario.parts, scenario.settings, files, notes} {}

  System system;
  Hardware hardware;
  InputFiles files;
  std::vector<std::string> notes;
  Stage stage;
};

void run_engine(Testbed& testbed, Workload& workload, const spec::Value& place) {
  try {
    workload.start();
    testbed.hardware.engine().run();
  } catch (const InputError& error) {
    // A pair with no route between them shows only when it first talks.
    if (std::string_view(error.what()).starts_with(place.file())) throw;
    place.fail(error.what());
  }
}

bool network_was_used(const Testbed& testbed, const Meter& meter) {
  const Machine& machine = testbed.system.machine;
  for (DirectionId direction = forward(machine.first_network_link());
       direction < first_memory(machine); ++direction) {
    if (meter.carried(direction).wire > 0) return true;
  }
  return false;
}

}  // namespace

Result simulate(const Scenario& scenario, const RunOptions& options) {
  Testbed testbed(scenario, options.timeline);
  const std::unique_ptr<Workload> workload = make_workload(scenario.workload, testbed.stage);
  const Meter meter(testbed.hardware);
  run_engine(testbed, *workload, scenario.workload);
  Findings findings = workload->findings();
  std::optional<Accuracy> accuracy;
  if (scenario.measured) accuracy = hold_against(*scenario.measured, findings.table, testbed.notes);
  const bool used_network = network_was_used(testbed, meter);
  return {.name = scenario.name,
          .scenario = scenario.document,
          .file_hashes = testbed.files.hashes(),
          .setting = used_network
                         ? fmt::format("{}, {}", findings.who, testbed.system.network_summary)
                         : findings.who,
          .used_network = used_network,
          .time = meter.elapsed(),
          .table = std::move(findings.table),
          .bottleneck = std::move(findings.bottleneck),
          .classes = meter.classes(),
          .links = meter.links(options.links),
          .map = link_map(testbed.hardware, meter, scenario.system),
          .accuracy = std::move(accuracy),
          .notes = std::move(testbed.notes)};
}

std::vector<std::string> check_scenario(const Scenario& scenario) {
  Testbed testbed(scenario, nullptr);
  if (scenario.workload) {
    make_workload(scenario.workload, testbed.stage)->check();
  } else {
    testbed.stage.note("There is no workload, so only `topo` can use it.");
  }
  return std::move(testbed.notes);
}

}  // namespace fabricast
