#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/quantity_text.hpp"
#include "sim/comm/mpi/rank.hpp"
#include "sim/hardware/collisions.hpp"
#include "sim/workloads/benchmarks/benchmark.hpp"
#include "sim/workloads/benchmarks/collective/collective_bound.hpp"
#include "sim/workloads/benchmarks/collective/collective_groups.hpp"
#include "sim/workloads/benchmarks/collective/custom_algorithm.hpp"
#include "sim/workloads/benchmarks/collective/message_list.hpp"
#include "sim/workloads/framework/bounded.hpp"
#include "sim/workloads/framework/kinds.hpp"
#include "sim/workloads/framework/payload_policy.hpp"
#include "sim/workloads/framework/placement.hpp"

namespace fabricast {
namespace {

/// Each actor takes a stack from a stock that all workloads share, and this one needs actors only
/// for the ranks' rows in a timeline.
constexpr int max_actors_without_need = 512;

class CollectiveWorkload final : public Benchmark, public MessageSource, public Bounded {
 public:
  void describe(spec::Fields& fields) override {
    keys_.describe(fields, &algorithm_file_);
    fields
        .add("sizes", sizes_, "Of each rank's whole buffer, as in nccl-tests; a barrier needs none")
        .at_most(largest_message);
    fields.add("repeat", repeat_, "Calls at each size, back to back; a row has their mean")
        .at_least(1)
        .at_most(max_repeats);
    placement_.describe(fields);
  }

  JobOptions settle_keys(const WorkloadContext& context, const spec::Value& value) override {
    JobOptions options = keys_.job_options(context, value);
    if (algorithm_file_) {
      custom_.emplace(context, value, options.library);
      custom_->complete(keys_, placement_);
    }
    keys_.drop_unused(context, value, options.library);
    keys_.memory = options.memory;
    return options;
  }

  std::vector<RankBinding> place_ranks(const WorkloadContext& context,
                                       const spec::Value& value) override {
    return placement_.bindings(context, value, keys_.memory == MemoryKind::gpu);
  }

  [[nodiscard]] std::map<std::string, std::string> hidden_values() const override {
    return {{"algorithm", std::string(spec::name_of(algorithm_names, keys_.call.algorithm))}};
  }

  void prepare(const WorkloadContext& context, const spec::Value& value) override {
    context_ = &context;
    place_ = value;
    JobOptions options = settle_keys(context, value);
    options.folding = folding_for(context.settings, repeat_);
    if (!context.tenancy->name().empty()) options.stream = context.hardware.new_stream();
    groups_.emplace(context, place_ranks(context, value), std::move(options), keys_.subgroups,
                    value);
    if (custom_) custom_->give_to(*groups_, sizes_.values);
    if (keys_.call.operation == Operation::barrier) {
      context.refuse_unless(value["sizes"], sizes_.values == std::vector{Bytes(0)},
                            barrier_has_no_data);
      sizes_.values = {Bytes(0)};
    }
    if (sizes_.values.empty() && keys_.counts.is_list()) {
      rows_.push_back(groups_->plan(keys_, std::nullopt, value, value["counts"]));
    } else if (sizes_.values.empty()) {
      value["sizes"].fail_expecting(
          R"(a size such as "1 MiB", a list, or a range such as {"from": "8 B", "to": "1 GiB"})");
    }
    for (const Bytes size : sizes_.values)
      rows_.push_back(groups_->plan(keys_, size, value, value["sizes"]));
    for (const PlannedCollective& row : rows_) effort_ += effort_of(row);
  }

  void check() override {
    for (const PlannedCollective& row : rows_) groups_->check(row, place_);
  }

  void start(Callback done) override {
    if (!has_actors()) {
      run_without_actors(0, done);
      return;
    }
    groups_->job().launch([this](Rank& rank) { run_rows(rank); }, std::move(done));
  }

  [[nodiscard]] std::optional<double> fraction_simulated() const override {
    const std::int64_t transfers =
        counts_transfers_ ? context_->hardware.network().transfers_ended() - transfers_before_ : 0;
    const double in_row =
        std::max(static_cast<double>(transfers + calls_ended_), row_effort_ * calls_share());
    return fraction_of(effort_before_ + std::min(in_row, row_effort_), effort_);
  }

