#include "sim/kernels/gemm.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "models/devices/gemm_time.hpp"
#include "sim/kernels/gemm_trial.hpp"
#include "sim/workloads/kinds.hpp"
#include "sim/workloads/payload_policy.hpp"

namespace fabricast {
namespace {

enum class GemmMode { loop, batched, strided };
enum class GemmLaunch { stream, graph };

constexpr auto gemm_mode_names = std::to_array<spec::Named<GemmMode>>(
    {{"loop", GemmMode::loop}, {"batched", GemmMode::batched}, {"strided", GemmMode::strided}});
constexpr auto gemm_launch_names = std::to_array<spec::Named<GemmLaunch>>(
    {{"stream", GemmLaunch::stream}, {"graph", GemmLaunch::graph}});

constexpr std::int64_t largest_dimension = std::numeric_limits<std::int32_t>::max();
/// About a second of one core, for `auto`.
constexpr double most_native_flops = 2e10;
/// As in the GEMM benchmark of NVIDIA's aiconfigurator.
constexpr int sets_in_a_graph_of_products = 6;

class GemmWorkload final : public Workload {
 public:
  void describe(spec::Fields& fields) override {
    fields.add("shapes", shapes_, "Each `[m, n, k, batch]`; the batch may be left out")
        .required()
        .at_least(0)
        .at_most(largest_dimension);
    fields.add("datatype", gemm_.precision, precision_names, "Of the operands");
    fields.add("mode", mode_, gemm_mode_names,
               "One call a product, one call on arrays of pointers, or one call with strides");
    fields.add("launch", launch_, gemm_launch_names,
               "Whether the host launches each kernel, or replays a CUDA graph");
    fields
        .add("operand_sets", operand_sets_,
             "Sets of operands that the timing loop takes in turn, from cache if all fit; a graph "
             "holds one call on each. "
             "By default 6 for a graph of single products, and else 1")
        .at_least(1)
        .at_most(1'000'000);
    fields.add("device", device_, "The GPU; by default the first");
    fields.add("transpose_a", gemm_.transpose_a, "Whether A is stored as k × m");
    fields.add("transpose_b", gemm_.transpose_b, "Whether B is stored as n × k");
    fields.add("alpha", gemm_.alpha, "C = alpha A B + beta C");
    fields.add("beta", gemm_.beta, "With 0, C is not read");
    fields.add("lda", leading_[0], "Elements from one column of A to the next; by default no gap")
        .at_least(1)
        .at_most(largest_dimension);
    fields.add("ldb", leading_[1], "The same for B").at_least(1).at_most(largest_dimension);
    fields.add("ldc", leading_[2], "The same for C").at_least(1).at_most(largest_dimension);
    fields
        .add("stride_a", strides_[0],
             "Elements from one A to the next; 0 shares one A; by default no gap")
        .at_least(0);
    fields.add("stride_b", strides_[1], "The same for B").at_least(0);
    fields.add("stride_c", strides_[2], "The same for C, which cannot be shared").at_least(0);
  }

  void prepare(const Stage& stage, const spec::Value& value) override {
    stage_ = &stage;
    gpu_ = find_gpu(value);
    if (!model().gpu.gemm.supports(gemm_.precision)) {
      (value["datatype"] ? value["datatype"] : value)
          .fail(fmt::format(
              "{} has no peak rate for {}; choose another datatype, or give the GPU one",
              model().name, spec::name_of(precision_names, gemm_.precision)));
    }
    const std::vector<spec::Value> items = value["shapes"].items();
    if (items.empty()) value["shapes"].fail_expecting("at least one shape");
    for (std::size_t i = 0; i < items.size(); ++i) plan_row(shapes_[i], items[i]);
  }

  void start() override {
    Hardware& hardware = stage_->hardware;
    for (const Row& row : rows_) {
      hardware.enqueue(gpu_, fmt::format("gemm {}", shape_of(row.gemm)), [&](Callback release) {
        hardware.engine().after(row.time, both([&] { finish_row(row); }, std::move(release)));
      });
    }
  }

