#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <set>

#include "models/transformer/memory_need.hpp"
#include "sim/hardware/counters.hpp"
#include "sim/workloads/benchmarks/gemm_keys.hpp"
#include "sim/workloads/framework/kinds.hpp"
#include "sim/workloads/framework/library_use.hpp"
#include "sim/workloads/framework/placement.hpp"
#include "sim/workloads/llm/training_keys.hpp"
#include "sim/workloads/llm/worker.hpp"

namespace fabricast {
namespace llm {
namespace {

constexpr auto time_parts = std::to_array<spec::Named<Duration Spent::*>>({
    {"compute", &Spent::compute},
    {"the pipeline bubble", &Spent::bubble},
    {"exposed tensor traffic", &Spent::tensor},
    {"exposed pipeline traffic", &Spent::pipeline},
    {"exposed data-parallel traffic", &Spent::data},
    {"exposed expert traffic", &Spent::expert},
});

Cluster cluster_of(const Machine& machine, std::span<const RankBinding> bindings,
                   const spec::Value& place) {
  Cluster cluster{
      static_cast<int>(bindings.size()),
      static_cast<int>(std::ranges::count(bindings, bindings[0].node, &RankBinding::node)),
      &machine.model(bindings[0].gpu)};
  std::set<DeviceId> taken;
  for (const RankBinding& binding : bindings) {
    const DeviceModel& gpu = gpu_model(machine, binding.gpu, place);
    if (!taken.insert(binding.gpu).second)
      place.fail(fmt::format("two ranks share {}; give each a GPU", machine.name(binding.gpu)));
    if (const auto capacity = gpu.gpu.memory_capacity)
      cluster.capacity = std::min(*capacity, cluster.capacity.value_or(*capacity));
  }
  return cluster;
}

class TrainingWorkload final : public Workload {
 public:
  void describe(spec::Fields& fields) override {
    keys_.describe(fields);
    fields.add("library", library_, "`nccl`, or changes to it").section("library");
    placement_.describe(fields);
  }

  void prepare(const WorkloadContext& context, const spec::Value& value) override {
    const Machine& machine = context.hardware.machine();
    require_real_gpu(machine, value);
    std::vector<RankBinding> bindings = placement_.bindings(context, value, true);
    cluster_ = cluster_of(machine, bindings, value);
    config_ = keys_.resolve(cluster_, value);
    keys_.refuse_unused(context, value);
    require_connected(context, bindings, value);
    job_.emplace(context.hardware, std::move(bindings), job_options(context));
    at_place(value, [&] { make_workers(); });
    add_notes(context);
  }

  void start(Callback done) override {
    Hardware& hardware = job_->hardware();
    meter_.emplace(hardware);
    for (int replica = 0; replica < config_.dp && hardware.trace() != nullptr; ++replica) {
      for (int stage = 0; stage < config_.pp; ++stage) {
        const Worker& worker = workers_[stage * config_.dp + replica];
        hardware.trace()->reserve_row(worker.first_gpu(), worker.name());
      }
    }
    for (Worker& worker : workers_) worker.start();
    const std::string& name = job_->options().name;
    shared_->graph.run(
        hardware.engine(), name.empty() ? "the training step" : name,
        [] { return "waits for its messages"; }, both([this] { close(); }, std::move(done)));
  }

  [[nodiscard]] std::optional<double> fraction_simulated() const override {
    const double passes = 2.0 * config_.microbatches() * config_.interleave;  // Of each worker.
    return fraction_of(static_cast<double>(shared_->passes_ended),
                       passes * config_.dp * config_.pp);
  }

  std::optional<Table> empty_table() override {
    const Table filled = table();
    return Table({filled.columns().begin(), filled.columns().end()});
  }

  Findings findings() override { return {table(), who(), story_}; }

 private:
  [[nodiscard]] Table table() const {
    const double tokens = 1.0 * config_.global_batch * config_.model.sequence;
    const double flops = tokens * config_.model.flops_per_token();
    const double step = std::max(in_seconds(step_), 1e-12);
    const MemoryNeed memory = memory_need(config_);
    std::vector<Column> columns;
    std::vector<Cell> cells;
    const auto add = [&](const char* name, const char* heading, Cell cell) {
      columns.push_back({name, heading});
      cells.push_back(std::move(cell));
    };
    add("step_us", "step", in_us(step_));
    add("tokens_per_s", "tokens/s", tokens / step);
    add("mfu", "MFU", flops / step / peak_flops_);
    add("compute_us", "compute", in_us(mean_.compute));
    add("bubble_us", "bubble", in_us(mean_.bubble));
    add("bubble_ratio", "", in_seconds(mean_.bubble) / (step - in_seconds(mean_.bubble)));
    add("exposed_communication_us", "exposed traffic",
        in_us(mean_.tensor + mean_.pipeline + mean_.data + mean_.expert));
    add("exposed_tp_us", "", in_us(mean_.tensor));
    add("exposed_pp_us", "", in_us(mean_.pipeline));
    add("exposed_dp_us", "", in_us(mean_.data));
    add("exposed_ep_us", "", in_us(mean_.expert));
    add("memory_bytes", "memory a GPU", memory.total().count());
    add("weight_bytes", "", memory.weights.count());
    add("gradient_bytes", "", memory.gradients.count());
    add("optimizer_bytes", "", memory.optimizer.count());
    add("activation_bytes", "", memory.activations.count());
    add("fits", "fits", cluster_.capacity ? Cell(memory.total() <= *cluster_.capacity) : Cell());
    add("tp", "", std::int64_t{config_.tp});
    add("dp", "", std::int64_t{config_.dp});
    add("pp", "", std::int64_t{config_.pp});
    add("microbatches", "", std::int64_t{config_.microbatches()});
    add("parameters", "", config_.model.parameters());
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
    return each * config_.model.layers * config_.microbatches() * config_.dp;
  }

