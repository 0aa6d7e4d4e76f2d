#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <set>

#include "sim/cli/commands/sweep_flags.hpp"
#include "sim/cli/render/progress_bar.hpp"
#include "sim/cli/render/terminal.hpp"
#include "sim/exec/server/launcher.hpp"
#include "sim/study/sweep/baseline.hpp"
#include "sim/study/sweep/confirmation.hpp"
#include "sim/study/sweep/slurm.hpp"

namespace fabricast::cli {
namespace {

/// Slurm's own default allows arrays of 1,000, and sites often allow fewer.
constexpr std::size_t default_slurm_tasks = 100;

/// The I-th of N shares of the points.
struct Shard {
  std::size_t number = 1;
  std::size_t count = 1;
};

Shard parse_shard(std::string_view text) {
  const std::size_t slash = text.find('/');
  const auto count = spec::parse_number<std::uint32_t>(text.substr(slash + 1));
  const auto number =
      spec::parse_number<std::uint32_t>(text.substr(0, slash), 1, count.value_or(0));
  if (number && slash != std::string_view::npos) return {*number, *count};
  throw InputError(spec::in_quotes(text) + " is not a shard; write I/N, with I from 1 to N");
}

/// Points are dealt out like cards, so that each shard gets its share of the slow ones.
std::vector<Point> shard_of(std::vector<Point> points, Shard shard) {
  std::vector<Point> mine;
  for (std::size_t index = shard.number - 1; index < points.size(); index += shard.count)
    mine.push_back(std::move(points[index]));
  return mine;
}

class SweepCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.scenario(scenario_);
    arguments.overrides(overrides_);
    arguments.option("--out", "DIR", out_, "Save each result here, and reuse those that it holds");
    declare_workers(arguments, options_);
    outputs_.declare(arguments);
    arguments.option("--confirm", "N", confirm_,
                     "Run the best N again with packets, and show both figures", parse_count);
    arguments.option("--baseline", "DIR", baseline_,
                     "Fail where a point is worse than in this earlier --out, or missing");
    arguments.option("--tolerance", "PERCENT", tolerance_,
                     "How much worse than the baseline still passes, as in 2%; by default 0%",
                     parse_percent);
    arguments.option("--shard", "I/N", shard_, "Run only the I-th of N shares of the points",
                     parse_shard);
    arguments.list_option("--merge", "DIR...", merge_,
                          "Run nothing: take the results from the shards' --out folders");
    arguments.option("--launcher", "NAME", launcher_,
                     "local (the default), or slurm to run the points as a job array");
    arguments.option("--tasks", "N", tasks_, "The most tasks in the job array; by default 100",
                     parse_count);
    arguments.list_option("--sbatch", "OPTION", sbatch_,
                          "Pass an option on, as in --sbatch=--time=30; may be repeated", 1);
  }

  ExitCode run() override {
    const auto start = std::chrono::steady_clock::now();
    check_flags();
    // A task of a job array has one core unless --jobs says otherwise.
    const std::size_t cores_per_task = std::max<std::size_t>(options_.jobs, 1);
    if (options_.jobs == 0) options_.jobs = usable_cores();
    const ScenarioSource source = read_source(scenario_);
    const SweepPlan plan(source, overrides_);
    std::vector<Point> points = plan.points();
    if (confirm_) leave_packet_expectations_to_reruns(points);
    std::optional<Baseline> baseline;
    if (!baseline_.empty()) baseline.emplace(baseline_, tolerance_.value_or(0));
    std::vector<SweepFolder> shards;
    shards.reserve(merge_.size());
    for (const std::string& folder : merge_) shards.push_back(SweepFolder::open(folder));
    std::vector<Trial> trials = check(plan, points);

    ResultStore& store = open_store();
    outputs_.check_paths({&scenario_, 1});
    if (folder_ && !shard_) save_index(plan, trials);
    const std::vector<Trial*> pending = count_pending(trials, store);
    if (!shards.empty()) {
      for (Trial* trial : pending)
        collect_trial(*trial, shards, store,
                      "no merged folder has it; run each shard with this scenario and this build");
    } else if (launcher_ == "slurm") {
      run_on_slurm(pending, job_array(trials.size(), cores_per_task));
    } else {
      ProgressBar bar("Running");
      run_trials(pending, store, options_, std::ref(bar));
    }

    SweepFindings findings =
        judge_trials(plan.name(), plan.rank_by(), trials, store, !shard_, options_.jobs);
    if (confirm_ && !findings.ranking.empty()) confirm(findings, source, store);
    if (folder_) folder_->remove_partial_files();
    add_context(findings, plan);
    if (baseline) baseline->judge(findings, store, ids_of(points));
    const ExitCode code = outputs_.deliver(findings, store, options_.jobs);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    print_aside(fmt::format("{} {} and reused {} in {:.2f} s.", shards.empty() ? "Ran" : "Merged",
                            counted(new_points_, "point"), reused_points_, taken.count()));
    return code;
  }