  Findings findings() override {
    const Row& longest = *std::max_element(
        rows_.begin(), rows_.end(), [](const Row& a, const Row& b) { return a.time < b.time; });
    const GemmTime& kernel = longest.kernel;
    return {std::move(table_), model().name,
            fmt::format("Bottleneck at {}: {}, with {} of tiles of {} x {} in each of {}.",
                        shape_of(longest.gemm), longest.bound, counted(kernel.waves, "wave"),
                        kernel.tile_m, kernel.tile_n, counted(kernels_of(longest.gemm), "kernel"))};
  }

 private:
  struct Row {
    kernels::Gemm gemm;
    GemmTime kernel;
    Duration time;
    std::string bound;
    bool real = false;
  };

  [[nodiscard]] const DeviceModel& model() const { return stage_->hardware.machine().model(gpu_); }
  [[nodiscard]] std::int64_t kernels_of(const kernels::Gemm& gemm) const {
    if (gemm.m == 0 || gemm.n == 0) return 0;
    return mode_ == GemmMode::loop ? gemm.batch : std::min<std::int64_t>(1, gemm.batch);
  }
  static std::string shape_of(const kernels::Gemm& gemm) {
    return fmt::format("[{}, {}, {}, {}]", gemm.m, gemm.n, gemm.k, gemm.batch);
  }
  static double flops_of(const kernels::Gemm& gemm) {
    return GemmKernel{gemm.m, gemm.n, gemm.k, gemm.batch}.flops();
  }

  [[nodiscard]] DeviceId find_gpu(const spec::Value& value) const {
    const Machine& machine = stage_->hardware.machine();
    if (device_) {
      const DeviceId named = at_place(value["device"], [&] { return machine.find(*device_); });
      if (machine.model(named).kind != DeviceKind::gpu)
        value["device"].fail(
            fmt::format("{} is no GPU; name one, such as \"gpu0\"", machine.name(named)));
      return named;
    }
    for (DeviceId device = 0; device < std::ssize(machine.devices()); ++device) {
      if (machine.model(device).kind == DeviceKind::gpu) return device;
    }
    value.fail("it needs a GPU and the system has none; use a node such as dgx-h100");
  }

  [[nodiscard]] kernels::Gemm arguments_for(const std::vector<std::int64_t>& shape) const {
    kernels::Gemm gemm = gemm_;
    gemm.m = shape[0];
    gemm.n = shape[1];
    gemm.k = shape[2];
    gemm.batch = shape.size() > 3 ? shape[3] : 1;
    gemm = gemm.packed();
    gemm.lda = leading_[0].value_or(gemm.lda);
    gemm.ldb = leading_[1].value_or(gemm.ldb);
    gemm.ldc = leading_[2].value_or(gemm.ldc);
    gemm.stride_a = strides_[0].value_or(gemm.lda * gemm.a().columns);
    gemm.stride_b = strides_[1].value_or(gemm.ldb * gemm.b().columns);
    gemm.stride_c = strides_[2].value_or(gemm.ldc * gemm.n);
    return gemm;
  }

  void plan_row(const std::vector<std::int64_t>& shape, const spec::Value& place) {
    if (shape.size() != 3 && shape.size() != 4)
      place.fail_expecting("a shape [m, n, k, batch], in a list of shapes");
    Row row{arguments_for(shape)};
    if (const auto problem = row.gemm.problem()) place.fail(*problem);
    at_place(place, [&] { time_row(row); });
    row.real = runs_natively(row.gemm, place);
    rows_.push_back(std::move(row));
  }

