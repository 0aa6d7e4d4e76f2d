#pragma once

#include <optional>
#include <string>

#include "models/spec/reference.hpp"
#include "sim/study/sweep/figures.hpp"

namespace fabricast {

/// A scenario's `rank_by`: the one figure that stands for a point.
struct RankBy {
  enum class Goal { min, max };
  enum class Combine { mean, sum, min, max };

  spec::Value source;
  std::string metric;
  Conditions where;
  Goal goal = Goal::min;
  Combine combine = Combine::mean;

  /// Nothing unless each value is a number.
  [[nodiscard]] std::optional<double> value_of(const Selection& selection) const;
  [[nodiscard]] bool better(double a, double b) const { return goal == Goal::min ? a < b : a > b; }
  /// "time_us where bytes is 1 GiB"; `several` says that rows were combined.
  [[nodiscard]] std::string text(bool several) const;
};

/// An absent value ranks by the time of the whole run.
RankBy read_rank_by(const spec::Value& value);
spec::Section rank_by_section();

}  // namespace fabricast
