#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <deque>
#include <map>

#include "base/files.hpp"
#include "sim/cli/commands/sweep_flags.hpp"
#include "sim/cli/render/progress_bar.hpp"
#include "sim/cli/render/terminal.hpp"
#include "sim/study/results/result.hpp"
#include "sim/study/sweep/answer.hpp"

namespace fabricast::cli {
namespace {

constexpr std::size_t max_rows_side_by_side = 48;

/// One metric of each row, for each point, with its change from the first point's.
class SideBySide {
 public:
  explicit SideBySide(std::string metric) : metric_(std::move(metric)) {}

  void add(const std::string& name, const Figures& figures) {
    if (names_.empty() && !figures.has_column(metric_)) {
      const std::vector<std::string> columns = figures.outcomes();
      if (!columns.empty()) metric_ = columns[0];
    }
    if (names_.empty()) unit_ = figures.meaning_of(metric_).unit;
    const std::vector<std::string> labels = figures.distinct_labels();
    for (std::size_t row = 0; row < labels.size(); ++row) {
      const auto value = number_in(figures.cell(row, metric_));
      if (!value) continue;
      if (!values_.contains(labels[row])) order_.push_back(labels[row]);
      values_[labels[row]][names_.size()] = *value;
    }
    names_.push_back(name);
  }

  [[nodiscard]] bool rows_differ() const {
    return std::ranges::any_of(values_,
                               [&](const auto& row) { return row.second.size() != names_.size(); });
  }

  [[nodiscard]] std::string text() const {
    if (order_.empty()) return "";
    Lines lines{{metric_}};
    for (const std::string& name : names_) {
      lines[0].push_back(name);
      if (&name != names_.data()) lines[0].emplace_back("change");
    }
    const std::size_t shown = std::min(order_.size(), max_rows_side_by_side);
    for (const std::string& label : std::span(order_).first(shown)) lines.push_back(line(label));
    std::string table = aligned(lines, std::string(lines[0].size(), '>'), "  ");
    if (shown < order_.size())
      table += fmt::format("\n{} rows; --csv or --json has them all.\n", order_.size());
    return table + '\n';
  }

 private:
  [[nodiscard]] std::vector<std::string> line(const std::string& label) const {
    const std::map<std::size_t, double>& row = values_.at(label);
    std::vector<std::string> cells{label};
    for (std::size_t point = 0; point < names_.size(); ++point) {
      const bool has = row.contains(point);
      cells.push_back(has ? amount_text(unit_, row.at(point)) : "-");
      if (point > 0)
        cells.push_back(has && row.contains(0) ? relative_text(row.at(point), row.at(0)) : "");
    }
    return cells;
  }

  std::string metric_;
  Column::Unit unit_ = Column::Unit::none;
  std::vector<std::string> names_;
  std::vector<std::string> order_;
  std::map<std::string, std::map<std::size_t, double>> values_;
};

class CompareCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.list_option("", "FILE", files_, "Two or more scenarios, or results from run --out");
    arguments.overrides(overrides_);
    arguments.option("--metric", "NAME", metric_,
                     "Show and rank by this, in place of the first scenario's `rank_by`");
    arguments.option("--goal", "GOAL", goal_,
                     "min or max, for a --metric that has no better direction of its own");
    declare_workers(arguments, options_);
    outputs_.declare(arguments);
  }

  ExitCode run() override {
    if (files_.size() < 2)
      throw InputError("compare: give two or more files; for the designs of one, use sweep");
    if (metric_.empty() && !goal_.empty())
      throw InputError("--goal: it is the goal of a metric; add --metric NAME");
    outputs_.check_paths(files_);
    store_ = temporary_store();
    for (const std::string& file : files_) add(file);
    if (plans_.empty() && !overrides_.empty())
      throw InputError("--set: saved results cannot change; compare their scenarios instead");
    name_apart();
    simulate_scenarios();

    SweepFindings findings =
        judge_trials("Comparison", rank_by(), trials_, *store_, Scope::sweep, options_.jobs);
    findings.warnings.insert(findings.warnings.end(), warnings_.begin(), warnings_.end());
    SideBySide table(findings.rank_by.metric);
    for (const PointFindings& point : findings.points) {
      if (!point.error) table.add(point.at.label(), Figures(store_->load(point.key)));
    }
    if (table.rows_differ())
      findings.warnings.emplace_back("The results have different rows, so their work differs.");
    return outputs_.deliver(findings, *store_, options_.jobs, table.text());
  }