  std::optional<Table> empty_table() override { return table_; }
  [[nodiscard]] Table planned_rows() const override {
    Table table({Column{"bytes"}});
    for (const PlannedCollective& row : rows_) table.add_row({row.size.count()});
    return table;
  }

  Table best_case_rows() override {
    Job& job = groups_->job();
    if (custom_ || groups_->group_size() != job.size()) return {};
    Table table({Column{"bytes"}, Column{"time_us"}, Column{"algbw_GBps"}, Column{"busbw_GBps"}});
    for (const PlannedCollective& row : rows_) {
      const Duration time =
          least_collective_time(context_->hardware.machine(), job.threads().bindings(), row.call);
      if (time == Duration(0)) return {};
      const double algbw = gigabytes_per_second_of(row.size, time);
      table.add_row({row.size.count(), in_us(time), algbw,
                     algbw * bus_factor(row.call.operation, job.size())});
    }
    return table;
  }

  Findings findings() override {
    Job& job = groups_->job();
    return {std::move(table_),
            describe_ranks(context_->hardware.machine(), job.threads().bindings(),
                           job.options().memory),
            bottleneck_};
  }

  MessageList messages() override {
    if (rows_.size() > 1) context_->note("These are of the first size; --size chooses another.");
    return at_place(
        place_, [&] { return list_messages(*groups_, rows_[0], custom_ ? &*custom_ : nullptr); });
  }

 private:
  [[nodiscard]] bool is_lone() const { return context_->tenancy->name().empty(); }
  [[nodiscard]] bool has_actors() {
    const bool shows_ranks = is_lone() && context_->hardware.trace() != nullptr;
    return groups_->job().size() <= (shows_ranks ? Engine::max_actors : max_actors_without_need);
  }

  /// A transfer and a rank's call cost the host about the same.
  double effort_of(const PlannedCollective& row) {
    return (groups_->transfers_of(row) + groups_->job().size()) * repeat_;
  }
  [[nodiscard]] double calls_share() const {
    return fraction_of(static_cast<double>(calls_ended_), row_calls_);
  }

  void run_rows(Rank& rank) {
    for (const PlannedCollective& row : rows_) {
      rank.meet([&] { begin_row(row); });
      rank.wait(rank.start(spec::name_of(operation_names, row.call.operation),
                           [&](const Callback& done) { run_calls(rank.id(), row, 0, done); }));
      rank.meet([&] { end_row(row); });
    }
  }

  void run_without_actors(std::size_t index, const Callback& done) {
    if (index == rows_.size()) {
      done();
      return;
    }
    begin_row(rows_[index]);
    const Callback row_done = after_all(groups_->job().size(), [this, index, done] {
      end_row(rows_[index]);
      run_without_actors(index + 1, done);
    });
    for (RankId rank = 0; rank < groups_->job().size(); ++rank)
      run_calls(rank, rows_[index], 0, row_done);
  }

  void begin_row(const PlannedCollective& row) {
    effort_before_ += std::exchange(row_effort_, effort_of(row));
    row_calls_ = 1.0 * groups_->job().size() * repeat_;
    calls_ended_ = 0;
    // Beside others it cannot tell its own transfers, and a fold cannot foresee how many it makes.
    counts_transfers_ = is_lone() && !row.choice.folded;
    transfers_before_ = context_->hardware.network().transfers_ended();
    payload_ = groups_->make_payload(row);
    sent_before_ = groups_->bytes_sent();
    meter_.emplace(context_->hardware);
  }

  /// Only the first call has a payload, since a second would overwrite its result.
  void run_calls(RankId rank, const PlannedCollective& row, int made, const Callback& done) {
    if (made > 0) ++calls_ended_;
    if (made == repeat_) {
      done();
      return;
    }
    const GroupPayloads none;
    groups_->join(rank, row, made == 0 ? payload_ : none,
                  [this, rank, &row, made, done] { run_calls(rank, row, made + 1, done); });
  }