  [[nodiscard]] JobOptions job_options(const WorkloadContext& context) const {
    JobOptions options{.library = read_library(context, library_, "nccl"),
                       .memory = MemoryKind::gpu,
                       .folding = context.settings.folding().shared_among(collective_calls()),
                       .name = context.tenancy->name(),
                       .stream = std::nullopt};
    if (options.folding.detail == Detail::automatic) options.folding.detail = Detail::folded;
    if (options.library.family != LibraryFamily::nccl)
      library_.fail(R"(training runs on NCCL; use "nccl", or extend it)");
    return options;
  }

  void make_workers() {
    const Machine& machine = job_->hardware().machine();
    shared_.emplace(*job_, config_);
    for (RankId rank = 0; rank < job_->size(); ++rank) {
      const DeviceModel& gpu = machine.model(job_->threads().binding(rank).gpu);
      peak_flops_ += gpu.gpu.gemm.tflops(config_.precision) * 1e12;
      if (rank % config_.tp == 0) {
        const Kernels& own = kernels_.try_emplace(&gpu, config_, gpu).first->second;
        workers_.emplace_back(*shared_, own, rank);
      } else if (gpu.name != machine.model(workers_.back().first_gpu()).name) {
        throw InputError(R"(a tensor group has GPUs of two models; change tp or "placement")");
      }
    }
  }

  void add_notes(const WorkloadContext& context) const {
    if (const std::string excess = memory_excess(config_, cluster_); !excess.empty())
      context.note(fmt::format("Warning: {}.", excess));
    if (!cluster_.capacity)
      context.note(R"(The GPU has no "memory_capacity", so whether the model fits is unknown.)");
    if (keys_.leaves_split_open())
      context.note("No tp, dp or pp was given, so the model is split no more than memory demands.");
    context.note(fmt::format("Training ran with {}.", settings_text(config_)));
    context.note(
        "Training is timing-only: no payload runs. Data loading and the host's time are not "
        "modelled.");
    if (job_->options().folding.detail == Detail::folded && config_.tp > 1)
      context.note("A timeline omits the load of tensor collectives that meet no other traffic.");
    if (config_.model.experts > 1) context.note("The router is taken to load all experts alike.");
  }

  /// A stage that has finished idles until all have. With no pipeline, that is a wait for replicas.
  void close() {
    step_ = meter_->elapsed();
    const auto count = static_cast<double>(workers_.size());
    for (const Worker& worker : workers_) {
      Spent spent = worker.spent();
      (config_.pp > 1 ? spent.bubble : spent.data) +=
          job_->hardware().engine().now() - worker.end();
      for (const auto& part : time_parts) mean_.*part.value += spent.*part.value / count;
    }
    story_ = story();
  }

  [[nodiscard]] std::string story() const {
    auto parts = time_parts;
    std::ranges::stable_sort(parts, std::ranges::greater(),
                             [&](const auto& part) { return mean_.*part.value; });
    const auto share = [&](const auto& part) { return 100 * (mean_.*part.value / step_); };
    std::string text =
        fmt::format("Bottleneck: {}, {:.1f}% of the step", parts[0].name, share(parts[0]));
    for (std::size_t i = 1; i < parts.size() && share(parts.at(i)) >= 0.05; ++i)
      text += fmt::format("{} {}, {:.1f}%", i == 1 ? ". Then" : ";", parts.at(i).name,
                          share(parts.at(i)));
    return fmt::format("{}. {}", text, busiest_story(meter_->classes()));
  }

  [[nodiscard]] std::string who() const {
    return fmt::format("{} on {} as tp {} × dp {} × pp {}{}", config_.model.name,
                       counted(cluster_.gpus, "GPU"), config_.tp, config_.dp, config_.pp,
                       config_.ep > 1 ? fmt::format(" with ep {}", config_.ep) : "");
  }

  TrainingKeys keys_;
  spec::Value library_;
  Placement placement_;

  Cluster cluster_;
  ParallelConfig config_;
  std::optional<Job> job_;
  std::optional<SharedState> shared_;
  std::map<const DeviceModel*, Kernels> kernels_;
  std::deque<Worker> workers_;
  double peak_flops_ = 0;

  std::optional<Meter> meter_;
  Duration step_;
  Spent mean_;
  std::string story_;
};

}  // namespace
}  // namespace llm

std::unique_ptr<Workload> training_workload() { return std::make_unique<llm::TrainingWorkload>(); }

spec::Section transformer_section() {
  return {.name = "transformer",
          .title = "Transformer",
          .help = "The shape of the `model` of a training step.",
          .variants = {{.describe = llm::describe_transformer}},
          .is_part = true};
}

}  // namespace fabricast