  /// The calls repeat back to back, as in a benchmark, so launches hide behind longer kernels.
  void time_row(Row& row) const {
    const kernels::Gemm& gemm = row.gemm;
    const bool graph = launch_ == GemmLaunch::graph;
    const std::int64_t sets =
        operand_sets_.value_or(graph && gemm.batch == 1 ? sets_in_a_graph_of_products : 1);
    const std::int64_t count = kernels_of(gemm);
    const std::int64_t products = mode_ == GemmMode::loop ? 1 : gemm.batch;
    row.kernel =
        gemm_time(model(), {gemm.m, gemm.n, gemm.alpha == 0 ? 0 : gemm.k, products, gemm.precision,
                            gemm.beta != 0, gemm.stride_a == 0, gemm.stride_b == 0, sets * count});
    // A kernel on arrays of pointers has to load them before it can load anything else.
    const Duration each =
        row.kernel.time + (mode_ == GemmMode::batched ? model().memory.latency : Duration(0));
    const Duration launch = graph ? Duration(0) : model().gpu.launch_cost;
    row.time = std::max(each, launch) * static_cast<double>(count);
    if (graph && count > 0) row.time += model().gpu.graph_latency / static_cast<double>(sets);
    row.bound =
        spec::name_of(gemm_bound_names, launch > each ? GemmBound::launch : row.kernel.bound);
  }

  [[nodiscard]] bool runs_natively(const kernels::Gemm& gemm, const spec::Value& place) const {
    if (stage_->settings.payload == PayloadMode::none) return false;
    if (!kernels::GemmTrial::can_check(gemm)) {
      stage_->note(
          "Payloads are not run where inputs partly overlap, or where alpha or beta could overflow "
          "a sum.");
      return false;
    }
    const bool demanded = stage_->settings.payload == PayloadMode::real;
    if (flops_of(gemm) <= (demanded ? 1000 : 1) * most_native_flops)
      return runs_payload(*stage_, place, kernels::GemmTrial::footprint(gemm));
    if (demanded) {
      place.fail(fmt::format(
          R"(its payload takes more than {:.0e} operations; use a smaller shape, or set simulation.payload to "auto")",
          1000 * most_native_flops));
    }
    stage_->note(
        fmt::format("Payloads are not run where they take more than {:.0e} operations; times do "
                    "not depend on them.",
                    most_native_flops));
    return false;
  }

  [[nodiscard]] bool compute_and_check(const kernels::Gemm& gemm) const {
    kernels::GemmTrial trial(gemm, stage_->settings.seed);
    std::vector<kernels::GemmBuffers> items;
    for (std::int64_t i = 0; i < gemm.batch && mode_ != GemmMode::strided; ++i)
      items.push_back(kernels::batch_item(gemm, trial.buffers(), i));
    if (mode_ == GemmMode::strided) kernels::gemm_strided(gemm, trial.buffers());
    if (mode_ == GemmMode::batched) kernels::gemm_batched(gemm, items);
    if (mode_ == GemmMode::loop) {
      for (const kernels::GemmBuffers& item : items) kernels::gemm_single(gemm, item);
    }
    return trial.verified();
  }

  void finish_row(const Row& row) {
    const kernels::Gemm& gemm = row.gemm;
    const double tflops = row.time > Duration(0) ? flops_of(gemm) / in_seconds(row.time) / 1e12 : 0;
    table_.add_row({gemm.m, gemm.n, gemm.k, gemm.batch, in_us(row.time), tflops, row.bound,
                    fmt::format("{}x{}", row.kernel.tile_m, row.kernel.tile_n), row.kernel.waves,
                    row.real ? Cell(compute_and_check(gemm)) : Cell()});
  }

  std::vector<std::vector<std::int64_t>> shapes_;
  kernels::Gemm gemm_;
  GemmMode mode_ = GemmMode::strided;
  GemmLaunch launch_ = GemmLaunch::stream;
  std::optional<int> operand_sets_;
  std::optional<std::string> device_;
  std::array<std::optional<std::int64_t>, 3> leading_;
  std::array<std::optional<std::int64_t>, 3> strides_;

  const Stage* stage_ = nullptr;
  DeviceId gpu_ = no_device;
  std::vector<Row> rows_;
  Table table_{{{"m", "m"},
                {"n", "n"},
                {"k", "k"},
                {"batch", "batch"},
                {"time_us", "time"},
                {"tflops", "TFLOP/s"},
                {"bottleneck", "bound by"},
                {"tile", "tile"},
                {"waves"},
                {"verified", "payload"}}};
};

}  // namespace

std::unique_ptr<Workload> gemm_workload() { return std::make_unique<GemmWorkload>(); }

}  // namespace fabricast