  [[nodiscard]] Bottleneck bottleneck_of(const PlannedCollective& row) const {
    if (row.launch_time > Duration(0) && meter_->elapsed() == row.launch_time * repeat_) {
      return {"host launch",
              "the host, which takes longer to launch the kernels than they take to run."};
    }
    // The kernel's limits were found before the run, and know nothing of collisions.
    if (auto collisions = collision_bottleneck(context_->hardware, *meter_))
      return std::move(*collisions);
    if (row.choice.kernel_limit == KernelLimit::proxy_thread) {
      return {"proxy thread",
              "the host thread that feeds each NIC. " + busiest_story(meter_->classes())};
    }
    if (custom_) return custom_bottleneck(row);
    Bottleneck measured = meter_->bottleneck();
    if (row.choice.kernel_limit == KernelLimit::thread_blocks ||
        is_paced_by_blocks(row, measured)) {
      return {"GPU thread blocks",
              fmt::format("the kernel's {}. {}", counted(row.choice.channels, "thread block"),
                          busiest_story(meter_->classes()))};
    }
    return measured;
  }

  /// A kernel that keeps a link busy most of the time is in a steady stream of chunks. If the links
  /// do not set the pace of that stream, its thread blocks do.
  [[nodiscard]] bool is_paced_by_blocks(const PlannedCollective& row,
                                        const Bottleneck& measured) const {
    if (row.choice.channels == 0 || measured.name != "latency") return false;
    const std::vector<Usage> used = meter_->classes();
    return !used.empty() && used.front().utilization > 0.5;
  }

  /// Its planner knows that the blocks outweigh the latencies, but not whether links outweigh both.
  [[nodiscard]] Bottleneck custom_bottleneck(const PlannedCollective& row) const {
    Bottleneck measured = meter_->bottleneck();
    const bool by_links = measured.name != "latency" && measured.name != "compute";
    if (by_links || row.choice.kernel_limit == KernelLimit::none) return measured;
    return {"GPU thread blocks",
            "the rate of the algorithm's thread blocks. " + busiest_story(meter_->classes())};
  }

  void end_row(const PlannedCollective& row) {
    std::optional<bool> verified = verdict_on(std::exchange(payload_, {}));
    if (verified && custom_ && custom_->has_race()) verified = false;
    const Duration time = meter_->elapsed() / repeat_;
    const Choice& choice = row.choice;
    const bool by_kernels = choice.protocol != Protocol::automatic;
    const double algbw = gigabytes_per_second_of(row.size, time);
    const auto [name, story] = bottleneck_of(row);
    table_.add_row(
        {row.size.count(), in_us(time), algbw,
         algbw * bus_factor(row.call.operation, groups_->group_size()),
         custom_ ? custom_->name() : std::string(spec::name_of(algorithm_names, choice.algorithm)),
         by_kernels ? Cell(std::string(spec::name_of(protocol_names, choice.protocol))) : Cell(),
         by_kernels && choice.channels > 0 ? Cell(std::int64_t{choice.channels}) : Cell(),
         choice.folded ? "folded" : "stepwise",
         (groups_->bytes_sent() - sent_before_).count() / repeat_, name, verdict_cell(verified)});
    if (row.size == std::ranges::max_element(rows_, {}, &PlannedCollective::size)->size) {
      table_.explain_last_row();
      bottleneck_ = fmt::format("Bottleneck at {}: {}", spec::to_text(row.size), story);
    }
  }

  CollectiveKeys keys_;
  spec::Value algorithm_file_;
  spec::Sizes sizes_;
  int repeat_ = 1;
  Placement placement_;

  const WorkloadContext* context_ = nullptr;
  spec::Value place_;
  std::optional<CustomAlgorithm> custom_;
  std::optional<CollectiveGroups> groups_;
  std::vector<PlannedCollective> rows_;

  double effort_ = 0;         // Of all rows,
  double effort_before_ = 0;  // of those that have ended,
  double row_effort_ = 0;     // and of this one.
  double row_calls_ = 0;
  std::int64_t calls_ended_ = 0;
  std::int64_t transfers_before_ = 0;
  bool counts_transfers_ = false;

  GroupPayloads payload_;
  std::optional<Meter> meter_;
  Bytes sent_before_;
  std::string bottleneck_;
  Table table_{{{"bytes", "size"},
                {"time_us", "time"},
                {"algbw_GBps", "algbw GB/s"},
                {"busbw_GBps", "busbw GB/s"},
                {"algorithm", "algorithm"},
                {"protocol", "protocol"},
                {"channels"},
                {"detail"},
                {"sent_bytes"},
                {"bottleneck"},
                {"verified", "payload"}}};
};

}  // namespace

std::unique_ptr<Workload> collective_workload() { return std::make_unique<CollectiveWorkload>(); }

}  // namespace fabricast
