#include "sim/study/sweep/rank_by.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>

namespace fabricast {
namespace {

constexpr auto goal_names = std::to_array<spec::Named<RankBy::Goal>>(
    {{"min", RankBy::Goal::min}, {"max", RankBy::Goal::max}});
constexpr auto combine_names =
    std::to_array<spec::Named<RankBy::Combine>>({{"mean", RankBy::Combine::mean},
                                                 {"sum", RankBy::Combine::sum},
                                                 {"min", RankBy::Combine::min},
                                                 {"max", RankBy::Combine::max}});

struct RankByKeys {
  std::string metric = "result.time_us";
  spec::Value where;
  std::optional<RankBy::Goal> goal;
  RankBy::Combine combine = RankBy::Combine::mean;

  void describe(spec::Fields& fields) {
    fields.add("metric", metric,
               "As in an expectation. With a `where`, the default is the column `time_us`");
    fields.add("where", where, "The rows that count, as in an expectation").accepts({"object"});
    fields.add("goal", goal, goal_names, "By default `max` for a rate, and `min` for all else");
    fields.add("combine", combine, combine_names, "How several rows make one figure");
  }
};

}  // namespace

std::optional<double> RankBy::value_of(const Selection& selection) const {
  std::vector<double> numbers;
  for (const Cell& value : selection.values) {
    if (!number_in(value)) return std::nullopt;
    numbers.push_back(*number_in(value));
  }
  if (numbers.empty()) return std::nullopt;
  if (combine == Combine::min) return std::ranges::min(numbers);
  if (combine == Combine::max) return std::ranges::max(numbers);
  const double sum = std::accumulate(numbers.begin(), numbers.end(), 0.0);
  return combine == Combine::sum ? sum : sum / static_cast<double>(numbers.size());
}

std::string RankBy::text(bool several) const {
  if (metric.starts_with(whole_run_prefix))
    return metric.substr(whole_run_prefix.size()) + " of the whole run" + where_text(where);
  if (!several) return metric + where_text(where);
  return fmt::format("the {} of {} over the rows{}", spec::name_of(combine_names, combine), metric,
                     where_text(where));
}

RankBy read_rank_by(const spec::Value& value) {
  auto keys = spec::read<RankByKeys>(value);
  if (keys.where && !value["metric"]) keys.metric = "time_us";
  const auto natural = higher_is_better(keys.metric) ? RankBy::Goal::max : RankBy::Goal::min;
  return {value, keys.metric, read_conditions(keys.where), keys.goal.value_or(natural),
          keys.combine};
}

spec::Section rank_by_section() {
  return {"rank_by",
          "Ranking",
          "The figure by which `sweep` and `compare` rank their points.",
          {{"", "", "", spec::describe_default<RankByKeys>}}};
}

}  // namespace fabricast