 private:
  void check_flags() const {
    const auto refuse_if = [](bool wrong, const char* message) {
      if (wrong) throw InputError(message);
    };
    const bool slurm = launcher_ == "slurm";
    refuse_if(!slurm && launcher_ != "local", "--launcher: unknown launcher; use local or slurm");
    refuse_if(shard_.has_value() + !merge_.empty() + slurm > 1,
              "--shard, --merge and --launcher slurm exclude each other; keep one");
    refuse_if(slurm && out_.empty(),
              "--launcher slurm: the tasks need a folder that every node sees; give --out DIR");
    refuse_if(slurm && scenario_ == "-",
              "--launcher slurm: the tasks cannot read standard input; save the scenario first");
    refuse_if(!slurm && (tasks_ || !sbatch_.empty()),
              "--tasks and --sbatch are for a job array; add --launcher slurm");
    refuse_if(confirm_ && shard_,
              "--confirm: one shard cannot know the best points; give it with --merge instead");
    refuse_if(confirm_ && slurm,
              "--confirm: packets would run on this computer; once the array has ended, repeat "
              "the command with --confirm and without --launcher");
    refuse_if(baseline_.empty() && tolerance_,
              "--tolerance: there is nothing to compare with; add --baseline DIR");
    refuse_if(same_place(baseline_, out_),
              "--out: this would overwrite the baseline; choose another folder");
  }

  /// Returns the trials of this shard.
  std::vector<Trial> check(const SweepPlan& plan, const std::vector<Point>& points) {
    const auto build = [&](std::vector<Point> some, SweepCheck& found,
                           std::vector<SkippedPoint>& skipped) {
      ProgressBar bar("Checking");
      return check_points(std::move(some), options_, std::ref(bar), found, CheckFor::running,
                          &skipped);
    };
    SweepCheck own;
    std::vector<Trial> trials = build(shard_of(points, shard_.value_or(Shard())), own, skipped_);
    if (!shard_) require_a_trial(trials, skipped_, scenario_);
    try {
      own.refuse_mistakes(plan);
    } catch (const InputError&) {
      if (!shard_) throw;
      // A point of another shard may have the column or use the key.
      SweepCheck whole;
      std::vector<SkippedPoint> skipped;
      build(points, whole, skipped);
      whole.refuse_mistakes(plan);
    }
    return trials;
  }

  /// Returns the trials that have yet to run, and counts them and the others.
  std::vector<Trial*> count_pending(std::span<Trial> trials, const ResultStore& store) {
    std::vector<Trial*> pending = pending_trials(trials, store);
    new_points_ += std::ssize(pending);
    reused_points_ += std::ranges::count_if(trials, [](const Trial& one) { return !one.failure; }) -
                      std::ssize(pending);
    return pending;
  }

  void confirm(SweepFindings& findings, const ScenarioSource& source, ResultStore& store) {
    std::vector<std::string> overrides = overrides_;
    overrides.emplace_back(packet_override);
    const SweepPlan plan(source, overrides);
    std::vector<Trial> trials;
    try {
      SweepCheck unused;
      trials = check_points(
          points_of_best(plan.points(), findings, *confirm_), options_,
          [](std::size_t, std::size_t) {}, unused);
    } catch (const InputError& error) {
      // The ranking by flows is still worth printing.
      return findings.bad_inputs.push_back(fmt::format("--confirm: {}", error.what()));
    }
    ProgressBar bar("Confirming");
    run_trials(count_pending(trials, store), store, options_, std::ref(bar));
    add_confirmation(findings,
                     judge_trials(plan.name(), plan.rank_by(), trials, store, false, options_.jobs),
                     *confirm_);
  }

