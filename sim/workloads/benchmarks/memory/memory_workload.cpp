#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "sim/hardware/counters.hpp"
#include "sim/hardware/work_queue.hpp"
#include "sim/workloads/benchmarks/memory/requester.hpp"
#include "sim/workloads/framework/kinds.hpp"

namespace fabricast {
namespace {

enum class MemoryTest { latency, bandwidth, loaded };

constexpr auto memory_test_names = std::to_array<spec::Named<MemoryTest>>({
    {"latency", MemoryTest::latency},
    {"bandwidth", MemoryTest::bandwidth},
    {"loaded", MemoryTest::loaded},
});

constexpr int cores_of_a_stream = 16;  // As in the runs of Intel's MLC that parts are fitted to.
constexpr int max_of_each = 4096;
constexpr std::size_t max_loads = 256;

/// The default loads, as parts of full speed.
constexpr std::array load_steps{0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95};

/// All the requesters together, at one load.
struct LoadLevel {
  Bandwidth offered;
  Bandwidth bandwidth;
  Bandwidth slowest = unlimited_bandwidth;
  double latency_ns = 0;  ///< The mean over all accesses.
  Bottleneck bottleneck;
};

class MemoryWorkload final : public Workload {
 public:
  void describe(spec::Fields& fields) override {
    fields.add("from", from_, "A CPU or a GPU such as `cpu0`, or a list of them to run at once")
        .required();
    fields
        .add("to", to_,
             "A memory such as `cpu1`, `cxl0` or `local` (each one's own), or a list to interleave")
        .required();
    fields.add("weights", weights_, "The parts of the addresses that those get; equal if left out")
        .at_least(0)
        .at_most(1e6);
    fields.add(
        "test", test_, memory_test_names,
        "One chain of dependent loads, streams at full speed, or streams at each of `loads`");
    fields.add("reads", reads_, "Lines that a stream reads, for each `writes`")
        .at_least(0)
        .at_most(max_of_each);
    fields.add("writes", writes_, "Lines that it writes, for each `reads`, as the memory sees them")
        .at_least(0)
        .at_most(max_of_each);
    fields
        .add("threads", threads_,
             "Cores or multiprocessors that stream; by default 16 cores, or all of a GPU")
        .at_least(1);
    fields
        .add("outstanding", outstanding_, "Requests that each has in flight; by default the part's")
        .at_least(1)
        .at_most(max_of_each);
    fields.add("domains", domains_, "NUMA domains that hold the buffer, where a socket has several")
        .at_least(1);
    fields
        .add("loads", loads_,
             "The rates asked of all streams together; by default those measured, or steps up to "
             "full speed")
        .at_least(gigabytes_per_second(0.001))
        .at_most(gigabytes_per_second(1e6));
    fields.add("duration", duration_, "How long each row runs; its second half is measured")
        .at_least(microseconds(100))
        .at_most(seconds(1));
  }

  void prepare(const WorkloadContext& context, const spec::Value& value) override {
    context_ = &context;
    if (context.settings.fidelity == Fidelity::simgrid)
      value["kind"].fail(
          R"(SimGrid's links cannot weigh requests and replies; use the fidelity "flow")");
    check_counts(value);
    refuse_unused(value);
    add_requesters(value);
    context.hardware.network().watch_loads();
    if (test_ != MemoryTest::loaded) loads_.clear();
    paces_ = loads_.empty() ? std::vector{unlimited_bandwidth} : loads_;
  }

  void start(Callback done) override { run_level(done); }

  std::optional<Table> empty_table() override {
    const bool several = requesters_.size() > 1;
    return Table({{"latency_ns", "latency ns"},
                  {"bandwidth_GBps", "GB/s"},
                  {"slowest_GBps", several ? "slowest GB/s" : ""},
                  {"load_GBps", loads_.empty() ? "" : "asked GB/s"},
                  {"bottleneck"}});
  }

  Findings findings() override {
    const bool loaded = test_ == MemoryTest::loaded;
    // Full speed ran first, to find the steps, and belongs after them.
    if (loads_.empty()) std::rotate(levels_.begin(), levels_.begin() + 1, levels_.end());
    Table table = *empty_table();
    for (const LoadLevel& level : levels_) {
      const Bandwidth offered =
          level.offered == unlimited_bandwidth ? level.bandwidth : level.offered;
      table.add_row({level.latency_ns, in_gigabytes_per_second(level.bandwidth),
                     in_gigabytes_per_second(level.slowest),
                     loaded ? Cell(in_gigabytes_per_second(offered)) : Cell(),
                     level.bottleneck.name});
    }
    const LoadLevel& heaviest = *std::ranges::max_element(levels_, {}, &LoadLevel::offered);
    return {std::move(table), who(),
            fmt::format("Bottleneck{}: {}", loaded ? " at the heaviest load" : "",
                        heaviest.bottleneck.story)};
  }

