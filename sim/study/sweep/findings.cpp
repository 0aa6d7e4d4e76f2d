#include "sim/study/sweep/findings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "base/config/located_error.hpp"
#include "base/text.hpp"
#include "sim/network/flow/incast_watch.hpp"
#include "sim/study/measured/uncertainty.hpp"
#include "sim/study/sweep/choice.hpp"
#include "sim/study/sweep/faster_links.hpp"
#include "sim/study/sweep/in_order.hpp"
#include "sim/study/sweep/ranking.hpp"

namespace fabricast {
namespace {

/// A run tells the story of one row, which need not be the one that is ranked.
std::string with_row_first(const Figures& figures, std::size_t row, const std::string& story) {
  if (const Cell own = figures.cell(row, "explanation"); own != Cell()) return exact_text(own);
  const Cell cause = figures.cell(row, "bottleneck");
  const bool is_explained = number_in(figures.whole("bottleneck_row")) == row;
  if (figures.rows() == 1 || cause == Cell() || is_explained) return story;
  return fmt::format("At {}: {}. {}", figures.row_label(row), exact_text(cause), story);
}

/// Whether a metric is a time or a rate that the simulation predicts, and not a cost or a count.
bool is_predicted(const RankBy& rank_by) {
  using enum Column::Unit;
  constexpr std::array units{microseconds, nanoseconds, gigabytes_per_second, gigaflops, teraflops,
                             per_second,   hertz};
  return std::ranges::count(units, rank_by.unit) + std::ranges::count(units, rank_by.per_unit) >
             0 ||
         rank_by.metric == "mfu";
}

/// The mean uncertainty of some rows, or of all if none is named. A row weighs as much as its value
/// of the metric, or for a figure of the whole run as much as its time.
std::optional<double> uncertainty_of(const Figures& figures, const Selection& selection) {
  if (!figures.has_column("uncertainty")) return std::nullopt;
  const bool whole_run = selection.rows.empty();
  double weights = 0;
  double sum = 0;
  for (std::size_t i = 0; i < (whole_run ? figures.rows() : selection.rows.size()); ++i) {
    const auto band = number_in(figures.cell(whole_run ? i : selection.rows[i], "uncertainty"));
    const auto weight = number_in(whole_run ? figures.cell(i, "time_us") : selection.values[i]);
    if (!band || !weight) return std::nullopt;
    weights += *weight;
    sum += *weight * *band;
  }
  return weights > 0 ? std::optional(sum / weights) : std::nullopt;
}

/// Gathers findings point by point, and then settles what only all points together can.
class SweepJudge {
 public:
  explicit SweepJudge(SweepFindings& findings) : findings_(findings) {}

  void add(const Trial& trial, const spec::Value& result) {
    PointFindings& point = findings_.points.emplace_back(
        PointFindings{.at = trial.point.at, .key = trial.key, .error = trial.failure});
    if (!result) {
      if (!point.error) point.error = Failure{"its saved result is gone; run the sweep again"};
      // This point might have had the rows that they look for.
      for (const Expectation& expectation : trial.point.expectations) {
        if (point.at.narrow(expectation.where)) selecting_.insert(expectation.text());
      }
      return;
    }
    const Figures figures(result);
    point.cost_usd = number_in(figures.whole("system.cost_usd"));
    point.network_cost_usd = number_in(figures.whole("system.network_cost_usd"));
    for (const spec::Value& item : result["unmeasured"].items())
      point.unmeasured.push_back(item.text());
    for (const spec::Value& note : result["notes"].items())
      point.has_incast = point.has_incast || note.text().starts_with(incast_note_opening);
    point.losses = losses_in(figures);
    point.gpus = figures.whole("system.gpus");
    point.gpus_used = figures.whole("system.gpus_used");
    point.bottleneck = exact_text(figures.whole("bottleneck"));
    point.exceeds_memory = figures.rows_without("fits") > 0;
    if (const std::int64_t wrong = figures.rows_without("verified"))
      point.failures.push_back("The payload is wrong in " + counted(wrong, "row"));
    for (const Expectation& expectation : trial.point.expectations)
      test(point, expectation, figures);
    find_value(point, figures);
  }

  void settle_expectations(Scope scope) {
    const bool whole = scope == Scope::sweep || scope == Scope::search;
    for (PointFindings& point : findings_.points) {
      std::erase_if(point.verdicts, [&](const Verdict& verdict) {
        return verdict.tested == 0 && (!whole || selecting_.contains(verdict.expectation.text()));
      });
      point.misses_expectation = !std::ranges::all_of(point.verdicts, &Verdict::passed);
      // A wrong payload is a failure wherever it is found.
      point.ruled_out = point.misses_expectation && point.failures.empty() &&
                        (scope == Scope::search || !point.at.tuned.empty());
      for (const Verdict& verdict : point.verdicts) {
        if (!verdict.passed()) point.failures.push_back(verdict.message());
        if (!verdict.unknown_metric) continue;
        spec::add_once(
            findings_.bad_inputs,
            spec::LocatedError(verdict.expectation.source["metric"], verdict.finding).what());
      }
    }
    for (const auto& [text, applies] : applies_) {
      if (applies || scope != Scope::sweep || selecting_.contains(text)) continue;
      findings_.failures.push_back(
          fmt::format("Expected {}: it selects no row, as there is no such point", text));
    }
  }

