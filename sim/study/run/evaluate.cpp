#include "sim/study/run/evaluate.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/config/located_error.hpp"
#include "sim/comm/nccl/tuner_trial.hpp"
#include "sim/exec/server/global_exit.hpp"
#include "sim/network/flow/flow_network.hpp"
#include "sim/study/explain/link_map.hpp"
#include "sim/study/measured/uncertainty.hpp"
#include "sim/study/run/events.hpp"
#include "sim/study/run/job_set.hpp"
#include "sim/study/run/memory_guard.hpp"
#include "sim/study/run/outline.hpp"
#include "sim/study/run/token_price.hpp"
#include "sim/workloads/framework/kinds.hpp"

namespace fabricast {
namespace {

System system_of(const Scenario& scenario, const RunObserver& observer) {
  if (observer) observer({RunProgress::Phase::building});
  System system = build_system(scenario.system, scenario.parts);
  if (scenario.alter_machine) scenario.alter_machine(system.machine);
  return system;
}

/// It goes by the keys as they are written, since reruns switch the payloads off.
void refuse_unused_settings(const spec::Value& keys, const WorkloadContext& context) {
  const auto given = spec::read<Settings>(keys);
  context.refuse_unless(keys["payload_budget"], given.payload == PayloadMode::automatic,
                        R"(only the payload "auto" has a budget)");
  context.refuse_unless(keys["fold_messages"], given.detail != Detail::stepwise,
                        R"(the detail "stepwise" folds nothing)");
}

/// The scenario as it took effect, which can therefore be run without its sweep.
spec::Json used_part_of(const spec::Value& value, const KeyEffects& effects) {
  if (value.is_list()) {
    spec::Json list = spec::Json::array();
    for (const spec::Value& item : value.items()) list.push_back(used_part_of(item, effects));
    return list;
  }
  if (!value.is_object()) return value.json();
  spec::Json object = spec::Json::object();
  for (const auto& [key, member] : value.members()) {
    const auto effect = effects.find(member.path());
    if (effect == effects.end() || effect->second.empty())
      object[key] = used_part_of(member, effects);
  }
  return object;
}

/// Refuses the mistakes that show once the workloads are prepared. Returns the result's outline.
spec::Value check_keys_and_metrics(const Scenario& scenario, const WorkloadContext& context,
                                   JobSet& job_set) {
  for (const auto& [path, reason] : *context.key_effects) {
    if (reason.empty() || (scenario.other_point_uses && scenario.other_point_uses(path))) continue;
    spec::Value({}, scenario.document.file(), path)
        .fail(fmt::format("it has no effect, since {}; leave it out", reason));
  }
  spec::Value outline = result_outline(scenario, job_set);
  if (!outline) return outline;
  const Figures figures(outline);
  for (const Expectation& expected : scenario.expectations)
    require_metric({&figures, 1}, expected.source["metric"], expected.metric, expected.where);
  return outline;
}

/// One simulation: a scenario's machine, with its workloads prepared on it.
class Simulation {
 public:
  Simulation(const Scenario& scenario, viz::Timeline* timeline, RunObserver observer)
      : system(system_of(scenario, observer)),
        hardware(system, scenario.settings.fidelity, scenario.settings.seed, timeline,
                 scenario.settings.drift(), scenario.settings.fast_forward),
        files(scenario.files),
        notes(system.notes),
        context{system, hardware, scenario.parts, scenario.settings, files, notes},
        scenario_(scenario),
        observer_(std::move(observer)),
        faults_(
            read_events(scenario.document["events"], system.machine, scenario.settings.fidelity)) {
    notes.insert(notes.begin(), scenario.notes.begin(), scenario.notes.end());
    refuse_unused_settings(scenario.document["simulation"], context);
    hardware.set_tuner_trial(scenario.tuner_trial);
    if (scenario.settings.corrupt) hardware.corrupt(*scenario.settings.corrupt);
    if (const double drift = scenario.settings.drift(); drift > 0) {
      context.note(fmt::format(
          "Loads may drift by {:g}% before rates are solved again. The whole run keeps within "
          "about that, but single flows can be off by 20 times as much; leave out "
          "simulation.tolerance for exact times.",
          100 * drift));
    }
  }

  JobSet& prepare() {
    tell({RunProgress::Phase::planning});
    return job_set_.emplace(scenario_, context);
  }

  [[nodiscard]] Inventory inventory() const {
    return inventory_of(system, {scenario_.system["costs"], scenario_.parts});
  }

  void run() {
    Engine& engine = hardware.engine();
    tell({RunProgress::Phase::simulating});
    if (observer_) {
      engine.watch([this, &engine] {
        tell({RunProgress::Phase::simulating, "", engine.now().since_start(),
              job_set_->fraction_simulated()});
      });
    }
    try {
      // Only now, since libraries plan for the healthy machine.
      hardware.faults().schedule(faults_);
      job_set_->start();
      engine.run();
    } catch (const GlobalExit&) {
      if (scenario_.workloads.members().size() > 1) throw;
    } catch (const spec::LocatedError&) {
      throw;
    } catch (const InputError& error) {
      // A pair with no route between them shows only when it first talks.
      (scenario_.workloads ? scenario_.workloads : scenario_.workload).fail(error.what());
    }
    tell({RunProgress::Phase::summing_up});
  }

