#include <algorithm>
#include <optional>
#include <utility>

#include "sim/network/flow/load_reporter.hpp"
#include "sim/network/flow/maxmin/balancer.hpp"
#include "sim/network/flow/maxmin/progressive_filling.hpp"
#include "sim/network/flow/solver.hpp"

namespace fabricast {
namespace maxmin {
namespace {

class IncrementalSolver final : public MaxMinSolver, private FluidModel {
 public:
  IncrementalSolver(Engine& engine, std::span<const Resource> resources, const FlowSolving& solving)
      : engine_(engine),
        resources_(resources.size()),
        max_passes_(solving.max_passes),
        traffic_(resources),
        progress_(engine),
        balancer_(traffic_, progress_, bottlenecks_, solving.tolerance) {
    engine_.attach(*this);
  }
  ~IncrementalSolver() override { engine_.detach_fluid_model(); }
  IncrementalSolver(const IncrementalSolver&) = delete;
  IncrementalSolver& operator=(const IncrementalSolver&) = delete;

  std::optional<Handle> start(const Flow& flow) override {
    if (flow.size == Bytes()) return drain_at_once(flow);
    const FlowId id = traffic_.add(flow);
    if (id == started_.size()) started_.emplace_back();
    progress_.begin(id, flow.size.as_double() / flow.share);
    if (traffic_.flow(id).ceiling == unbounded) {
      traffic_.remove(id);
      return drain_at_once(flow);
    }
    started_[id] = {flows_started_++, flow.tag};
    // A message of headers alone comes as a flow of one byte.
    if (flow.size == Bytes(1)) {
      balancer_.admit_brief(id);
    } else {
      balancer_.admit(id);
    }
    return id;
  }

  void observe(LoadObserver observer) override {
    reporter_.emplace(std::move(observer), resources_);
    bottlenecks_.track_loads();
  }

  [[nodiscard]] Bandwidth demand(ResourceId resource) const override {
    return Bandwidth(traffic_.demand(resource));
  }

  [[nodiscard]] double weight(ResourceId resource) const override {
    return traffic_.weight(resource);
  }

  [[nodiscard]] Bandwidth level(Handle flow) override {
    const ActiveFlow& own = traffic_.flow(flow);
    return Bandwidth(own.group == none ? own.ceiling : bottlenecks_.group(own.group).level);
  }

  std::vector<double> stop(std::span<const Handle> flows) override {
    settle();
    std::vector<double> remainders;
    for (const FlowId id : flows) {
      bottlenecks_.leave(id);
      remainders.push_back(std::max(0.0, progress_.work_left(id)));
      traffic_.remove(id);
    }
    return remainders;
  }

  void set_capacity(ResourceId resource, Bandwidth capacity) override {
    traffic_.set_capacity(resource, capacity.count());
  }

 private:
  struct Started {
    std::uint32_t serial = 0;  ///< Flows that end together do so in order of starting.
    std::uint32_t tag = 0;
  };

  std::nullopt_t drain_at_once(const Flow& flow) {
    drained_(flow.tag, no_resource);
    return std::nullopt;
  }

  void sort_by_start(LargeVector<FlowId>& flows) const {
    // Counted back from now, so that serials may wrap around.
    const auto order = [this](FlowId id) { return started_[id].serial - flows_started_; };
    if (!std::ranges::is_sorted(flows, {}, order)) std::ranges::sort(flows, {}, order);
  }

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
    sort_by_start(finished_);
    for (const FlowId id : finished_) {
      const LinkId link = traffic_.flow(id).limited_at;
      bottlenecks_.unlink(id);
      traffic_.remove(id);
      drained_(started_[id].tag, link == none ? no_resource : traffic_.link(link).resource);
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
  Balancer balancer_;
  std::optional<LoadReporter> reporter_;

  LargeVector<Started> started_;
  std::uint32_t flows_started_ = 0;
  LargeVector<FlowId> finished_;
};

}  // namespace
}  // namespace maxmin

std::unique_ptr<MaxMinSolver> make_maxmin_solver(Engine& engine,
                                                 std::span<const Resource> resources,
                                                 const FlowSolving& solving) {
  return std::make_unique<maxmin::IncrementalSolver>(engine, resources, solving);
}

}  // namespace fabricast
