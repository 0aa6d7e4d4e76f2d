#include "sim/study/run/outline.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "sim/study/results/result.hpp"
#include "sim/study/run/token_price.hpp"

namespace fabricast {
namespace {

/// An outline has one item in each list, since only a run tells how long the lists are.
std::string with_first_items(const std::string& metric) {
  std::vector<std::string_view> steps = spec::split(metric, ".");
  std::ranges::replace_if(
      steps, [](auto step) { return spec::parse_number<int>(step).has_value(); }, "0");
  return fmt::format("{}", fmt::join(steps, "."));
}

bool outline_has(const Figures& outline, const std::string& metric) {
  std::string_view path = metric;
  if (path.starts_with(whole_run_prefix)) path.remove_prefix(whole_run_prefix.size());
  // These parts of a result have no fixed names, and are looked up after the run.
  for (const char* part : {"scenario.", "sha256.", "map."}) {
    if (path.starts_with(part)) return true;
  }
  // Workloads differ in their figures, so the outline lists them all.
  return outline.has_column(metric) || outline.whole(metric) != Cell() ||
         outline.whole(with_first_items(metric)) != Cell();
}

void add_new_names(std::vector<std::string>& names, std::span<const std::string> more) {
  for (const std::string& name : more) spec::add_once(names, name);
}

/// A workload that plans no rows gets one empty row, which meets any condition.
spec::Json planned_rows_json(const JobSet& job_set) {
  spec::Json rows = spec::Json::array();
  for (const Table& table : job_set.planned_rows()) {
    if (table.rows() == 0) rows.push_back(spec::Json::object());
    for (std::size_t row = 0; row < table.rows(); ++row) rows.push_back(row_json(table, row));
  }
  return rows;
}

}  // namespace

spec::Value result_outline(const Scenario& scenario, JobSet& job_set) {
  std::optional<std::vector<Table>> tables = job_set.empty_tables();
  if (!tables) return {};
  const std::string word = "?";
  const Usage link{.busiest = word};
  LatencyProfile latency{.histogram = {0}};
  latency.quantiles.emplace_back();
  latency.stages.emplace_back();
  Result result{
      .classes = {link, {.busiest = word, .is_memory = true}}, .links = {link}, .notes = {word}};
  result.explanation.critical_path.push_back({.link_class = word, .technology = word});
  result.explanation.system.routing = word;
  result.explanation.system.bill.lines.emplace_back();
  result.explanation.system.bill.notes.push_back(word);
  if (scenario.settings.fidelity == Fidelity::packet) {
    result.packets.emplace();
    result.links.front().port.emplace();
  }
  if (scenario.workloads) {
    for (Table& table : *tables) {
      WorkloadRun& run = result.workloads.emplace_back(WorkloadRun{.nodes = {0}});
      run.findings = {.table = std::move(table), .latency = latency};
      run.compare_with_alone({}, {});
    }
    result.table = merged_rows(result.workloads);
  } else {
    result.table = std::move(tables->front());
    add_tokens_per_usd({}, result.table);
    result.latency = latency;
  }
  if (job_set.measured()) {
    result.accuracy = hold_against(*job_set.measured(), result.table, result.notes);
    result.accuracy->points.push_back({.measured = 1});
  }
  spec::Json outline = json_without_rows(result);
  outline["bottleneck_row"] = 0;
  outline["unmeasured"] = spec::Json::array({word});
  outline["planned_rows"] = planned_rows_json(job_set);
  return {std::move(outline), scenario.document.file()};
}

bool may_select_a_row(const Figures& outline, const Conditions& where) {
  return std::ranges::any_of(outline.result()["planned_rows"].json(), [&](const spec::Json& row) {
    return std::ranges::all_of(where, [&](const auto& condition) {
      return !row.contains(condition.first) ||
             meets_condition(cell_of(row[condition.first]), condition.first, condition.second);
    });
  });
}

bool holds_no_numbers(const Figures& outline, const std::string& metric) {
  constexpr auto word_columns = std::to_array<std::string_view>(
      {"workload", "name", "kind", "call", "device", "link", "transfer", "transport", "algorithm",
       "protocol", "detail", "decomposition", "process_grid", "bottleneck", "explanation", "fits",
       "verified"});
  if (outline.has_column(metric)) return std::ranges::count(word_columns, metric) > 0;
  const Cell figure = outline.whole(with_first_items(metric));
  return figure != Cell() && !number_in(figure);
}

const Figures& require_metric(std::span<const Figures> outlines, const spec::Value& source,
                              const std::string& metric, const Conditions& where,
                              std::vector<std::string> point_names) {
  const auto found = std::ranges::find_if(
      outlines, [&](const Figures& outline) { return outline_has(outline, metric); });
  if (found == outlines.end()) {
    std::vector<std::string> known;
    for (const Figures& outline : outlines) add_new_names(known, outline.metric_names());
    source.fail(fmt::format("unknown metric {}; {}", spec::in_quotes(metric),
                            spec::suggest(metric, known)));
  }
  for (const Figures& outline : outlines) add_new_names(point_names, outline.columns());
  for (const auto& [name, wanted] : where) {
    if (std::ranges::count(point_names, name) == 0)
      wanted.fail("there is no such column; " + spec::suggest(name, point_names));
  }
  return *found;
}

}  // namespace fabricast
