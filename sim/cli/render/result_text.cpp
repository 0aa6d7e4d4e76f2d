#include "sim/cli/render/result_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "base/quantity_text.hpp"
#include "sim/cli/render/terminal.hpp"
#include "sim/study/results/columns.hpp"
#include "sim/study/results/flow_completion.hpp"
#include "sim/workloads/framework/workload.hpp"

namespace fabricast::cli {
namespace {

constexpr std::size_t max_rows_shown = 48;
constexpr std::size_t rows_at_each_end = 8;

bool worth_showing(const Table& table, std::size_t column) {
  if (table.columns()[column].heading.empty()) return false;
  if (table.columns()[column].name == "verified") return true;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    if (table.row(row)[column] != Cell()) return true;
  }
  return false;
}

/// The spread of the last outcome that is a time, which says when things ended.
std::string spread_text(const Table& table) {
  const auto columns = table.columns();
  const auto last = std::find_if(columns.rbegin(), columns.rend(), [](const Column& column) {
    return column.unit == Column::Unit::microseconds && column.role() == Column::Role::outcome;
  });
  if (last == columns.rend()) return "";
  std::vector<double> times;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    if (const auto time = number_in(table.row(row)[columns.rend() - last - 1]))
      times.push_back(*time);
  }
  if (times.empty()) return "";
  std::sort(times.begin(), times.end());
  const auto at = [&](std::size_t percent) {
    return cell_text(*last, times[(times.size() - 1) * percent / 100]);
  };
  const double mean =
      std::accumulate(times.begin(), times.end(), 0.0) / static_cast<double>(times.size());
  return fmt::format("{}: least {}, median {}, mean {}, 99th percentile {}, most {}.\n",
                     last->heading, at(0), at(50), cell_text(*last, mean), at(99), at(100));
}

std::string error_text(const ErrorSummary& summary) {
  return fmt::format("median {:.1f}%, worst {:.1f}% at {}, over {}", summary.median_percent,
                     summary.worst_percent, key_text(summary.worst_at),
                     counted(static_cast<std::int64_t>(summary.points), "point"));
}

/// Empty without a profile.
std::string stages_text(const std::optional<LatencyProfile>& profile) {
  if (!profile) return "";
  Table table({{"stage", "stage"}, {"mean_us", "mean"}, {"max_us", "longest"}});
  for (const auto& [name, mean, longest] : profile->stages)
    table.add_row({name, in_us(mean), in_us(longest)});
  return '\n' + table_text(table, true);
}

/// It is empty for a few flows, whose rows say as much.
std::string flow_slowdowns_text(const Table& flows) {
  constexpr std::size_t min_flows = 10;
  std::optional<FlowCompletion> completion = flow_completion(flows);
  if (!completion || flows.rows() < min_flows) return "";
  if (completion->by_size.size() > 1) completion->by_size.push_back(completion->all);
  Table table({{"size", "flow size"},
               {"flows", "flows"},
               {"slowdown_p50", "median slowdown"},
               {"slowdown_p99", "99th percentile"}});
  for (const SlowdownSpread& spread : completion->by_size)
    table.add_row({std::string(spread.label), spread.flows, spread.median, spread.p99});
  return '\n' + table_text(table, true);
}

std::string workload_text(const Table& table, const std::optional<LatencyProfile>& latency,
                          bool all_rows) {
  return table_text(table, all_rows) + stages_text(latency) + flow_slowdowns_text(table);
}

/// The kinds have different columns, so each workload gets its own table.
std::string tables_text(const Result& result, bool all_rows) {
  if (result.workloads.empty()) return workload_text(result.table, result.latency, all_rows);
  std::string text;
  for (const WorkloadRun& run : result.workloads) {
    text += fmt::format("{}{} ({}{})\n{}  {}\n", text.empty() ? "" : "\n", printable(run.name()),
                        printable(run.findings.who),
                        run.start > Duration(0) ? ", from " + spec::to_text(run.start) : "",
                        workload_text(run.findings.table, run.findings.latency, all_rows),
                        printable(run.findings.bottleneck));
  }
  return text;
}

}  // namespace

std::string cell_text(const Column& column, const Cell& cell) {
  if (column.name == "verified") {
    if (cell == Cell()) return "not run";
    return cell == Cell(true) ? "ok" : "WRONG";
  }
  if (const auto* words = std::get_if<std::string>(&cell)) return *words;
  if (const auto* truth = std::get_if<bool>(&cell)) return *truth ? "yes" : "no";
  const std::optional<double> number = number_in(cell);
  if (!number) return "";
  if (column.name == "uncertainty") return fmt::format("{:.0f}%", 100 * *number);
  using Unit = Column::Unit;
  // The headings of the other columns state their units.
  for (const Unit unit : {Unit::bytes, Unit::microseconds, Unit::hertz, Unit::fraction,
                          Unit::percent, Unit::signed_percent, Unit::dollars}) {
    if (column.unit == unit) return amount_text(unit, *number);
  }
  const auto* whole = std::get_if<std::int64_t>(&cell);
  return whole != nullptr ? std::to_string(*whole) : three_digits(*number);
}

std::string table_text(const Table& table, bool all_rows) {
  std::vector<std::size_t> shown;
  std::string alignment;
  Lines lines(1);
  for (std::size_t column = 0; column < table.columns().size(); ++column) {
    if (table.rows() == 0 || !worth_showing(table, column)) continue;
    shown.push_back(column);
    const bool words = std::holds_alternative<std::string>(table.row(0)[column]) ||
                       table.columns()[column].name == "verified";
    alignment += words ? '<' : '>';
    lines[0].push_back(table.columns()[column].heading);
  }
  const bool cut = !all_rows && table.rows() > max_rows_shown;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    if (cut && row == rows_at_each_end) {
      lines.push_back({"..."});
      row = table.rows() - rows_at_each_end;
    }
    std::vector<std::string>& line = lines.emplace_back();
    for (const std::size_t column : shown)
      line.push_back(cell_text(table.columns()[column], table.row(row)[column]));
  }
  const std::string text = aligned(std::move(lines), alignment, "  ");
  return cut ? fmt::format("{}\n{} rows; --all-rows or --json shows them all.\n{}", text,
                           table.rows(), spread_text(table))
             : text;
}

std::string result_text(const Result& result, bool all_rows) {
  std::string text =
      fmt::format("{} ({})\n\n{}\n{}\n", printable(result.name), printable(result.setting),
                  tables_text(result, all_rows), printable(result.bottleneck));
  text += explanation_text(result.explanation, result.time);
  if (const std::optional<PacketCounts>& packets = result.packets) {
    text += fmt::format(
        "Packets: {} sent, {} marked, {} trimmed, {} dropped, {} sent again; {} pauses.\n",
        packets->sent, packets->marked, packets->trimmed, packets->dropped, packets->retransmitted,
        packets->pauses);
  }
  if (result.accuracy && !result.accuracy->points.empty()) {
    text += fmt::format("Absolute error: {}.\n", error_text(summarise(result.accuracy->points)));
    if (!result.accuracy->source.empty())
      text += fmt::format("Measured: {}\n", printable(result.accuracy->source));
  }
  return text + notes_text(result.notes);
}

}  // namespace fabricast::cli
