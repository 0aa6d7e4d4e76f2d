#include "sim/study/sweep/ranking_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "sim/study/sweep/answer.hpp"
#include "sim/study/sweep/ranking.hpp"

namespace fabricast {
namespace {

/// A mean over seeds rounds up, so that a rare loss does not read as none.
std::string loss_text(double events) {
  return fmt::format("{:.0f}", std::ceil(events * (1 - 1e-12)));
}

bool has_failed(const Standing& standing, std::span<const PointFindings> points) {
  return std::ranges::any_of(standing.points,
                             [&](std::size_t index) { return points[index].fails(); });
}

std::string worst_status(const Standing& standing, const SweepFindings& findings) {
  if (has_failed(standing, findings.points)) return "failed";
  if (!standing.fits) return "does not fit";
  const Standing* rerun = findings.rerun_of(standing);
  return rerun != nullptr && has_failed(*rerun, findings.confirmation->points)
             ? "failed with packets"
             : "";
}

/// A standing's figure with packets, its change and its rank. They are empty without a rerun.
std::array<std::string, 3> rerun_texts(const Standing& standing, const SweepFindings& findings) {
  const Standing* rerun = findings.rerun_of(standing);
  if (rerun == nullptr) return {};
  return {findings.rank_by.amount(rerun->mean), relative_text(rerun->mean, standing.mean),
          std::to_string(rerun - findings.confirmation->ranking.data() + 1)};
}

/// Returns the range of a design's metric over its seeds, or nothing if it has one seed.
std::string seeds_text(const Standing& one, const RankBy& rank_by) {
  if (one.points.size() == 1) return "";
  const std::string least = rank_by.amount(one.min);
  const std::string most = rank_by.amount(one.max);
  return least == most ? fmt::format("alike in {}", one.points.size())
                       : fmt::format("{} to {} in {}", least, most, one.points.size());
}

using AddColumn = std::function<void(const std::string& heading, bool numeric,
                                     const std::function<std::string(const Standing&)>& text)>;

std::string metric_heading(std::string_view metric) {
  return std::string(
      metric.substr(metric.starts_with(whole_run_prefix) ? whole_run_prefix.size() : 0));
}

void add_cost_columns(const SweepFindings& findings, std::span<const Standing> shown,
                      const AddColumn& add_column) {
  if (std::ranges::none_of(shown, [](const Standing& one) { return one.cost_usd > 0.0; })) return;
  const auto dollars = [](std::optional<double> usd) {
    return usd ? amount_text(Column::Unit::dollars, *usd) : "";
  };
  const auto network = [&](const Standing& one) {
    return findings.points[one.points[0]].network_cost_usd;
  };
  if (std::ranges::any_of(
          shown, [&](auto& one) { return network(one) > 0.0 && network(one) != one.cost_usd; }))
    add_column("network", true, [&](auto& one) { return dollars(network(one)); });
  add_column("cost", true, [&](auto& one) { return dollars(one.cost_usd); });
  add_column("Pareto", false, [](auto& one) { return one.pareto ? "yes" : ""; });
}

void add_choice_columns(const SweepFindings& findings, const AddColumn& add_column) {
  if (!findings.chosen) return;
  const Choose& choose = *findings.rank_by.choose;
  if (choose.by != "system.cost_usd" && choose.by != "system.network_cost_usd") {
    add_column(metric_heading(choose.by), true, [&](const Standing& one) {
      return one.by ? amount_text(choose.meaning.unit, *one.by) : "";
    });
  }
  add_column(fmt::format("within {:g}%", 100 * choose.within), false, [&](const Standing& one) {
    if (&one == &findings.ranking[*findings.chosen]) return "chosen";
    return one.within ? "yes" : "";
  });
}

}  // namespace

RankingTable ranking_table(const SweepFindings& findings, std::size_t max_rows) {
  const std::span<const Standing> all = findings.ranking;
  if (all.empty()) return {};
  // The chosen line is shown however far down it is.
  const std::span shown = all.first(std::min(max_rows, all.size()));
  std::vector<const Standing*> rows;
  rows.reserve(shown.size() + 1);
  for (const Standing& one : shown) rows.push_back(&one);
  if (findings.chosen >= shown.size()) rows.push_back(&all[*findings.chosen]);
  RankingTable table{std::vector<std::vector<std::string>>(rows.size() + 1)};
  const AddColumn add_column = [&](const std::string& heading, bool numeric, const auto& text) {
    if (std::ranges::all_of(rows, [&](const Standing* one) { return text(*one).empty(); })) return;
    table.alignment += numeric ? '>' : '<';
    table.lines[0].push_back(heading);
    for (std::size_t row = 0; row < rows.size(); ++row)
      table.lines[row + 1].push_back(text(*rows[row]));
  };
  const RankBy& rank_by = findings.rank_by;
  add_column("rank", true, [&](auto& one) { return std::to_string(&one - all.data() + 1); });
  add_column("design", false, [](auto& one) { return one.at.design.value_or(""); });
  const Conditions settings = all[0].at.settings();
  for (std::size_t axis = 0; axis < settings.size(); ++axis) {
    add_column(settings[axis].first, false,
               [&](auto& one) { return bare_text(one.at.settings()[axis].second); });
  }
  add_column(metric_heading(rank_by.metric) + (rank_by.per.empty() ? "" : " per " + rank_by.per),
             true, [&](auto& one) { return rank_by.amount(one.mean); });
  add_column("against best", true, [&](auto& one) {
    return &one == shown.data() ? "" : relative_text(one.mean, shown[0].mean);
  });
  constexpr std::array rerun_headings{"with packets", "against flows", "rank with packets"};
  for (std::size_t i = 0; i < rerun_headings.size(); ++i)
    add_column(rerun_headings[i], true, [&](auto& one) { return rerun_texts(one, findings)[i]; });
  add_column("uncertainty", true, [&](auto& one) {
    const std::optional<double>& share = findings.points[one.points[0]].uncertainty;
    return share ? fmt::format("{:.0f}%", 100 * *share) : "";
  });
  add_column("over seeds", false, [&](auto& one) { return seeds_text(one, rank_by); });
  if (std::ranges::any_of(shown, [](auto& one) { return drops(one) || one.losses.late > 0; })) {
    add_column("dropped", true, [](auto& one) { return loss_text(one.losses.dropped); });
    add_column("late", true, [](auto& one) { return loss_text(one.losses.late); });
  }
  add_cost_columns(findings, shown, add_column);
  add_choice_columns(findings, add_column);
  add_column("status", false, [&](auto& one) { return worst_status(one, findings); });
  return table;
}

}  // namespace fabricast
