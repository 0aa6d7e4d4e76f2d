#include "sim/study/results/flow_completion.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

namespace fabricast {
namespace {

struct FlowSizeRange {
  double max_bytes;
  std::string_view key;
  std::string_view label;
};

constexpr auto flow_size_ranges = std::to_array<FlowSizeRange>({
    {1e3, "1KB", "up to 1 KB"},
    {1e4, "10KB", "1 KB to 10 KB"},
    {1e5, "100KB", "10 KB to 100 KB"},
    {1e6, "1MB", "100 KB to 1 MB"},
    {1e7, "10MB", "1 MB to 10 MB"},
    {std::numeric_limits<double>::infinity(), "larger", "over 10 MB"},
});

struct SlowdownSample {
  std::vector<double> slowdowns;
  double largest_bytes = 0;

  void add(double slowdown, double bytes) {
    slowdowns.push_back(slowdown);
    largest_bytes = std::max(largest_bytes, bytes);
  }

  /// The least slowdown that this percentage of the flows does not exceed.
  double percentile(std::int64_t percent) {
    const auto place = slowdowns.begin() + ceil_div(std::ssize(slowdowns) * percent, 100) - 1;
    std::ranges::nth_element(slowdowns, place);
    return *place;
  }

  SlowdownSpread spread(std::string_view key, std::string_view label) {
    if (slowdowns.empty()) return {key, label};
    const double mean = std::accumulate(slowdowns.begin(), slowdowns.end(), 0.0) /
                        static_cast<double>(slowdowns.size());
    return {key,  label,          std::ssize(slowdowns), Bytes::nearest(largest_bytes),
            mean, percentile(50), percentile(99)};
  }
};

spec::Json spread_json(const SlowdownSpread& spread) {
  return {{"flows", spread.flows},
          {"largest_bytes", spread.largest.count()},
          {"slowdown_mean", spread.mean},
          {"slowdown_p50", spread.median},
          {"slowdown_p99", spread.p99}};
}

}  // namespace

std::optional<FlowCompletion> flow_completion(const Table& table) {
  const auto slowdown_column = table.find("fct_slowdown");
  const auto size_column = table.find("bytes");
  if (!slowdown_column || !size_column) return std::nullopt;
  SlowdownSample all;
  std::array<SlowdownSample, flow_size_ranges.size()> by_size;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const auto slowdown = number_in(table.row(row)[*slowdown_column]);
    const auto bytes = number_in(table.row(row)[*size_column]);
    if (!slowdown || !bytes) continue;
    const auto* range =
        std::ranges::lower_bound(flow_size_ranges, *bytes, {}, &FlowSizeRange::max_bytes);
    by_size[range - flow_size_ranges.begin()].add(*slowdown, *bytes);
    all.add(*slowdown, *bytes);
  }
  if (all.slowdowns.empty() && table.rows() > 0) return std::nullopt;
  FlowCompletion completion{all.spread("", "all")};
  for (std::size_t i = 0; i < by_size.size(); ++i) {
    if (by_size[i].slowdowns.empty() && table.rows() > 0) continue;
    completion.by_size.push_back(
        by_size[i].spread(flow_size_ranges[i].key, flow_size_ranges[i].label));
  }
  return completion;
}

spec::Json flow_completion_json(const FlowCompletion& completion) {
  spec::Json json = spread_json(completion.all);
  for (const SlowdownSpread& spread : completion.by_size)
    json["by_size"][std::string(spread.key)] = spread_json(spread);
  return json;
}

}  // namespace fabricast
