#pragma once

#include <vector>

#include "sim/workloads/framework/workload.hpp"

namespace fabricast {

/// How the sizes of flows are spread: a cumulative distribution that is linear between its points.
class SizeDistribution {
 public:
  struct Point {
    double bytes = 0;
    double percent = 0;  ///< Of the flows that are no larger.
  };

  /// Reads a built-in distribution's name, or else the name of a file. By default it is web search.
  SizeDistribution(const spec::Value& name, const WorkloadContext& context);

  [[nodiscard]] double mean_bytes() const;
  /// The size below which this part of the flows lies, for a part in [0, 1). It is at least a byte.
  [[nodiscard]] Bytes quantile(double part) const;

 private:
  std::vector<Point> points_;  // They rise from 0% to 100%.
};

}  // namespace fabricast
