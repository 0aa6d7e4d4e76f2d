#include "sim/study/results/slowdown.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <cmath>

#include "base/quantity_text.hpp"
#include "sim/study/results/flow_completion.hpp"

namespace fabricast {
namespace {

/// Closer to 1 than this, a slowdown prints as 1.00.
constexpr double least_slowdown_told = 0.005;

/// How long a row took, in microseconds, if its kind of row has a duration.
std::optional<double> duration_in(const Table& table, std::size_t row) {
  const auto field = [&](std::string_view name) {
    const auto column = table.find(name);
    return column ? number_in(table.row(row)[*column]) : std::nullopt;
  };
  if (const auto time = field("time_us")) return time;
  if (const auto latency = field("latency_ns")) return *latency / 1e3;
  const auto start = field("start_us");
  const auto end = field("end_us");
  if (!start || !end) return std::nullopt;
  return in_us(microseconds(*end) - microseconds(*start));
}

std::optional<double> slowdown_of(std::optional<double> together, std::optional<double> alone) {
  if (!together || !alone) return std::nullopt;
  if (*together == *alone) return 1;
  return *alone > 0 ? std::optional(*together / *alone) : std::nullopt;
}

std::optional<double> alone_us(const WorkloadRun& run) {
  return run.alone ? std::optional(in_us(*run.alone)) : std::nullopt;
}

template <class Result>
Result number_or_null(std::optional<double> number) {
  return number ? Result(*number) : Result();
}

std::string slowdown_sentence(const WorkloadRun& run) {
  const std::string took =
      fmt::format("{} took {}", spec::in_quotes(run.name()), spec::to_text(run.time));
  const auto slowdown = slowdown_of(in_us(run.time), alone_us(run));
  if (!slowdown) return took + '.';
  if (std::abs(*slowdown - 1) < least_slowdown_told) return took + ", as it does alone.";
  return fmt::format("{}, {:.2f} times its {} alone.", took, *slowdown, spec::to_text(*run.alone));
}

}  // namespace

void WorkloadRun::compare_with_alone(Duration time_alone, const Table& rows_alone) {
  alone = time_alone;
  Table& table = findings.table;
  std::vector<Cell> times;
  std::vector<Cell> slowdowns;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const auto own = duration_in(rows_alone, row);
    times.push_back(number_or_null<Cell>(own));
    slowdowns.push_back(number_or_null<Cell>(slowdown_of(duration_in(table, row), own)));
  }
  table.add_column({"alone_us", "alone"}, std::move(times));
  table.add_column({"slowdown", "slowdown"}, std::move(slowdowns));
}

Table merged_rows(std::span<const WorkloadRun> runs) {
  Table merged({Column{"workload", "workload"}});
  for (const WorkloadRun& run : runs) {
    for (const Column& column : run.findings.table.columns()) {
      if (!merged.find(column.name)) merged.add_column(column, {});
    }
  }
  for (const WorkloadRun& run : runs) {
    const Table& table = run.findings.table;
    std::vector<std::size_t> places;
    for (const Column& column : table.columns()) places.push_back(*merged.find(column.name));
    std::vector<Cell> cells(merged.columns().size());
    cells[0] = run.name();
    for (std::size_t row = 0; row < table.rows(); ++row) {
      for (std::size_t i = 0; i < places.size(); ++i) cells[places[i]] = table.row(row)[i];
      merged.append(cells);
    }
  }
  return merged;
}

spec::Json runs_json(std::span<const WorkloadRun> runs) {
  spec::Json list = spec::Json::array();
  for (const WorkloadRun& run : runs) {
    const auto alone = alone_us(run);
    list.push_back({{"name", run.name()},
                    {"start_us", in_us(run.start)},
                    {"time_us", in_us(run.time)},
                    {"alone_us", number_or_null<spec::Json>(alone)},
                    {"slowdown", number_or_null<spec::Json>(slowdown_of(in_us(run.time), alone))},
                    {"setting", run.findings.who},
                    {"bottleneck", run.findings.bottleneck},
                    {"nodes", run.nodes}});
    if (const auto completion = flow_completion(run.findings.table))
      list.back()["fct"] = flow_completion_json(*completion);
  }
  return list;
}

std::string slowdown_story(std::span<const WorkloadRun> runs) {
  std::string story;
  for (const WorkloadRun& run : runs) story += (story.empty() ? "" : " ") + slowdown_sentence(run);
  return story;
}

}  // namespace fabricast
