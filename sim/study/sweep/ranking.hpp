#pragma once

#include <limits>
#include <span>
#include <vector>

#include "sim/study/sweep/findings.hpp"

namespace fabricast {

inline bool drops(const Standing& standing) { return standing.losses.dropped > 0; }
/// An unknown cost counts as the highest.
inline double cost_or_infinity(const Standing& standing) {
  return standing.cost_usd.value_or(std::numeric_limits<double>::infinity());
}

/// The sums over a result's rows.
Losses losses_in(const Figures& figures);

/// Best first, by the mean over seeds. Of equals the cheaper leads, and then the earlier. Those
/// that drop events follow, by how many, since their figures leave those events out, and those
/// that do not fit in memory come last. Of points that differ only in their tuned values, the best
/// that meets the expectations and fits in memory stands for all. With `only_if_met`, one that
/// misses an expectation has no line.
std::vector<Standing> rank_points(std::span<const PointFindings> points, const RankBy& rank_by,
                                  bool only_if_met);

/// Whether two standings are as good as each other, to the digits that are shown.
bool are_level(const Standing& a, const Standing& b);

}  // namespace fabricast
