#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "sim/exec/server/launcher.hpp"
#include "sim/exec/server/program_run.hpp"
#include "sim/hardware/counters.hpp"
#include "sim/workloads/framework/kinds.hpp"
#include "sim/workloads/framework/library_use.hpp"
#include "sim/workloads/framework/placement.hpp"
#include "sim/workloads/io/rank_storage.hpp"

namespace fabricast {
namespace {

enum class ComputeSource { measured, none };

constexpr auto compute_source_names =
    std::to_array<spec::Named<ComputeSource>>({{"measured", ComputeSource::measured},
                                               {"none", ComputeSource::none},
                                               {"declared", ComputeSource::none}});

constexpr int max_processes = 8192;

class ProgramWorkload final : public Workload {
 public:
  void describe(spec::Fields& fields) override {
    fields.add("command", command_, "The program and its arguments").required();
    fields.add("compute", compute_, compute_source_names,
               "The time between calls: the rank's CPU time on this host, or only what the program "
               "declares, which repeats exactly");
    fields.add("compute_scale", options_.compute_scale, "Multiplies measured CPU time")
        .at_least(0)
        .at_most(1e6);
    fields
        .add("shortest_burst", options_.shortest_burst,
             "Less CPU time than this between two calls counts as none")
        .at_most(longest_latency);
    fields.add("patience", options_.patience, "Polling for this long with no news is a deadlock")
        .above(Duration(0))
        .at_most(latest_start);
    fields.add("library", library_, "The MPI library's parameters").section("library");
    fields.add("nccl", nccl_, "NCCL's").section("library");
    fields.add("gpudirect", gpudirect_, "Whether NICs may address GPU memory");
    placement_.describe(fields);
  }

  void prepare(const WorkloadContext& context, const spec::Value& value) override {
    context_ = &context;
    value_ = value;
    if (command_.empty())
      value["command"].fail_expecting(R"(a program, as in ["./solver", "-n", "8"])");
    JobOptions job{read_library(context, library_, "mpi"), MemoryKind::host, gpudirect_};
    if (job.library.family != LibraryFamily::mpi) library_.fail("this needs an MPI library");
    job.name = context.tenancy->name();
    job.seed = context.settings.seed;
    job.folding = context.settings.folding();
    options_.nccl = read_library(context, nccl_, "nccl");
    if (options_.nccl.family != LibraryFamily::nccl) nccl_.fail("this needs an NCCL library");
    for (const char* key : {"compute_scale", "shortest_burst"})
      context.refuse_unless(value[key], compute_ == ComputeSource::measured,
                            "CPU time is not measured");
    if (compute_ == ComputeSource::none) options_.compute_scale = 0;
    plan_launch(value["command"]);
    std::vector<RankBinding> bindings = choose_bindings(value);
    require_connected(context, bindings, value);
    options_.access_file = [this](RankId rank, bool writes, Bytes size, Callback done) {
      access_file(rank, writes ? StorageOperation::write : StorageOperation::read, size,
                  std::move(done));
    };
    run_.emplace(context.hardware, std::move(bindings), std::move(job), options_);
    if (std::vector drives = all_drives(context.hardware.machine()); !drives.empty())
      storage_.emplace(run_->job().threads(), std::move(drives), value);
  }

  void start(Callback done) override {
    if (program_access() == ProgramAccess::refused) {
      value_["command"].fail(
          "this would run a program on this computer; if you trust the scenario, add "
          "--allow-programs");
    }
    meter_.emplace(context_->hardware);
    run_->start([this, done = std::move(done)] {
      time_ = meter_->elapsed();
      story_ = meter_->bottleneck().story;
      done();
    });
  }

  std::optional<Table> empty_table() override {
    return Table({{"call", "call"},
                  {"calls", "calls"},
                  {"time_us", "mean a rank"},
                  {"longest_us", "longest rank"},
                  {"share_percent", "of the run"}});
  }

  Findings findings() override {
    if (!run_->used_simulator()) {
      context_->note("The program made no MPI, SHMEM or CUDA call, so there was nothing to time.");
    } else if (options_.compute_scale > 0) {
      context_->note(spread_note());
    }
    if (!storage_ && run_->times().contains("MPI_File_open")) {
      context_->note(
          "The machine has no drive, so MPI-IO's reads and writes took no time. To time them, add "
          R"(a group of "storage-server" nodes.)");
    }
    const int ranks = run_->job().size();
    return {table(ranks), counted(ranks, "rank"), "Bottleneck: " + story_};
  }