  /// A point that the baseline ran is missing if it is now skipped.
  [[nodiscard]] std::vector<PointId> ids_of(std::span<const Point> points) const {
    std::set<std::string> left_out;
    for (const SkippedPoint& point : skipped_) left_out.insert(point.at.identity());
    std::vector<PointId> all;
    for (const Point& point : points) {
      if (!left_out.contains(point.at.identity())) all.push_back(point.at);
    }
    return all;
  }

  ResultStore& open_store() {
    if (!out_.empty()) return folder_.emplace(SweepFolder::create(out_));
    temporary_ = temporary_store();
    return *temporary_;
  }

  void save_index(const SweepPlan& plan, std::span<const Trial> trials) const {
    std::vector<IndexEntry> index_entries;
    for (const Trial& trial : trials) index_entries.push_back({trial.point.at, trial.key});
    folder_->save_index(plan.name(), index_entries);
  }

  void add_context(SweepFindings& findings, const SweepPlan& plan) const {
    findings.skipped = skipped_;
    warn_of_incast(findings);
    for (const std::string& warning : plan.warnings()) findings.warnings.push_back(warning);
    if (!shard_) return;
    findings.warnings.push_back(fmt::format(
        "This is shard {}/{} only; --merge ranks all the points.", shard_->number, shard_->count));
  }

  [[nodiscard]] SlurmArray job_array(std::size_t points, std::size_t cores) const {
    SlurmArray array{{std::filesystem::read_symlink("/proc/self/exe"), "sweep",
                      scenario_.starts_with('-') ? "./" + scenario_ : scenario_, "--out=" + out_,
                      fmt::format("--jobs={}", cores)},
                     std::min(tasks_.value_or(default_slurm_tasks), (points + cores - 1) / cores),
                     cores,
                     folder_->path() / "slurm",
                     sbatch_};
    for (const std::string& assignment : overrides_) array.command.push_back("--set=" + assignment);
    if (options_.time_limit)
      array.command.push_back(fmt::format("--time-limit={}ps", options_.time_limit->count()));
    if (options_.memory_limit)
      array.command.push_back(fmt::format("--memory-limit={}", options_.memory_limit->count()));
    if (program_access() != ProgramAccess::refused) array.command.emplace_back("--allow-programs");
    return array;
  }

  void run_on_slurm(std::span<Trial* const> pending, const SlurmArray& array) {
    if (pending.empty()) return;
    for (const Trial* trial : pending) folder_->forget(trial->key);
    const SlurmJob job = submit_to_slurm(array);
    print_aside(fmt::format(
        "Submitted Slurm job {} of {}. It goes on if this command is stopped; `{}` ends it.",
        job.id, counted(static_cast<std::int64_t>(array.tasks), "task"),
        printable(job.cancel_command())));
    ProgressBar bar("Running");
    wait_for_slurm(job, [&] {
      bar(std::ranges::count_if(pending,
                                [&](const Trial* one) { return folder_->has_outcome(one->key); }),
          pending.size());
    });
    for (Trial* trial : pending)
      collect_trial(*trial, {&*folder_, 1}, *folder_,
                    fmt::format("its Slurm task ended without a result; see the logs in {}",
                                array.folder.string()));
  }

  std::string scenario_;
  std::vector<std::string> overrides_;
  std::string out_;
  WorkerOptions options_{.jobs = 0};
  SweepOutputs outputs_;
  std::optional<std::size_t> confirm_;
  std::string baseline_;
  std::optional<double> tolerance_;
  std::optional<Shard> shard_;
  std::vector<std::string> merge_;
  std::string launcher_ = "local";
  std::optional<std::size_t> tasks_;
  std::vector<std::string> sbatch_;

  std::vector<SkippedPoint> skipped_;
  std::int64_t new_points_ = 0;
  std::int64_t reused_points_ = 0;
  std::optional<SweepFolder> folder_;
  std::unique_ptr<ResultStore> temporary_;
};

}  // namespace

std::unique_ptr<Command> sweep_command() { return std::make_unique<SweepCommand>(); }

}  // namespace fabricast::cli
