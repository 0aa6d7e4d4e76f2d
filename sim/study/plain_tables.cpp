#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "models/spec/error.hpp"
#include "models/spec/names.hpp"
#include "sim/study/benchmark_tables.hpp"

namespace fabricast {
namespace {

/// A table with one line a size, and one column that matters.
class PlainTableReader : public TableReader {
 public:
  BenchmarkOutput finish() override { return std::move(output_); }

 protected:
  /// `scale` takes the column to the unit of `metric`. Column 0 is for a table without sizes.
  void begin_table(std::string title, Experiment experiment, std::string metric, std::size_t column,
                   double scale) {
    if (!output_.metrics.empty() && (output_.metrics[0] != metric || output_.title != title))
      refuse_second_test();
    output_.title = std::move(title);
    output_.experiment = std::move(experiment);
    output_.metrics = {std::move(metric)};
    column_ = column;
    scale_ = scale;
  }

  /// A log line may start with a number, but not with two.
  void take_row(const OutputLine& line) {
    const auto& words = line.words;
    const auto starts_with_digit = [](std::string_view word) {
      return std::isdigit(static_cast<unsigned char>(word[0])) != 0;
    };
    if (output_.metrics.empty() || !starts_with_digit(words[0])) return;
    if (words.size() > 1 ? !starts_with_digit(words[1]) : !figure_in(words[0])) return;
    if (words[0].find_first_of(":-/") != std::string_view::npos) return;  // A date or a time.
    if (words.size() <= column_) throw InputError("the row is cut short; complete or remove it");
    const std::optional<Bytes> size = column_ == 0 ? Bytes(0) : size_in(words[0]);
    const std::optional<double> figure = figure_in(words[column_]);
    if (!size || !figure) {
      throw InputError(fmt::format("{} is not a number as the benchmark prints it; correct the row",
                                   spec::in_quotes(words[size ? column_ : 0])));
    }
    output_.rows.push_back({*size, {*figure * scale_}});
  }

  BenchmarkOutput output_;

 private:
  std::size_t column_ = 0;
  double scale_ = 1;
};

struct OsuTest {
  std::string_view in_title;
  const char* kind;
  const char* variant;
};

/// The first that fits holds. One-sided tests, as in "OSU MPI_Put", are tied to no workload.
constexpr auto osu_tests = std::to_array<OsuTest>({
    {"MPI_", "", ""},
    {"Allreduce", "collective", "allreduce"},
    {"Allgather", "collective", "allgather"},
    {"All-to-All", "collective", "alltoall"},
    {"Reduce_scatter", "collective", "reducescatter"},
    {"Reduce", "collective", "reduce"},
    {"Broadcast", "collective", "broadcast"},
    {"Barrier", "collective", "barrier"},
    {"Gather", "collective", "gather"},
    {"Scatter", "collective", "scatter"},
    {"Bi-Directional", "p2p", "bibandwidth"},
    {"Bandwidth", "p2p", "bandwidth"},
    {"Latency", "p2p", "latency"},
    {"", "", ""},
});

class OsuReader final : public PlainTableReader {
 public:
  void take(const OutputLine& line) override {
    const bool sized = line.words[0] == "Size";
    if (line.words[0] == "OSU" && line.has(" Test")) {
      title_ = line.text;
    } else if ((sized || line.words[0] == "Avg") && line.has("Latency") && line.has("(us)")) {
      begin("time_us", sized ? 1 : 0, 1);
    } else if (sized && line.has("MB/s")) {
      begin("bandwidth_GBps", 1, 1e-3);  // OSU's megabyte is 10^6 bytes.
    } else if (sized && !output_.metrics.empty() && line.has("(us)")) {
      refuse_second_test();
    } else {
      take_row(line);
    }
  }

 private:
  void begin(std::string metric, std::size_t column, double scale) {
    const OsuTest& test = *std::ranges::find_if(osu_tests, [&](const OsuTest& known) {
      return title_.find(known.in_title) != std::string::npos;
    });
    begin_table(title_, {test.kind, test.variant}, std::move(metric), column, scale);
    output_.sizes_are_blocks = true;
  }

  std::string title_ = "an OSU benchmark";
};

class PerftestReader final : public PlainTableReader {
 public:
  void take(const OutputLine& line) override {
    if (line.text.ends_with("BW Test") || line.text.ends_with("Latency Test")) {
      title_ = fmt::format("perftest, {}", line.text);
    } else if (line.words[0] == "bytes" && line.has("#iterations")) {
      read_heading(line);
    } else {
      take_row(line);
    }
  }

 private:
  void read_heading(const OutputLine& line) {
    std::vector<std::string_view> columns = line.words;
    std::erase(columns, "BW");
    const auto begin = [&](std::string_view column, const char* test, const char* metric,
                           double scale) {
      const auto found = std::ranges::find(columns, column);
      if (found == columns.end()) return false;
      begin_table(title_, {"p2p", test}, metric, found - columns.begin(), scale);
      return true;
    };
    const char* test =
        title_.find("Bidirectional") == std::string::npos ? "bandwidth" : "bibandwidth";
    // Releases that print "MB/sec" also divide by 2^20. `t_typical` is the median.
    constexpr double mebibyte_in_gigabytes = 1'048'576e-9;
    if (begin("average[MiB/sec]", test, "bandwidth_GBps", mebibyte_in_gigabytes) ||
        begin("average[MB/sec]", test, "bandwidth_GBps", mebibyte_in_gigabytes) ||
        begin("average[Gb/sec]", test, "bandwidth_GBps", 1.0 / 8) ||
        begin("t_typical[usec]", "latency", "time_us", 1) ||
        begin("t_avg[usec]", "latency", "time_us", 1))
      return;
    throw InputError(R"(no average bandwidth or typical latency in the heading; give "points")");
  }

  std::string title_ = "perftest";
};

}  // namespace

std::unique_ptr<TableReader> osu_reader() { return std::make_unique<OsuReader>(); }
std::unique_ptr<TableReader> perftest_reader() { return std::make_unique<PerftestReader>(); }

}  // namespace fabricast
