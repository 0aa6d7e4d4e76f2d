#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sim/study/sweep/runner.hpp"

namespace fabricast {

/// Events that got no decision, or got it after their deadline.
struct Losses {
  double dropped = 0;
  double late = 0;
};

/// What a sweep found at one point. The result itself stays in the store.
struct PointFindings {
  PointId at;
  std::string key;
  std::optional<Failure> error;
  std::optional<double> value;  ///< The figure that `rank_by` names.
  /// How far off that figure may be, as a share, if the rows that it comes from say so.
  std::optional<double> uncertainty;
  std::vector<std::string> unmeasured;  ///< Its mechanisms that have no measurement behind them.
  std::optional<double> by;             ///< The figure that `choose` names.
  std::optional<double> cost_usd;
  std::optional<double> network_cost_usd;
  Losses losses;
  Cell gpus;
  Cell gpus_used;
  bool exceeds_memory = false;
  bool has_incast = false;  ///< Whether flows met an incast in which packets would differ.
  std::string bottleneck;
  std::vector<Verdict> verdicts;
  std::vector<std::string> failures;  ///< The expectations, payloads and baselines that failed.
  bool misses_expectation = false;
  /// Whether its missed expectations only keep it out of the ranking, and fail nothing.
  bool ruled_out = false;
  std::size_t rank = 0;  ///< That of its line, from 1; or 0 if it has none.

  /// "ok", "failed" or "error".
  [[nodiscard]] std::string_view status() const;
  [[nodiscard]] bool fails() const { return !failures.empty() && !ruled_out; }
  /// Whether other tuned values took its line.
  [[nodiscard]] bool lost_tuning() const { return !at.tuned.empty() && rank == 0; }
  /// The error, or else the failures, one a line.
  [[nodiscard]] std::string trouble() const;
};

/// The points that differ only in their seed.
struct Standing {
  PointId at;
  std::vector<std::size_t> points;
  double mean = 0;
  double min = 0;
  double max = 0;
  std::optional<double> cost_usd;
  bool pareto = false;       ///< No other is as good and as cheap, and better in one of the two.
  Losses losses;             ///< The mean over the seeds.
  std::optional<double> by;  ///< The mean of the figure that `choose` names.
  bool within = false;       ///< Whether `choose` could take it.
  bool fits = true;          ///< Whether its model, if it has one, fits in memory.
};

/// How a search came by its points.
struct SearchSummary {
  PointNumber points = 0;  ///< In the whole space.
  std::uint64_t seed = 0;
  std::int64_t built = 0;
  // Of those built, how many needed no run, for each reason.
  std::int64_t missed_expectations = 0;
  std::int64_t beaten_by_bounds = 0;
  std::int64_t unworkable = 0;
};

/// The best standings of a sweep, run again with packets.
struct Confirmation {
  std::vector<PointFindings> points;
  std::vector<Standing> ranking;  ///< Best first. Its indices are those of `points` here.
  bool order_changed = false;
};

struct SweepFindings {
  std::string name;
  RankBy rank_by;
  std::string measure;  ///< `rank_by` in words.
  std::vector<PointFindings> points;
  std::vector<SkippedPoint> skipped;
  std::vector<Standing> ranking;      ///< Best first.
  std::optional<std::size_t> chosen;  ///< The index in `ranking` of what `choose` takes.
  std::optional<SearchSummary> search;
  std::string answer;
  /// Whether the model's errors could reverse the order of the best two.
  bool too_close_to_call = false;
  std::vector<std::string> warnings;
  std::vector<std::string> failures;    ///< Failures that belong to no single point.
  std::vector<std::string> bad_inputs;  ///< Names that only the results could show to be wrong.
  std::optional<Confirmation> confirmation;

  /// The same standing with packets. It is null if that was not run, or did not finish.
  [[nodiscard]] const Standing* rerun_of(const Standing& standing) const;
  /// Visits each point and then each rerun, with a label that tells the two apart.
  void for_each_run(
      const std::function<void(const std::string& label, const PointFindings&)>& visit) const;
};

/// What a set of trials is.
enum class Scope {
  sweep,
  shard,   ///< An expectation may select no row, and better tuned values may be in another shard.
  some,    ///< An expectation may select no row.
  search,  ///< A point that misses an expectation is left out of the ranking.
};

/// Reads each result once, tests the expectations and ranks the points.
SweepFindings judge_trials(std::string name, const RankBy& rank_by, std::span<const Trial> trials,
                           const ResultStore& store, Scope scope, std::size_t jobs);

}  // namespace fabricast
