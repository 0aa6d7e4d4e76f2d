#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <set>
#include <span>

#include "models/spec/error.hpp"
#include "models/spec/names.hpp"
#include "sim/study/benchmark_tables.hpp"

namespace fabricast {
namespace {

using Words = std::span<const std::string_view>;

/// A row is its size, count and type; by version and collective a `redop` and a `root`; and then
/// time, algbw, busbw and more, first out of place and then in place. It is printed in three
/// pieces, and NCCL's log lines can fall between them.
class NcclTestsReader final : public TableReader {
 public:
  explicit NcclTestsReader(bool in_place) : in_place_(in_place) {}

  void take(const OutputLine& line) override {
    const Words words = line.words;
    if (line.text.starts_with("Collective test starting:")) {
      name_collective(words.back());
    } else if (words.size() > 2 && words[0] == "Rank" && line.has(" Pid ")) {
      ranks_.insert(words[1]);
    } else if (words.size() > 2 && words[0] == "size" && words[1] == "count") {
      read_heading(words);
    } else if (!output_.metrics.empty() && starts_row(words)) {
      begin_row(line);
    } else if (row_) {
      add_figures(words);
    }
  }

  BenchmarkOutput finish() override {
    drop_open_row();
    output_.title = fmt::format("nccl-tests{}, {}",
                                ranks_.empty() ? "" : fmt::format(" on {} ranks", ranks_.size()),
                                in_place_ ? "in place" : "out of place");
    output_.experiment.kind = "collective";
    if (cut_rows_ > 0) {
      output_.notes.push_back(
          fmt::format("Measured rows that are cut short are left out: {}, the first on line {}.",
                      cut_rows_, first_cut_line_));
    }
    return std::move(output_);
  }

 private:
  struct OpenRow {
    std::size_t line;
    Bytes size;
    std::vector<std::string_view> cells;  ///< From the first time on.
  };

  static bool is_name(std::string_view word) {
    return std::isalpha(static_cast<unsigned char>(word[0])) != 0;
  }
  static bool starts_row(Words words) {
    return words.size() > 2 && size_in(words[0]) && size_in(words[1]) && is_name(words[2]);
  }

  void name_collective(std::string_view program) {
    const std::string operation = spec::folded(program.substr(0, program.find("_perf")));
    std::string& known = output_.experiment.variant;
    if (!known.empty() && known != operation) refuse_second_test();
    known = operation;
  }

  void read_heading(Words words) {
    const auto first = std::ranges::find(words, "time");
    if (first == words.end())
      throw InputError("the table has no time column; run nccl-tests without --report_cputime");
    const auto second = std::find(first + 1, words.end(), "time");
    if (in_place_ && second == words.end())
      throw InputError(R"(the table has no in-place columns; remove "in_place")");
    drop_open_row();
    has_root_ = std::ranges::count(words, "root") > 0;
    time_cell_ = in_place_ ? second - first : 0;
    output_.metrics = {"time_us", "algbw_GBps", "busbw_GBps"};
  }

  void begin_row(const OutputLine& line) {
    drop_open_row();
    row_ = OpenRow{line.number, *size_in(line.words[0])};
    Words rest = Words(line.words).subspan(3);
    if (!rest.empty() && is_name(rest[0])) rest = rest.subspan(1);
    if (!rest.empty() && has_root_) rest = rest.subspan(1);
    add_figures(rest);
  }

  /// A log line starts "host:pid:thread", with no space after the cell before it.
  void add_figures(Words words) {
    const bool continues = !words.empty() && figure_in(words[0]) && words.size() > 3 &&
                           figure_in(words[1]) && figure_in(words[2]);
    if (!continues) return;
    for (const std::string_view word : words) {
      row_->cells.push_back(word);
      if (word.find(':') != std::string_view::npos) break;
    }
    // The cell after busbw shows that busbw itself is whole.
    if (row_->cells.size() > time_cell_ + 3) close_row();
  }

  void close_row() {
    BenchmarkRow row{row_->size};
    for (const std::string_view cell : Words(row_->cells).subspan(time_cell_, 3)) {
      const std::optional<double> figure = figure_in(cell);
      if (!figure) return drop_open_row();
      row.values.push_back(*figure);
    }
    // A size too small to give each rank an element is printed as 0, and moves nothing.
    if (row.size > Bytes(0)) output_.rows.push_back(std::move(row));
    row_.reset();
  }

  void drop_open_row() {
    if (row_ && cut_rows_++ == 0) first_cut_line_ = row_->line;
    row_.reset();
  }

  bool in_place_;
  bool has_root_ = false;
  std::size_t time_cell_ = 0;
  std::optional<OpenRow> row_;
  std::set<std::string_view> ranks_;
  std::size_t cut_rows_ = 0;
  std::size_t first_cut_line_ = 0;
  BenchmarkOutput output_;
};

}  // namespace

std::unique_ptr<TableReader> nccl_tests_reader(bool in_place) {
  return std::make_unique<NcclTestsReader>(in_place);
}

}  // namespace fabricast