 private:
  [[nodiscard]] const Machine& machine() const { return context_->hardware.machine(); }

  void check_counts(const spec::Value& value) const {
    for (const auto& [key, count] : {std::pair("from", from_.size()), {"to", to_.size()}}) {
      if (count == 0 || count > max_of_each)
        value[key].fail_expecting(fmt::format("from 1 to {} devices", max_of_each));
    }
    if (value["weights"] && weights_.size() != to_.size())
      value["weights"].fail_expecting(
          fmt::format(R"({}, one for each memory in "to")", counted(std::ssize(to_), "weight")));
    if (reads_ + writes_ == 0)
      value["reads"].fail(R"(there are no accesses; make "reads" or "writes" at least 1)");
    if (value["loads"] && (loads_.empty() || loads_.size() > max_loads))
      value["loads"].fail_expecting(fmt::format("from 1 to {} rates", max_loads));
  }

  void refuse_unused(const spec::Value& value) const {
    for (const char* key : {"reads", "writes", "threads", "outstanding"}) {
      context_->refuse_unless(value[key], test_ != MemoryTest::latency,
                              R"(the test "latency" is one chain of loads)");
    }
    context_->refuse_unless(value["reads"], writes_ > 0 || reads_ == 1,
                            R"(without "writes" every access is a read)");
    context_->refuse_unless(value["writes"], reads_ > 0 || writes_ == 1,
                            R"(with "reads": 0 every access is a write)");
    context_->refuse_unless(value["loads"], test_ == MemoryTest::loaded,
                            R"(only the test "loaded" has loads)");
    context_->refuse_unless(value["weights"], to_.size() > 1, R"("to" names only one memory)");
  }

  [[nodiscard]] DeviceId find_processor(const std::string& name, const spec::Value& place) const {
    const DeviceId device = at_place(place, [&] { return machine().find(name); });
    const DeviceKind kind = machine().model(device).kind;
    if (kind != DeviceKind::cpu && kind != DeviceKind::gpu)
      place.fail(fmt::format("{} makes no loads; name a CPU or a GPU", machine().name(device)));
    return device;
  }

  [[nodiscard]] std::vector<MemoryShare> find_memories(DeviceId from,
                                                       const spec::Value& place) const {
    std::vector<double> weights = weights_;
    weights.resize(to_.size(), 1);
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    std::vector<MemoryShare> memories;
    for (std::size_t i = 0; i < to_.size(); ++i) {
      const DeviceId device = spec::same_name(to_[i], "local")
                                  ? from
                                  : at_place(place, [&] { return machine().find(to_[i]); });
      if (!machine().model(device).has_memory())
        place.fail(fmt::format("{} has no memory; name a CPU, a GPU or CXL memory",
                               machine().name(device)));
      if (weights[i] > 0) memories.push_back({device, weights[i] / total});
    }
    return memories;
  }

  [[nodiscard]] double requests_of(DeviceId from, const spec::Value& value) const {
    const DeviceModel& model = machine().model(from);
    const bool gpu = model.kind == DeviceKind::gpu;
    const int units = gpu ? model.gpu.multiprocessors : model.cpu.cores;
    if (threads_.value_or(1) > units) {
      value["threads"].fail(fmt::format("{} has {}; ask for no more", machine().name(from),
                                        counted(units, gpu ? "multiprocessor" : "core")));
    }
    if (test_ == MemoryTest::latency) return 1;
    constexpr double max_requests = 1 << 20;
    const double threads = threads_.value_or(gpu ? units : std::min(units, cores_of_a_stream));
    const int each =
        gpu ? model.access.requests_per_multiprocessor : model.access.requests_per_core;
    return std::min(max_requests, threads * outstanding_.value_or(each));
  }

