#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "models/spec/units.hpp"

namespace fabricast {

/// What a benchmark ran, in a workload's words. Each is empty when the output does not say.
struct Experiment {
  std::string kind;
  std::string variant;  ///< A collective's `operation`, or the `test` of a pair.

  bool operator==(const Experiment&) const = default;
};

struct BenchmarkRow {
  Bytes size;
  std::vector<double> values;  ///< One for each metric.
};

/// The table that nccl-tests, an OSU benchmark or perftest printed, in the units of a result.
struct BenchmarkOutput {
  std::string title;
  Experiment experiment;
  std::vector<std::string> metrics;  ///< The first is the one that the benchmark measures.
  bool sizes_are_blocks = false;     ///< Whether a collective is sized by what one peer gets.
  std::vector<BenchmarkRow> rows;    ///< At least one.
  std::vector<std::string> notes;
};

/// Knows the benchmark by the heading of its table, and passes over log lines. Repeated runs of one
/// test may follow each other. Throws an InputError that names `file` and the line.
BenchmarkOutput read_benchmark_output(std::string_view text, const std::string& file,
                                      bool in_place);

}  // namespace fabricast
