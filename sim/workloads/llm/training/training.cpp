#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <deque>
#include <map>

#include "sim/hardware/counters.hpp"
#include "sim/workloads/benchmarks/gemm_keys.hpp"
#include "sim/workloads/framework/bounded.hpp"
#include "sim/workloads/framework/kinds.hpp"
#include "sim/workloads/llm/time_breakdown.hpp"
#include "sim/workloads/llm/training/goodput.hpp"
#include "sim/workloads/llm/training/training_keys.hpp"
#include "sim/workloads/llm/training/worker.hpp"

namespace fabricast {
namespace llm {
namespace {

class TrainingWorkload final : public Workload, public Bounded {
 public:
  void describe(spec::Fields& fields) override {
    keys_.describe(fields);
    fields.add("failures", failures_,
               "How often nodes fail, and what that costs; it gives `goodput`");
    placement_.describe(fields);
  }

  void prepare(const WorkloadContext& context, const spec::Value& value) override {
    const Machine& machine = context.hardware.machine();
    require_real_gpu(machine, value);
    keys_.read(context, value);
    std::vector<RankBinding> bindings =
        placement_.bindings(context, value, true, keys_.alignment());
    cluster_ = cluster_of(machine, bindings, value);
    require_connected(context, bindings, value);
    const LinkRates rates = at_place(value, [&] {
      if (!keys_.leaves_split_open()) return LinkRates();
      return link_rates(context.hardware, bindings, cluster_.gpus_per_node);
    });
    config_ = keys_.resolve(cluster_, rates, value);
    keys_.refuse_unused(context, value);
    job_.emplace(context, std::move(bindings), keys_.library(), config_,
                 ModelJob::Replicas{config_.dp_shard, config_.expert_shards(), config_.pp},
                 collective_calls());
    at_place(value, [&] { make_workers(); });
    memory_ = memory_need(config_, kernels_.at(cluster_.gpu));
    add_notes(context);
    if (failures_) {
      goodput_ = failures_->assess(context, job_->job().threads().bindings(),
                                   parameters_of(config_.model), value["failures"]);
    }
  }

  void start(Callback done) override {
    Hardware& hardware = job_->hardware();
    meter_.emplace(hardware);
    for (std::size_t place = 0; place < pipelines() && hardware.trace() != nullptr; ++place) {
      for (std::size_t index = place; index < workers_.size(); index += pipelines())
        hardware.trace()->reserve_row(workers_[index].first_gpu(), workers_[index].name());
    }
    for (Worker& worker : workers_) worker.start();
    const std::string& name = job_->job().options().name;
    shared_->graph.run(
        hardware.engine(), name.empty() ? "the training step" : name,
        [] { return "waits for its messages"; }, both([this] { close(); }, std::move(done)));
  }

  [[nodiscard]] std::optional<double> fraction_simulated() const override {
    return fraction_of(static_cast<double>(shared_->passes_ended), static_cast<double>(passes_));
  }

  std::optional<Table> empty_table() override {
    const Table filled = table();
    return Table({filled.columns().begin(), filled.columns().end()});
  }

  /// No step is quicker than the average stage's kernels on the quickest of the GPUs.
  Table best_case_rows() override {
    std::optional<Duration> least;
    for (const auto& [gpu, kernels] : kernels_) {
      Duration sum;
      for (const Block layer : config_.model.layers) {
        const BlockWork& work = kernels.of(layer);
        sum += work.of(PassKind::forward).compute - work.of(PassKind::forward).idle +
               work.of(PassKind::backward).compute - work.of(PassKind::backward).idle;
      }
      least = std::min(sum, least.value_or(sum));
    }
    const Duration step = least.value_or(Duration()) * (1.0 * config_.microbatches() / config_.pp);
    Table bounds({Column{"step_us"}, Column{"time_us"}, Column{"tokens_per_s"}});
    bounds.add_row({in_us(step), in_us(step), step_tokens() / in_seconds(step)});
    return bounds;
  }

  Findings findings() override { return {table(), who(), story_}; }

 private:
  [[nodiscard]] std::size_t pipelines() const { return workers_.size() / config_.pp; }