  /// Makes a requester for each device of `from`.
  void add_requesters(const spec::Value& value) {
    AccessMix mix{.domains = domains_};
    if (test_ != MemoryTest::latency)
      mix.write_share = static_cast<double>(writes_) / (reads_ + writes_);
    bool has_domains = false;
    std::vector<DeviceId> processors;
    for (const std::string& name : from_) {
      const DeviceId from = find_processor(name, value["from"]);
      if (std::ranges::count(processors, from) > 0)
        value["from"].fail(fmt::format("{} is named twice; name it once", machine().name(from)));
      processors.push_back(from);
      const std::vector<MemoryShare> memories = find_memories(from, value["to"]);
      if (memories.empty()) value["weights"].fail_expecting("at least one weight above 0");
      for (const MemoryShare& share : memories)
        has_domains |= machine().model(share.memory).access.numa_domains > 1;
      AccessCircuit circuit = at_place(
          value["to"], [&] { return make_circuit(context_->hardware, from, memories, mix); });
      for (const std::string& note : circuit.notes) context_->note(note);
      requesters_.emplace_back(context_->hardware, std::move(circuit), requests_of(from, value));
    }
    context_->refuse_unless(value["domains"], has_domains, "each memory is a single NUMA domain");
    context_->tenancy->claim(std::move(processors));
  }

  void run_level(const Callback& done) {
    if (levels_.size() == paces_.size()) {
      done();
      return;
    }
    meter_.emplace(context_->hardware);
    const Bandwidth pace = paces_[levels_.size()];
    const Callback ran = after_all(std::ssize(requesters_), [this, pace, done] {
      levels_.push_back(read_level(pace));
      if (test_ == MemoryTest::loaded && pace == unlimited_bandwidth) {
        for (const double step : load_steps) paces_.push_back(levels_[0].bandwidth * step);
      }
      run_level(done);
    });
    for (Requester& requester : requesters_)
      requester.run(pace / static_cast<double>(requesters_.size()), duration_, ran);
  }

  [[nodiscard]] LoadLevel read_level(Bandwidth pace) const {
    LoadLevel level{.offered = pace};
    bool filter_is_full = false;
    for (const Requester& requester : requesters_) {
      const AccessReading reading = requester.reading();
      level.bandwidth += reading.bandwidth;
      level.slowest = std::min(level.slowest, reading.bandwidth);
      level.latency_ns += in_ns(reading.latency) * reading.bandwidth.count();
      filter_is_full |= reading.filter_is_full;
    }
    level.latency_ns /= level.bandwidth.count();
    level.bottleneck = bottleneck_of(level, filter_is_full);
    return level;
  }

  [[nodiscard]] Bottleneck bottleneck_of(const LoadLevel& level, bool filter_is_full) const {
    const std::vector<Usage> used = meter_->classes();
    const auto blame = [&](const std::string& name, const std::string& story) {
      return Bottleneck{name, fmt::format("{}. {}", story, busiest_story(used))};
    };
    if (test_ == MemoryTest::latency) return blame("latency", "each load waits for the last");
    if (level.bandwidth > level.offered * 0.99) return blame("load", "the load that was asked for");
    if (!used.empty() && used[0].utilization > 0.9)
      return blame(fmt::format("{} ({})", used[0].name, used[0].technology), "bandwidth");
    if (filter_is_full)
      return blame("snoop filter", "the snoop filter of the socket that owns the CXL memory");
    double requests = 0;
    for (const Requester& requester : requesters_) requests += requester.requests();
    return blame("requests in flight",
                 fmt::format("{:.0f} requests in flight, over their round trip", requests));
  }

  [[nodiscard]] std::string who() const {
    const auto names = [](const std::vector<std::string>& all, std::string_view plural) {
      return all.size() <= 2 ? fmt::format("{}", fmt::join(all, " and "))
                             : fmt::format("{} {}", all.size(), plural);
    };
    return fmt::format("{} to {}", names(from_, "processors"), names(to_, "memories"));
  }

  std::vector<std::string> from_;
  std::vector<std::string> to_;
  std::vector<double> weights_;
  MemoryTest test_ = MemoryTest::latency;
  int reads_ = 1;
  int writes_ = 0;
  std::optional<int> threads_;
  std::optional<int> outstanding_;
  int domains_ = 1;
  std::vector<Bandwidth> loads_;
  Duration duration_ = microseconds(1000);

  const WorkloadContext* context_ = nullptr;
  std::vector<Requester> requesters_;
  std::vector<Bandwidth> paces_;
  std::vector<LoadLevel> levels_;
  std::optional<Meter> meter_;
};

}  // namespace

std::unique_ptr<Workload> memory_workload() { return std::make_unique<MemoryWorkload>(); }

}  // namespace fabricast
