#include "sim/fabric/flow_fabric.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "sim/fabric/balancer.hpp"
#include "sim/fabric/load_reporter.hpp"
#include "sim/fabric/progressive_filling.hpp"

namespace fabricast {
namespace maxmin {
namespace {

class FlowFabric final : public Fabric, private Continuum {
 public:
  FlowFabric(Engine& engine, std::span<const Resource> resources, double max_passes)
      : engine_(engine),
        resources_(resources.size()),
        max_passes_(max_passes),
        traffic_(resources),
        progress_(engine) {
    engine_.attach(*this);
  }
  ~FlowFabric() override { engine_.detach_continuum(); }
  FlowFabric(const FlowFabric&) = delete;
  FlowFabric& operator=(const FlowFabric&) = delete;

  void start(const Flow& flow, Callback drained) override {
    if (flow.size == Bytes()) return engine_.at(engine_.now(), std::move(drained));
    const FlowId id = traffic_.add(flow);
    if (id == drained_.size()) {
      drained_.emplace_back();
      serials_.emplace_back();
    }
    progress_.begin(id, flow.size.as_double() / flow.share);
    if (traffic_.flow(id).ceiling == unbounded) {
      traffic_.remove(id);
      return engine_.at(engine_.now(), std::move(drained));
    }
    drained_[id].swap(drained);
    serials_[id] = flows_started_++;
    balancer_.admit(id);
  }

  void observe(LoadObserver observer) override {
    reporter_.emplace(std::move(observer), resources_);
    bottlenecks_.track_loads();
  }

 private:
  std::optional<Time> settle() override {
    const double work_limit = max_passes_ * static_cast<double>(traffic_.crossing_count());
    if (!balancer_.settle(static_cast<std::size_t>(work_limit))) {
      fill_progressively(traffic_, bottlenecks_);
    }
    if (reporter_) report_loads(*reporter_);
    return progress_.next_finish();
  }

  void step() override {
    finished_.clear();
    progress_.take_finished(finished_);
    std::ranges::sort(finished_, {}, [this](FlowId id) { return serials_[id]; });
    for (const FlowId id : finished_) {
      bottlenecks_.unlink(id);
      traffic_.remove(id);
      engine_.at(engine_.now(), std::exchange(drained_[id], nullptr));
    }
  }

  void report_loads(LoadReporter& reporter) {
    for (const LinkId id : bottlenecks_.changed_loads()) {
      Link& link = traffic_.link(id);
      link.load_changed = false;
      reporter.report(link.resource, bottlenecks_.load(link));
    }
    bottlenecks_.changed_loads().clear();
  }

  Engine& engine_;
  std::size_t resources_;
  double max_passes_;
  Traffic traffic_;
  Progress progress_;
  Bottlenecks bottlenecks_{traffic_, progress_};
  Balancer balancer_{traffic_, progress_, bottlenecks_};
  std::optional<LoadReporter> reporter_;

  std::vector<Callback> drained_;
  std::vector<std::uint64_t> serials_;  ///< Flows that end together do so in order of starting.
  std::uint64_t flows_started_ = 0;
  std::vector<FlowId> finished_;
};

}  // namespace
}  // namespace maxmin

std::unique_ptr<Fabric> make_flow_fabric(Engine& engine, std::span<const Resource> resources,
                                         double max_passes) {
  return std::make_unique<maxmin::FlowFabric>(engine, resources, max_passes);
}

std::unique_ptr<Fabric> make_flow_fabric(Engine& engine, std::span<const Resource> resources) {
  // About what progressive filling itself costs.
  constexpr double max_passes = 32;
  return make_flow_fabric(engine, resources, max_passes);
}

}  // namespace fabricast
