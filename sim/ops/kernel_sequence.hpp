#pragma once

#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "sim/engine/alarm.hpp"
#include "sim/ops/process_group.hpp"

namespace fabricast::ops {

/// A compute kernel, a collective, or the two side by side.
struct KernelStep {
  KernelTime kernel;
  std::optional<Operation> collective;
  Bytes size;  ///< The collective's whole buffer.

  bool operator<(const KernelStep& other) const {
    return std::tie(kernel.total, kernel.memory_bound, collective, size) <
           std::tie(other.kernel.total, other.kernel.memory_bound, other.collective, other.size);
  }
};

/// Runs sequences of kernels and collectives on GPUs that keep in step, each as one operation.
///
/// A sequence folds as a collective does. While its GPUs have no other kernels and its links have
/// room, it reserves both, and its time is the sum of the closed forms of its steps. When anything
/// else needs them, it works out where it has got to. It goes on with real collectives while the
/// links are taken, and with real kernels while the GPUs are.
class KernelSequence final : private Gpu::Holder {
 public:
  /// Where the time of all its sequences has gone.
  struct Times {
    Duration compute;      ///< In kernels, or waiting for those of other jobs.
    Duration collectives;  ///< What the sequence's own collectives have added.
    Duration lost;         ///< What other communication has added, by slowing the kernels.
  };

  /// `group` has the same ranks and one caller. It may be null if no step has a collective.
  KernelSequence(Hardware& hardware, std::span<const RankBinding> ranks, ProcessGroup* group);
  KernelSequence(const KernelSequence&) = delete;
  KernelSequence& operator=(const KernelSequence&) = delete;

  /// Plans a collective while the machine is healthy. Steps may have only such collectives.
  void prepare(Operation operation, Bytes size);
  /// Runs one sequence at a time. The steps must last until it is done.
  void run(std::span<const KernelStep> steps, Callback done);
  [[nodiscard]] const Times& times() const { return times_; }

 private:
  /// A collective as it runs when nothing competes.
  struct Collective {
    Operation operation;
    Bytes size;
    std::shared_ptr<FoldedPlan> plan;
    std::shared_ptr<ClosedForm> form;
    Duration time;
    int channels = 0;
    double in_kernel = 0;   ///< The share of its time that comes before and after its steps.
    Bandwidth memory_load;  ///< The mean on the busiest GPU.
    FreeShares beside;      ///< What a kernel beside it gets, as of `update_shares`.
    double runs = 0;        ///< How often it has run under the present reservation.
    Duration exposed;       ///< What those runs have added to the time of the kernels.
  };
  /// What is left of one step, at the present speed of the GPUs.
  struct Remainder {
    Duration kernel;
    Duration collective;
    double speed = 1;         ///< The kernel's, after the collective has ended.
    double speed_beside = 1;  ///< The kernel's, while the collective runs.

    [[nodiscard]] Duration time() const;
    [[nodiscard]] Duration work_within(Duration elapsed) const;
  };

  void proceed();
  void simulate_step();
  void end_part_of_step();

  void follow_routes();
  bool reserve_links();
  bool reserve();
  Collective* collective_of(const KernelStep& step);
  void update_shares();
  [[nodiscard]] KernelTime kernel_of(std::size_t index) const;
  [[nodiscard]] Remainder remainder(std::size_t index, const Collective* collective) const;
  void await_end();
  void check_end();
  void advance();
  void catch_up() override;
  void evict() override;
  void give_way();
  void end_reservation();

  Hardware& hardware_;
  Engine& engine_;
  std::span<const RankBinding> ranks_;
  std::vector<Gpu*> gpus_;
  ProcessGroup* group_;
  std::vector<Collective> collectives_;
  std::optional<std::uint64_t> routes_version_;  // That for which their closed forms were found.
  bool can_fold_ = true;
  std::vector<Use> peak_uses_;  // A weight is the most bytes a second that any collective takes.
  Times times_;

  std::span<const KernelStep> steps_;
  std::size_t next_ = 0;
  std::optional<Duration> kernel_left_;  // Of the next step, once it has begun.
  double collective_left_ = 1;  // The share of the next step's collective that has yet to run.
  Callback done_;
  Time since_;  // The start of a simulated step, or the time up to which a fold is accounted for.

  int steps_to_simulate_ = 0;  // Before it tries to fold again.
  int running_parts_ = 0;
  Duration longest_kernel_;

  std::optional<Reservations::Ticket> links_;
  std::optional<Time> links_lost_;  // When it was last evicted from them.
  std::size_t end_ = 0;             // The step before which the present reservation ends.
  std::optional<Time> next_fault_;  // The reservation also ends when a fault meets one of its GPUs.
  Alarm alarm_{engine_, [this] { check_end(); }};
  double slowdown_ = 1;  // What faults make of the time of the slowest GPU's kernels.
  FreeShares free_;      // What the busiest GPU has free.
  std::optional<FreeShares> free_when_beside_;  // That for which each `beside` was worked out.
  CriticalPath critical_path_;                  // Up to the start of the reservation.
};

}  // namespace fabricast::ops
