#include "sim/study/run/job_set.hpp"

#include <algorithm>

#include "sim/study/measured/uncertainty.hpp"
#include "sim/workloads/framework/kinds.hpp"

namespace fabricast {
namespace {

/// Each is simulated once more, alone.
constexpr std::size_t max_workloads = 1024;

}  // namespace

JobSet::JobSet(const Scenario& scenario, const WorkloadContext& context)
    : measured_(scenario.measured), named_(scenario.workloads) {
  if (!named_) {
    add(measured_ ? settle_measured(*measured_, scenario.workload, context) : scenario.workload,
        scenario.tenancy, context);
    return;
  }
  const spec::Value& all = scenario.workloads;
  if (!all.is_object() || all.members().empty() || all["kind"].is_text())
    all.fail_expecting(R"(workloads by name, such as {"job": {"kind": ...}, "noise": {...}})");
  if (all.members().size() > max_workloads)
    all.fail("more than " + counted(max_workloads, "workload") + "; use fewer");
  for (const auto& [name, value] : all.members()) {
    if (name.empty()) all.fail("a name is empty; give each workload one");
    add(value, entries_.empty() ? Tenancy(name) : entries_.back().context.tenancy->next(name),
        context);
  }
}

void JobSet::add(const spec::Value& value, const Tenancy& tenancy, const WorkloadContext& context) {
  Entry& entry = entries_.emplace_back(Entry{value, tenancy, context});
  entry.context.tenancy = std::make_shared<Tenancy>(tenancy);
  entry.workload = make_workload(value, entry.context);
}

void JobSet::for_each(const std::function<void(Workload&)>& visit) {
  for (const Entry& entry : entries_) visit(*entry.workload);
}

std::optional<std::vector<Table>> JobSet::empty_tables() {
  std::vector<Table> tables;
  for (const Entry& entry : entries_) {
    std::optional<Table> table = entry.workload->empty_table();
    if (!table) return std::nullopt;
    add_uncertainty(kind_of(entry.value).name, false, false,
                    tables.emplace_back(std::move(*table)));
  }
  return tables;
}

std::vector<Table> JobSet::planned_rows() const {
  std::vector<Table> tables;
  tables.reserve(entries_.size());
  for (const Entry& entry : entries_) tables.push_back(entry.workload->planned_rows());
  return tables;
}

void JobSet::start() {
  for (Entry& entry : entries_) {
    Engine& engine = entry.context.hardware.engine();
    engine.after(
        start_of(entry.value),
        [&] {
          entry.started = true;
          entry.context.hardware.set_traffic_class(traffic_class_of(entry.value));
          entry.workload->start([&] {
            entry.end = engine.now();
            entry.ended = true;
          });
        },
        categories::idle);
  }
}

std::optional<double> JobSet::fraction_simulated() const {
  double least = 1;
  for (const Entry& entry : entries_) {
    if (entry.ended) continue;
    const auto fraction = entry.started ? entry.workload->fraction_simulated() : std::nullopt;
    if (!fraction) return std::nullopt;
    least = std::min(least, *fraction);
  }
  return least;
}

Time JobSet::end() const {
  Time last;
  for (const Entry& entry : entries_) last = std::max(last, entry.end);
  return last;
}

Findings JobSet::findings() {
  if (!named_) return entries_[0].workload->findings();
  return {.who = counted(std::ssize(entries_), "workload")};
}

std::vector<WorkloadRun> JobSet::take_runs() {
  std::vector<WorkloadRun> runs;
  if (!named_) return runs;
  for (const Entry& entry : entries_) {
    const Duration start = start_of(entry.value);
    runs.push_back({.tenancy = entry.arrival,
                    .nodes = entry.context.tenancy->nodes(entry.context.hardware.machine()),
                    .start = start,
                    .time = entry.end.since_start() - start,
                    .findings = entry.workload->findings()});
  }
  return runs;
}

Scenario alone_in(Scenario scenario, const WorkloadRun& run) {
  scenario.workload = scenario.workloads[run.name()];
  scenario.workloads = {};
  scenario.tenancy = run.tenancy;
  scenario.settings.payload = PayloadMode::none;
  return scenario;
}

}  // namespace fabricast
