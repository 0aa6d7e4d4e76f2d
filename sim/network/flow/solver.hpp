#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "sim/engine/engine.hpp"
#include "sim/network/resources.hpp"

namespace fabricast {

struct Flow {
  std::span<const Use> uses;  ///< `start` copies them. There may be none.
  Bytes size;                 ///< It may be zero.
  double share = 1;           ///< How many streams it stands for: its rate is share × level.
  Bandwidth max_rate = unlimited_bandwidth;
  std::uint32_t tag = 0;  ///< The caller's name for it.
};

/// Drains flows through shared resources by max-min fairness. It knows nothing of latency.
class FlowSolver {
 public:
  using Handle = std::uint32_t;
  using LoadObserver = std::function<void(ResourceId resource, Bandwidth load)>;
  /// `slowed_at` is where others last slowed the flow, if they did and the solver can tell.
  using DrainObserver = std::function<void(std::uint32_t tag, ResourceId slowed_at)>;

  virtual ~FlowSolver() = default;

  /// It hears of each flow as the last byte leaves, which for an empty flow is inside `start`. It
  /// may schedule events, but must not call the solver.
  void on_drain(DrainObserver observer) { drained_ = std::move(observer); }
  /// Returns a handle if the flow is still running and the solver could stop it.
  virtual std::optional<Handle> start(const Flow& flow) = 0;
  /// From now on reports each resource whose load has changed, once its instant has settled.
  virtual void observe(LoadObserver observer) = 0;

 protected:
  DrainObserver drained_;
};

/// The project's own solver, which can also change its traffic while that runs.
class MaxMinSolver : public FlowSolver {
 public:
  /// The load of a resource if each of its flows ran as fast as it would alone.
  [[nodiscard]] virtual Bandwidth demand(ResourceId resource) const = 0;
  /// The sum over a resource's flows of their shares times their weights there.
  [[nodiscard]] virtual double weight(ResourceId resource) const = 0;
  /// A running flow's rate for each of its shares, as of the last instant that has settled.
  [[nodiscard]] virtual Bandwidth level(Handle flow) = 0;
  /// Stops running flows, and returns the bytes that each has left for each of its shares.
  virtual std::vector<double> stop(std::span<const Handle> flows) = 0;
  /// The flows that use the resource must have been stopped.
  virtual void set_capacity(ResourceId resource, Bandwidth capacity) = 0;
};

struct FlowSolving {
  /// A link's rates are solved again only when its load is off by more than this part.
  double tolerance = 0;
  /// An instant is solved from scratch once its incremental work amounts to so many passes over all
  /// the traffic, which is about what that costs. It changes the speed, not the results.
  double max_passes = 32;
};

/// It solves incrementally.
std::unique_ptr<MaxMinSolver> make_maxmin_solver(Engine& engine,
                                                 std::span<const Resource> resources,
                                                 const FlowSolving& solving = {});
/// The same sharing by SimGrid's own links and solver, which is the slow cross-check.
std::unique_ptr<FlowSolver> make_simgrid_solver(Engine& engine,
                                                std::span<const Resource> resources);

}  // namespace fabricast