  System system;
  Hardware hardware;
  InputFiles files;
  std::vector<std::string> notes;
  WorkloadContext context;

 private:
  void tell(const RunProgress& progress) const {
    if (observer_) observer_(progress);
  }

  const Scenario& scenario_;
  RunObserver observer_;
  std::vector<Fault> faults_;
  std::optional<JobSet> job_set_;
};

/// Passes the progress of a further run on under that run's name.
RunObserver as_rerun(const RunObserver& observer, std::string name) {
  if (!observer) return {};
  return [&observer, name = std::move(name)](RunProgress progress) {
    progress.rerun = name;
    observer(progress);
  };
}

Result simulate_once(const Scenario& scenario, const RunOptions& options) {
  Simulation simulation(scenario, options.timeline, options.observer);
  JobSet& job_set = simulation.prepare();
  check_keys_and_metrics(scenario, simulation.context, job_set);
  Inventory inventory = simulation.inventory();
  const Meter meter(simulation.hardware);
  simulation.run();
  if (simulation.hardware.corruption_is_due())
    simulation.context.note("Nothing was corrupted: the run has too few transfers of real bytes.");
  if (const std::int64_t bulk = simulation.hardware.bulk_folds(); bulk > 0) {
    simulation.context.note(fmt::format(
        "{} met other traffic or a fault, and ran as bulk flows. That is usually within 3% of "
        "sending each message; to send them, raise simulation.fold_messages until this note goes.",
        counted(bulk, "folded collective")));
  }
  if (const auto incast = incast_note(simulation.hardware.network()))
    simulation.context.note(*incast);
  Findings findings = job_set.findings();
  if (scenario.workloads) findings.bottleneck = meter.bottleneck().story;
  std::optional<PacketSummary> packets = simulation.hardware.network().packet_summary();
  if (!packets && scenario.settings.fidelity == Fidelity::packet) packets.emplace();
  if (packets && !packets->congestion.empty()) findings.bottleneck += ' ' + packets->congestion;
  if (packets && packets->has_flows)
    simulation.context.note(
        "Reductions in switches and traffic through pooled memory ran as flows, which do not meet "
        "the packets.");
  const bool used_network = !meter.network_families().empty();
  std::vector<std::string> technologies;
  std::vector<Usage> classes = meter.classes();
  technologies.reserve(classes.size());
  for (const Usage& used : classes) technologies.push_back(used.technology);
  const std::vector<std::string> mechanisms = mechanisms_of(
      scenario.document, simulation.system.machine, technologies, meter.critical_path());
  const bool is_measured = unmeasured_among(mechanisms).empty();
  std::vector<WorkloadRun> runs = job_set.take_runs();
  for (WorkloadRun& run : runs)
    add_uncertainty(kind_of(scenario.workloads[run.name()]).name, used_network, is_measured,
                    run.findings.table);
  if (runs.empty()) {
    add_uncertainty(kind_of(scenario.workload).name, used_network, is_measured, findings.table);
    add_tokens_per_usd(inventory.bill, findings.table);
  }
  std::optional<Accuracy> accuracy;
  if (job_set.measured())
    accuracy = hold_against(*job_set.measured(), findings.table, simulation.notes);
  return {.name = scenario.name,
          .scenario = {used_part_of(scenario.document, *simulation.context.key_effects),
                       scenario.document.file()},
          .file_hashes = simulation.files.hashes(),
          .setting = used_network
                         ? fmt::format("{}, {}", findings.who, network_text(simulation.system))
                         : findings.who,
          .used_network = used_network,
          .mechanisms = mechanisms,
          .time = meter.elapsed(),
          .table = std::move(findings.table),
          .bottleneck = std::move(findings.bottleneck),
          .latency = std::move(findings.latency),
          .classes = std::move(classes),
          .links = meter.links(options.links, packets.has_value()),
          .packets = packets ? std::optional(packets->counts) : std::nullopt,
          .explanation =
              explain_run(std::move(inventory), simulation.hardware, meter, simulation.notes),
          .map = link_map(simulation.hardware, meter, scenario.system),
          .accuracy = std::move(accuracy),
          .notes = std::move(simulation.notes),
          .workloads = std::move(runs),
          .files_digest = simulation.files.digest()};
}

void rerun_alone(const Scenario& scenario, WorkloadRun& run, std::vector<std::string>& notes,
                 const RunObserver& observer) {
  const Scenario alone = alone_in(scenario, run);
  Simulation simulation(alone, nullptr, as_rerun(observer, spec::in_quotes(run.name()) + " alone"));
  JobSet& job_set = simulation.prepare();
  try {
    simulation.run();
    run.compare_with_alone(job_set.end().since_start() - run.start, job_set.findings().table);
  } catch (const SimulationError& error) {
    // Alone it keeps another pace, and so may meet a fault that it otherwise misses.
    notes.push_back(
        fmt::format("Alone, {} does not finish: {}", spec::in_quotes(run.name()), error.what()));
  }
}

Result simulate(const Scenario& scenario, const RunOptions& options) {
  Result result = simulate_once(scenario, options);
  if (result.workloads.empty()) return result;
  for (WorkloadRun& run : result.workloads)
    rerun_alone(scenario, run, result.notes, options.observer);
  result.table = merged_rows(result.workloads);
  result.bottleneck =
      fmt::format("{} Bottleneck: {}", slowdown_story(result.workloads), result.bottleneck);
  return result;
}

void test_expectations(std::span<const Expectation> expectations, Result& result) {
  if (expectations.empty()) return;
  const Figures figures(spec::Value(json_without_rows(result), ""), &result.table);
  for (const Expectation& expectation : expectations) {
    const Verdict& verdict = result.verdicts.emplace_back(test_expectation(expectation, figures));
    if (verdict.unknown_metric) expectation.source["metric"].fail(verdict.finding);
  }
}

void apply_upgrade(const Upgrade& upgrade, Machine& machine) {
  for (int index = 0; index < std::ssize(machine.link_classes()); ++index) {
    const LinkClass& each = machine.link_classes()[index];
    if (each.name != upgrade.link_class || each.model.name != upgrade.technology) continue;
    LinkModel better = each.model;
    if (upgrade.doubles_bandwidth) {
      better.bandwidth = data_rate(better) * 2;
    } else {
      better.latency = better.latency / 2;
    }
    machine.replace_link_model(index, std::move(better));
  }
}

/// Reruns the scenario with each class of link that `result` used twice as fast, and again with
/// half its latency. The best upgrade comes first.
std::vector<Upgrade> try_upgrades(Scenario scenario, const Result& result,
                                  const RunObserver& observer) {
  std::vector<Upgrade> upgrades;
  for (const Usage& used : result.classes) {
    if (used.is_memory || used.utilization == 0 || result.time == Duration(0)) continue;
    for (const bool doubles_bandwidth : {true, false})
      upgrades.push_back({used.name, used.technology, doubles_bandwidth});
  }
  scenario.settings.payload = PayloadMode::none;
  int number = 0;
  for (Upgrade& upgrade : upgrades) {
    scenario.alter_machine = [&](Machine& machine) { apply_upgrade(upgrade, machine); };
    const std::string name = fmt::format("upgrade {} of {}", ++number, upgrades.size());
    upgrade.time = simulate_once(scenario, {.observer = as_rerun(observer, name)}).time;
    upgrade.gain = 1 - upgrade.time / result.time;
  }
  std::ranges::stable_sort(upgrades, {}, &Upgrade::time);
  return upgrades;
}

/// Reruns the scenario with the forced choice that promises most. It is advised only if it pays.
std::optional<TuningAdvice> try_tuning(Scenario scenario, TunerTrial trial, Duration time,
                                       const RunObserver& observer) {
  constexpr double least_gain = 0.02;
  trial.forced = trial.most_promising();
  if (!trial.forced) return std::nullopt;
  scenario.tuner_trial = &trial;
  scenario.settings.payload = PayloadMode::none;
  const Duration forced = simulate_once(scenario, {.observer = as_rerun(observer, "tuning")}).time;
  if (forced >= time * (1 - least_gain)) return std::nullopt;
  return TuningAdvice{trial.forced->variables(), forced, 1 - forced / time};
}

}  // namespace

Result evaluate(const Scenario& scenario, const RunOptions& options) {
  return within_memory(scenario.document, [&] {
    if (options.times_only) {
      Scenario bare = scenario;
      bare.settings.payload = PayloadMode::none;
      return simulate(bare, options);
    }
    TunerTrial trial;
    Scenario surveyed = scenario;
    if (options.upgrades) surveyed.tuner_trial = &trial;
    Result result = simulate(surveyed, options);
    test_expectations(scenario.expectations, result);
    if (!options.upgrades) return result;
    result.explanation.upgrades = try_upgrades(scenario, result, options.observer);
    result.explanation.tuning = try_tuning(scenario, trial, result.time, options.observer);
    return result;
  });
}

CheckedScenario check_scenario(const Scenario& scenario,
                               const std::function<void(Workload&)>& inspect) {
  return within_memory(scenario.document, [&] {
    Simulation simulation(scenario, nullptr, {});
    spec::Value outline;
    if (scenario.workload || scenario.workloads) {
      JobSet& job_set = simulation.prepare();
      outline = check_keys_and_metrics(scenario, simulation.context, job_set);
      job_set.for_each(inspect);
    } else {
      simulation.context.note("There is no workload, so only `topo` and `exec` can use it.");
    }
    spec::Json system = inventory_json(simulation.inventory());
    system.erase("gpus_used");
    return CheckedScenario{std::move(simulation.notes),
                           simulation.files,
                           *simulation.context.key_effects,
                           std::move(outline),
                           {std::move(system), ""}};
  });
}

}  // namespace fabricast