  void settle_measure(bool whole) {
    findings_.measure = findings_.rank_by.text(combined_rows_);
    const bool any = std::ranges::any_of(
        findings_.points, [](const PointFindings& point) { return point.value.has_value(); });
    if (!any && whole && !no_value_.empty()) {
      findings_.bad_inputs.emplace_back(
          spec::LocatedError(findings_.rank_by.source, no_value_).what());
    } else if (unranked_ > 0) {
      findings_.warnings.push_back(
          fmt::format("`rank_by` leaves out {}: {}.", counted(unranked_, "point"), no_value_));
    }
  }

 private:
  void test(PointFindings& point, Expectation expectation, const Figures& figures) {
    const auto rest = point.at.narrow(expectation.where);
    const std::string text = expectation.text();
    applies_[text] |= rest.has_value();
    if (!rest) return;
    expectation.where = *rest;
    if (point.verdicts.emplace_back(test_expectation(expectation, figures)).tested > 0)
      selecting_.insert(text);
  }

  void find_value(PointFindings& point, const Figures& figures) {
    RankBy& rank_by = findings_.rank_by;
    const auto rest = point.at.narrow(rank_by.where);
    if (!rest) {
      if (no_value_.empty()) no_value_ = "it selects no point; check its `where`";
      return;
    }
    const Selection selection = figures.select(rank_by.metric, *rest);
    if (!selection.values.empty()) rank_by.settle(figures);
    if (rank_by.goal) point.value = rank_by.value_in(figures, *rest);
    if (rank_by.choose) point.by = rank_by.value_of(figures.select(rank_by.choose->by, *rest));
    if (point.value && is_predicted(rank_by)) {
      const bool divisor_has_rows = selection.rows.empty() && !rank_by.per.empty();
      point.uncertainty = uncertainty_of(
          figures, divisor_has_rows ? figures.select(rank_by.per, *rest) : selection);
    }
    if (selection.rows.size() == 1)
      point.bottleneck = with_row_first(figures, selection.rows[0], point.bottleneck);
    combined_rows_ = combined_rows_ || selection.values.size() > 1;
    if (point.value) return;
    ++unranked_;
    if (selection.values.empty()) {
      no_value_ = selection.problem;
    } else if (rank_by.goal && rank_by.value_of(selection)) {
      no_value_ = fmt::format("{} is zero or missing, and cannot divide", rank_by.per);
    } else {
      no_value_ =
          rank_by.goal ? rank_by.metric + " is not a number in every row" : rank_by.lack_of_goal();
    }
  }