  [[nodiscard]] double step_tokens() const {
    return 1.0 * config_.global_batch * config_.model.sequence;
  }

  [[nodiscard]] Table table() const {
    const double tokens = step_tokens();
    const double flops = tokens * flops_per_token(config_.model);
    const double step = std::max(in_seconds(step_), 1e-12);
    const MemoryNeed& memory = memory_;
    const auto available = available_memory(config_, cluster_);
    std::vector<Column> columns;
    std::vector<Cell> cells;
    const auto add = [&](const char* name, const char* heading, Cell cell) {
      columns.push_back({name, heading});
      cells.push_back(std::move(cell));
    };
    add("step_us", "step", in_us(step_));
    add("tokens_per_s", "tokens/s", tokens / step);
    add("mfu", "MFU", flops / step / peak_flops_);
    add("compute_us", "compute", in_us(mean_.compute + mean_.host));
    add("host_us", "", in_us(mean_.host));
    add("bubble_us", "bubble", in_us(mean_.bubble));
    add("bubble_ratio", "", in_seconds(mean_.bubble) / (step - in_seconds(mean_.bubble)));
    add("exposed_communication_us", "exposed traffic", in_us(mean_.communication()));
    add("exposed_tp_us", "", in_us(mean_.tensor));
    add("exposed_cp_us", "", in_us(mean_.context));
    add("exposed_pp_us", "", in_us(mean_.pipeline));
    add("exposed_dp_us", "", in_us(mean_.data));
    add("exposed_ep_us", "", in_us(mean_.expert));
    add("waiting_us", "waiting", in_us(mean_.waiting));
    add("memory_bytes", "memory a GPU", memory.total().count());
    add("weight_bytes", "", memory.weights.count());
    add("gradient_bytes", "", memory.gradients.count());
    add("optimizer_bytes", "", memory.optimizer.count());
    add("activation_bytes", "", memory.activations.count());
    add("available_bytes", "", available ? Cell(available->count()) : Cell());
    add("fits", "fits", available ? Cell(memory.total() <= *available) : Cell());
    if (goodput_) {
      add("goodput", "goodput", goodput_->share);
      add("good_tokens_per_s", "", goodput_->share * tokens / step);
      add("checkpoint_us", "", goodput_->checkpoint.count() * 1e6);
      add("checkpoint_interval_us", "", goodput_->interval.count() * 1e6);
      add("best_checkpoint_interval_us", "", goodput_->best_interval.count() * 1e6);
    }
    add("tp", "", std::int64_t{config_.tp});
    add("cp", "", std::int64_t{config_.cp});
    add("dp", "", std::int64_t{config_.dp});
    add("pp", "", std::int64_t{config_.pp});
    add("ep", "", std::int64_t{config_.ep});
    add("interleave", "", std::int64_t{config_.interleave});
    add("microbatches", "", std::int64_t{config_.microbatches()});
    add("parameters", "", parameters_of(config_.model));
    add("experts", "", std::int64_t{config_.model.experts});
    add("model_flops", "", flops);
    add("time_us", "", in_us(step_));
    add("verified", "", Cell());
    Table table(std::move(columns));
    table.append(cells);
    return table;
  }

  /// About how many collectives a step has: a few for each layer, microbatch and replica.
  [[nodiscard]] double collective_calls() const {
    constexpr double each = 8;
    return each * config_.model.layer_count() * config_.microbatches() * config_.dp * config_.cp;
  }

  /// Where the GPUs of a worker are of several models, the slowest sets the pace.
  void make_workers() {
    const Machine& machine = job_->hardware().machine();
    const auto layer_time = [&](const KernelSteps* kernels) {
      return kernels->of(config_.model.layers.back()).of(PassKind::backward).compute;
    };
    shared_.emplace(*job_, config_);
    const int width = config_.gpus_in_step();
    for (RankId first = 0; first < cluster_.gpus; first += width) {
      const KernelSteps* slowest = nullptr;
      for (const RankBinding& binding : job_->job().threads().bindings().subspan(first, width)) {
        const DeviceModel& gpu = machine.model(binding.gpu);
        const KernelSteps* own = &kernels_.try_emplace(&gpu, *job_, config_, gpu).first->second;
        if (slowest == nullptr || layer_time(own) > layer_time(slowest)) slowest = own;
        peak_flops_ += gpu.gpu.gemm.tflops(config_.precision) * 1e12;
      }
      passes_ += workers_.emplace_back(*shared_, *slowest, first).passes();
    }
  }

