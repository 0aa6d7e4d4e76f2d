#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/config/value.hpp"
#include "sim/workloads/framework/table.hpp"

namespace fabricast {

/// The slowdowns of some flows. A flow's slowdown is its completion time (FCT) over the time that
/// it would take on an idle network.
struct SlowdownSpread {
  std::string_view key;    ///< It names the range of sizes in a result, as "10KB" does.
  std::string_view label;  ///< It names the range for people, as "1 KB to 10 KB" does.
  std::int64_t flows = 0;
  Bytes largest;
  double mean = 0;
  double median = 0;
  double p99 = 0;
};

struct FlowCompletion {
  SlowdownSpread all;
  std::vector<SlowdownSpread> by_size;  ///< One for each power of ten that has flows.
};

/// Sums up the rows that have an `fct_slowdown`. It returns nothing without that column. A table
/// with no rows is the outline of a result, and gets every range of sizes.
std::optional<FlowCompletion> flow_completion(const Table& table);

/// The `fct` of a result.
spec::Json flow_completion_json(const FlowCompletion& completion);

}  // namespace fabricast