  SweepFindings& findings_;
  std::map<std::string, bool> applies_;  ///< Whether each expectation names any point.
  std::set<std::string> selecting_;      ///< The expectations that select a row somewhere.
  bool combined_rows_ = false;
  std::int64_t unranked_ = 0;
  std::string no_value_;
};

void warn_if_unequal(SweepFindings& findings, Cell PointFindings::*count, std::string_view what) {
  const PointFindings* first = nullptr;
  for (const PointFindings& point : findings.points) {
    if (point.*count == Cell() || point.lost_tuning() || point.ruled_out) continue;
    if (first == nullptr) first = &point;
    if (point.*count == first->*count) continue;
    findings.warnings.push_back(fmt::format(
        "The points differ in GPUs {}, so they are not like for like: {} for {}, but {} for {}.",
        what, exact_text(first->*count), first->at.without_seed().label(), exact_text(point.*count),
        point.at.without_seed().label()));
    return;
  }
}

void warn_of_twins(SweepFindings& findings) {
  std::map<std::string, const PointFindings*> first_with_key;
  for (const PointFindings& point : findings.points) {
    const auto [first, is_new] = first_with_key.emplace(point.key, &point);
    if (is_new || point.key.empty()) continue;
    findings.warnings.push_back(fmt::format("Two points are the same scenario: {}; and {}.",
                                            first->second->at.label(), point.at.label()));
    return;
  }
}

void warn_of_memory(SweepFindings& findings) {
  const auto exceeds = [](const Standing& standing) { return !standing.fits; };
  const auto best = std::ranges::find_if(findings.ranking, exceeds);
  if (best == findings.ranking.end()) return;
  findings.warnings.push_back(fmt::format(
      R"(The model does not fit in memory at {}, of which the best is {}. They rank last, and "must_fit" skips them.)",
      counted(std::ranges::count_if(findings.ranking, exceeds), "point"), best->at.label()));
}

/// Whether the best line leads the next only by having faster links. A figure per dollar may still
/// turn either way.
bool leads_by_faster_links(const SweepFindings& findings, std::span<const Trial> trials) {
  const Standing& best = findings.ranking[0];
  const Standing& next = findings.ranking[1];
  const Point& winner = trials[best.points[0]].point;
  const Point& second = trials[next.points[0]].point;
  return findings.rank_by.per.empty() && best.mean != next.mean && winner.scenario &&
         second.scenario && differs_only_in_faster_links(winner.scenario(), second.scenario());
}

/// Adds to the answer how far the winner can be trusted.
void add_doubts(SweepFindings& findings, std::span<const Trial> trials) {
  if (findings.ranking.size() < 2 || !is_predicted(findings.rank_by)) return;
  const Standing& best = findings.ranking[0];
  const Standing& next = findings.ranking[1];
  const PointFindings& winner = findings.points[best.points[0]];
  const auto known = std::max(winner.uncertainty, findings.points[next.points[0]].uncertainty);
  const double uncertainty = known.value_or(least_uncertainty());
  const double gap = std::abs(next.mean - best.mean);
  const bool is_close = best.fits == next.fits && best.losses.dropped == next.losses.dropped &&
                        gap < uncertainty * std::abs(best.mean);
  findings.too_close_to_call = is_close && !leads_by_faster_links(findings, trials);
  // A choice already takes the best few to be as good as each other.
  if (findings.too_close_to_call && !findings.chosen) {
    findings.answer += fmt::format(
        " The best two are too close to call: they differ by {:.1f}%, and {} {:.0f}%.",
        100 * gap / std::abs(best.mean),
        known ? "their uncertainty is" : "even the surest kind of prediction has an uncertainty of",
        100 * uncertainty);
  } else if (is_close && !findings.chosen) {
    findings.answer +=
        " The best two differ only in the speed of their links, so their order is certain, but the "
        "size of the gap is not.";
  }
  const Standing& taken = findings.ranking[findings.chosen.value_or(0)];
  const std::vector<std::string>& unmeasured = findings.points[taken.points[0]].unmeasured;
  if (unmeasured.empty()) return;
  findings.answer += fmt::format(" The {} rests on what has no measurement behind it: {}.",
                                 findings.chosen ? "choice" : "best", fmt::join(unmeasured, "; "));
}

/// The seeds that finish may be the lucky ones.
void warn_of_lost_seeds(SweepFindings& findings) {
  std::set<std::string> with_errors;
  for (const PointFindings& point : findings.points) {
    if (point.error) with_errors.insert(point.at.without_seed().identity());
  }
  for (const Standing& standing : findings.ranking) {
    if (!with_errors.contains(standing.at.identity())) continue;
    findings.warnings.push_back(fmt::format(
        "The figure for {} leaves out the seeds that could not finish.", standing.at.label()));
  }
}

}  // namespace

std::string_view PointFindings::status() const {
  if (error) return "error";
  return failures.empty() ? "ok" : "failed";
}

std::string PointFindings::trouble() const {
  if (error) return error->message;
  return fmt::format("{}", fmt::join(failures, "\n"));
}

const Standing* SweepFindings::rerun_of(const Standing& standing) const {
  if (!confirmation) return nullptr;
  const auto found = std::ranges::find(confirmation->ranking, standing.at.identity(),
                                       [](const Standing& one) { return one.at.identity(); });
  return found == confirmation->ranking.end() ? nullptr : &*found;
}

void SweepFindings::for_each_run(
    const std::function<void(const std::string& label, const PointFindings&)>& visit) const {
  for (const PointFindings& point : points) visit(point.at.label(), point);
  if (!confirmation) return;
  for (const PointFindings& point : confirmation->points)
    visit(point.at.label() + ", with packets", point);
}

SweepFindings judge_trials(std::string name, const RankBy& rank_by, std::span<const Trial> trials,
                           const ResultStore& store, Scope scope, std::size_t jobs) {
  SweepFindings findings{std::move(name), rank_by};
  SweepJudge judge(findings);
  make_in_order(
      trials.size(), jobs,
      [&](std::size_t index) {
        return trials[index].failure ? spec::Value() : store.load(trials[index].key);
      },
      [&](std::size_t index, const spec::Value& result) { judge.add(trials[index], result); });
  judge.settle_expectations(scope);
  judge.settle_measure(scope == Scope::sweep || scope == Scope::search);
  findings.ranking = rank_points(findings.points, findings.rank_by, scope == Scope::search);
  for (std::size_t line = 0; line < findings.ranking.size(); ++line) {
    for (const std::size_t index : findings.ranking[line].points) {
      findings.points[index].rank = line + 1;
      if (scope != Scope::shard) findings.points[index].ruled_out = false;
    }
  }
  choose_line(findings);
  // A figure per dollar or per GPU is made for comparing machines of different sizes.
  if (rank_by.per.empty()) {
    warn_if_unequal(findings, &PointFindings::gpus_used, "used");
    warn_if_unequal(findings, &PointFindings::gpus, "installed");
  }
  warn_of_twins(findings);
  warn_of_memory(findings);
  warn_of_lost_seeds(findings);
  findings.answer = choice_sentence(findings);
  add_doubts(findings, trials);
  return findings;
}

}  // namespace fabricast