  void add_notes(const WorkloadContext& context) const {
    const std::string excess = memory_excess(memory_.total(), available_memory(config_, cluster_));
    if (!excess.empty()) context.note(fmt::format("Warning: {}.", excess));
    if (!cluster_.capacity)
      context.note(R"(The GPU has no "memory_capacity", so whether the model fits is unknown.)");
    if (keys_.leaves_split_open())
      context.note(
          "No tp, dp or pp was given, so this is the split that is estimated to be quickest.");
    context.note(fmt::format("Training ran with {}.", settings_text(config_)));
    context.note("Training is timing-only: no payload runs, and data loading is not modelled.");
    if (config_.ep > 1 && config_.expert_imbalance == 1)
      context.note(R"(The router is taken to favour no expert; see "expert_imbalance".)");
  }

  /// A stage that has finished idles until its pipeline has, and then waits for slower pipelines.
  /// What a straggler adds to the work of the busiest stage is, for the others, waiting and not
  /// bubble.
  void add_pipeline(TimeBreakdownSum& sum, std::size_t first) const {
    Time end;
    Duration busiest;
    Duration busiest_if_healthy;
    for (std::size_t index = first; index < workers_.size(); index += pipelines()) {
      const Worker& worker = workers_[index];
      end = std::max(end, worker.end());
      busiest = std::max(busiest, worker.healthy_time() + worker.slowdown());
      busiest_if_healthy = std::max(busiest_if_healthy, worker.healthy_time());
    }
    for (std::size_t index = first; index < workers_.size(); index += pipelines()) {
      const Worker& worker = workers_[index];
      TimeBreakdown breakdown = worker.breakdown();
      breakdown.bubble += end - worker.end();
      const Duration for_straggler = std::clamp(busiest - busiest_if_healthy - worker.slowdown(),
                                                Duration(0), breakdown.bubble);
      breakdown.bubble -= for_straggler;
      breakdown.waiting += for_straggler + (job_->hardware().engine().now() - end);
      sum.add(breakdown);
    }
  }

  void close() {
    step_ = meter_->elapsed();
    TimeBreakdownSum sum;
    for (std::size_t first = 0; first < pipelines(); ++first) add_pipeline(sum, first);
    mean_ = sum.over(static_cast<double>(workers_.size()));
    story_ = fmt::format("{} {}", bottleneck_summary(mean_, "the step"),
                         busiest_story(meter_->classes()));
    if (goodput_) story_ += " " + goodput_->story;
  }

  [[nodiscard]] std::string who() const {
    return fmt::format("{} on {} as tp {}{} × dp {} × pp {}{}", config_.model.name,
                       counted(cluster_.gpus, "GPU"), config_.tp,
                       config_.cp > 1 ? fmt::format(" × cp {}", config_.cp) : "", config_.dp,
                       config_.pp, config_.ep > 1 ? fmt::format(" with ep {}", config_.ep) : "");
  }

  TrainingKeys keys_;
  std::optional<FailureKeys> failures_;
  Placement placement_;

  Cluster cluster_;
  ParallelConfig config_;
  MemoryNeed memory_;
  std::optional<Goodput> goodput_;
  std::optional<ModelJob> job_;
  std::optional<SharedState> shared_;
  std::map<const DeviceModel*, KernelSteps> kernels_;
  std::deque<Worker> workers_;
  std::int64_t passes_ = 0;
  double peak_flops_ = 0;

  std::optional<Meter> meter_;
  Duration step_;
  TimeBreakdown mean_;
  std::string story_;
};

}  // namespace
}  // namespace llm

std::unique_ptr<Workload> training_workload() { return std::make_unique<llm::TrainingWorkload>(); }

}  // namespace fabricast
