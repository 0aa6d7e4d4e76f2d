#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "sim/study/sweep/findings.hpp"

namespace fabricast {

/// An earlier sweep, which this one must not fall behind.
class Baseline {
 public:
  /// Fails unless the folder holds a sweep that ran to its end.
  Baseline(const std::filesystem::path& folder, double tolerance_percent);

  /// Adds a failure for each point that is worse, and for each of the baseline's points and rows
  /// that is gone. `planned` has the points of all shards.
  void judge(SweepFindings& findings, const ResultStore& store,
             std::span<const PointId> planned) const;

 private:
  SweepFolder folder_;
  std::vector<IndexEntry> entries_;
  double tolerance_percent_;
};

/// The columns that say how well a row went, the most telling first.
std::vector<std::string> performance_columns(const Figures& figures);

}  // namespace fabricast