 private:
  void access_file(RankId rank, StorageOperation operation, Bytes size, Callback done) {
    if (!storage_) return done();
    storage_->access(rank, operation, size, std::move(done));
  }

  /// The rank that computes longest passes on the host's unsteadiness by its share of the run.
  std::string spread_note() {
    const auto compute = run_->times().find("compute");
    const double share =
        compute == run_->times().end() ? 0 : std::ranges::max(compute->second.by_rank) / time_;
    const double spread = run_->host_speed().spread();
    return fmt::format(
        "Compute is this host's CPU time, so it varies from run to run. The host's speed varied by "
        "±{:.0f}% during this run, which is ±{:.0f}% of the simulated time.",
        100 * spread, 100 * spread * share);
  }

  void plan_launch(const spec::Value& place) {
    Launch& launch = options_.launch;
    launch.owns_terminal = program_access() == ProgramAccess::owns_terminal;
    if (!launch.owns_terminal) launch.folder = context_->files.folder();
    launch.arguments = command_;
    launch.file = at_place(place, [&] { return find_program(command_[0], launch.folder); });
    launch.environment = at_place(place, [&] { return rank_environment(launch.file); });
    // A sweep must run the program again when any of these has changed.
    context_->files.record_file(launch.file);
    context_->files.record_file(drop_in_folder() / drop_in_library);
    if (launch.owns_terminal) return;
    for (const std::string& argument : std::span(command_).subspan(1)) {
      context_->files.record_possible_input(argument);
      if (const std::size_t equals = argument.find('='); equals != std::string::npos)
        context_->files.record_possible_input(argument.substr(equals + 1));
    }
  }

  /// As mpiexec does, it puts more ranks on each node when there are more than nodes.
  std::vector<RankBinding> choose_bindings(const spec::Value& value) {
    if (placement_.ranks && !placement_.ranks_per_node && !placement_.where) {
      const RankMapping plain{*context_, value, std::nullopt, false};
      const std::vector<RankBinding> usual = plain.in_machine(*placement_.ranks, false);
      if (!usual.empty() && std::ssize(usual) < *placement_.ranks) {
        std::set<NodeId> nodes;
        for (const RankBinding& binding : usual) nodes.insert(binding.node);
        placement_.ranks_per_node =
            static_cast<int>(ceil_div(*placement_.ranks, std::ssize(nodes)));
        context_->note(fmt::format("Each node holds {} ranks.", *placement_.ranks_per_node));
      }
    }
    std::vector<RankBinding> bindings = placement_.bindings(*context_, value, false);
    if (std::ssize(bindings) > max_processes) {
      value.fail(fmt::format("it would start {} processes, and the limit is {}; use fewer ranks",
                             bindings.size(), max_processes));
    }
    return bindings;
  }

  [[nodiscard]] Table table(int ranks) {
    struct Row {
      const std::string& name;
      const CallTime& time;
    };
    std::multimap<Duration, Row, std::greater<>> rows;
    for (const auto& [name, time] : run_->times()) {
      Duration mean;
      for (const Duration each : time.by_rank) mean += each / ranks;
      if (time.calls > 0 || mean > Duration(0)) rows.emplace(mean, Row{name, time});
    }
    Table table = *empty_table();
    for (const auto& [mean, row] : rows) {
      table.add_row({row.name, row.time.calls > 0 ? Cell(row.time.calls) : Cell(), in_us(mean),
                     in_us(std::ranges::max(row.time.by_rank)),
                     time_ > Duration(0) ? 100 * (mean / time_) : 0.0});
    }
    return table;
  }

  std::vector<std::string> command_;
  ComputeSource compute_ = ComputeSource::measured;
  ProgramOptions options_;
  spec::Value library_;
  spec::Value nccl_;
  bool gpudirect_ = true;
  Placement placement_;

  const WorkloadContext* context_ = nullptr;
  spec::Value value_;
  std::optional<ProgramRun> run_;
  std::optional<RankStorage> storage_;
  std::optional<Meter> meter_;
  Duration time_;
  std::string story_;
};

}  // namespace

std::unique_ptr<Workload> program_workload() { return std::make_unique<ProgramWorkload>(); }

}  // namespace fabricast