 private:
  void add(const std::string& file) {
    ScenarioSource source = read_source(file, largest_saved_result);
    if (source.document["rows"] || source.document["scenario"]) return add_result(source);
    if (source.document["points"])
      source.document.fail("this is a whole sweep; name results in its folder, or use --baseline");
    const SweepPlan& plan = plans_.emplace_back(std::move(source), overrides_);
    const Scenario scenario = plan.single("");
    if (plan.is_sweep())
      warnings_.push_back(file + " is a sweep; only its base scenario is compared.");
    trials_.push_back(
        {{{scenario.name}, [&plan] { return plan.single(""); }, scenario.expectations}});
  }

  void add_result(const ScenarioSource& source) {
    const spec::Value& result = source.document;
    if (result["version"].integer() != format_version)
      result["version"].fail(fmt::format("this release reads version {} only", format_version));
    const std::string text = json_text(Figures(result).result().json());
    Trial& trial = trials_.emplace_back();
    trial.point.at.design = result["name"] ? result["name"].text() : source.default_name;
    trial.key = spec::sha256(text);
    store_->save(trial.key, text);
    if (result["fabricast"] && result["fabricast"].text() != product_version()) {
      warnings_.push_back(fmt::format("{} is from release {}, whose models may differ.",
                                      result.file(), result["fabricast"].text()));
    }
  }

  /// Where names repeat, the files' names stand in, and then their places in the list.
  void name_apart() {
    std::map<std::string, int> names;
    for (const Trial& trial : trials_) ++names[*trial.point.at.design];
    if (names.size() == trials_.size() && !names.contains("")) return;
    for (std::size_t index = 0; index < trials_.size(); ++index) {
      const std::string& file = files_[index];
      trials_[index].point.at.design =
          std::ranges::count(files_, file) == 1 ? file : fmt::format("{} ({})", file, index + 1);
    }
  }

  void simulate_scenarios() {
    std::vector<Point> points;
    for (const Trial& trial : trials_) {
      if (trial.point.scenario) points.push_back(trial.point);
    }
    std::optional<ProgressBar> bar(std::in_place, "Checking", "scenarios");
    SweepCheck check;
    std::vector<Trial> checked = check_points(points, options_, std::ref(*bar), check);
    // A saved result may have a metric that the scenarios lack.
    if (points.size() == trials_.size()) check.require_metrics(rank_by());
    bar.emplace("Running", "scenarios");
    run_trials(pending_trials(checked, *store_), *store_, options_, std::ref(*bar));
    auto next = checked.begin();
    for (Trial& trial : trials_) {
      if (trial.point.scenario) trial = std::move(*next++);
    }
  }

  [[nodiscard]] RankBy rank_by() const {
    if (!metric_.empty()) {
      const spec::Json goal = goal_.empty() ? spec::Json() : spec::Json(goal_);
      return read_rank_by(spec::Value({{"metric", metric_}, {"goal", goal}}, "compare"));
    }
    return plans_.empty() ? read_rank_by(spec::Value({}, files_[0], "time_us"))
                          : plans_[0].rank_by();
  }

  std::vector<std::string> files_;
  std::vector<std::string> overrides_;
  std::string metric_;
  std::string goal_;
  WorkerOptions options_{usable_cores()};
  SweepOutputs outputs_;

  std::deque<SweepPlan> plans_;
  std::vector<Trial> trials_;
  std::vector<std::string> warnings_;
  std::unique_ptr<ResultStore> store_;
};

}  // namespace

std::unique_ptr<Command> compare_command() { return std::make_unique<CompareCommand>(); }

}  // namespace fabricast::cli
