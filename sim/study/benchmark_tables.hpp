#pragma once

#include <memory>
#include <optional>

#include "sim/study/benchmark_output.hpp"

namespace fabricast {

/// One line of a benchmark's output, without a launcher's prefix or a leading "#".
struct OutputLine {
  std::size_t number = 0;
  std::string_view text;
  std::vector<std::string_view> words;

  [[nodiscard]] bool has(std::string_view part) const {
    return text.find(part) != std::string_view::npos;
  }
};

/// These take a whole word, which is finite and not negative.
std::optional<Bytes> size_in(std::string_view word);
std::optional<double> figure_in(std::string_view word);

/// Reads one benchmark's format. It sees every line, and throws an InputError without the place.
class TableReader {
 public:
  virtual ~TableReader() = default;

  virtual void take(const OutputLine& line) = 0;
  /// Its `metrics` are empty if it met no heading of its format.
  virtual BenchmarkOutput finish() = 0;
};

std::unique_ptr<TableReader> nccl_tests_reader(bool in_place);
std::unique_ptr<TableReader> osu_reader();
std::unique_ptr<TableReader> perftest_reader();

/// Throws the error for a file that holds several tests.
[[noreturn]] void refuse_second_test();

}  // namespace fabricast
