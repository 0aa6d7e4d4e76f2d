#pragma once

#include <map>
#include <string>

#include "models/devices/kernel_time.hpp"
#include "sim/engine/alarm.hpp"
#include "sim/hardware/faults.hpp"
#include "sim/hardware/work_queue.hpp"
#include "sim/network/tracer.hpp"

namespace fabricast {

/// The shares of a GPU that communication leaves to a compute kernel.
struct FreeShares {
  double multiprocessors = 1;
  double memory = 1;

  bool operator==(const FreeShares&) const = default;
  [[nodiscard]] double speed_of(const KernelTime& kernel) const {
    return multiprocessors + kernel.memory_bound * (memory - multiprocessors);
  }
};

/// One GPU at work, shared by every workload that runs on it: its streams, its copy engines, its
/// multiprocessors and its memory's bandwidth. A compute kernel takes all that is free, so such
/// kernels take turns. A communication kernel holds one multiprocessor for each of its thread
/// blocks, and every transfer to or from the GPU takes some of the bandwidth.
class Gpu {
 public:
  /// Whoever has reserved the GPU for kernels whose times it works out in closed form.
  class Holder {
   public:
    virtual ~Holder() = default;
    /// Runs just before `free_shares` changes.
    virtual void catch_up() = 0;
    /// Another kernel needs the GPU. The holder must end its reservation.
    virtual void evict() = 0;
  };

  /// `trace` may be null.
  Gpu(Engine& engine, Network& network, const Faults& faults, Trace* trace, DeviceId id,
      const DeviceModel& model);

  /// Runs `work` after what is already in that stream. `name` is for the timeline.
  void enqueue(int stream, std::string name, WorkQueue::Job work);
  /// Runs a compute kernel when the earlier ones have ended.
  void execute(KernelTime time, Callback done);
  /// Puts such a kernel in the default stream, number 0.
  void launch(std::string name, KernelTime time, Callback done);
  WorkQueue& copy_engines() { return copy_engines_; }

  /// A communication kernel starts or ends, with so many thread blocks.
  void hold_multiprocessors(int count);
  void release_multiprocessors(int count) { hold_multiprocessors(-count); }
  /// What a compute kernel would get beside so many further thread blocks and so much more traffic.
  [[nodiscard]] FreeShares free_shares(int more_blocks = 0, Bandwidth more_load = {}) const;
  /// All the time that its compute kernels have lost to communication.
  [[nodiscard]] Duration time_lost() const { return time_lost_; }
  [[nodiscard]] bool has_run_kernels() const { return has_run_kernels_; }

  [[nodiscard]] bool can_reserve() const { return !is_computing_ && holder_ == nullptr; }
  void reserve(Holder& holder);
  void end_reservation() { holder_ = nullptr; }

 private:
  struct Stream {
    std::string row;  ///< Its row of the timeline.
    WorkQueue queue;
  };

  void begin_computing();
  void update_progress();
  void await_kernel();
  void end_kernel();

  // Every change of the shares reads these five, so they stand together.
  const DeviceModel& model_;
  Holder* holder_ = nullptr;
  Bandwidth memory_load_;
  int held_ = 0;
  bool is_computing_ = false;

  bool watches_memory_ = false;
  bool has_run_kernels_ = false;
  Engine& engine_;
  Network& network_;
  const Faults& faults_;
  Trace* trace_;
  DeviceId id_;
  std::map<int, Stream> streams_;
  WorkQueue copy_engines_;
  WorkQueue kernels_;

  KernelTime work_left_;  // What the running kernel had left at `updated_`.
  Time updated_;
  Callback kernel_done_;
  Alarm kernel_end_{engine_, [this] { end_kernel(); }};
  Duration time_lost_;
};

}  // namespace fabricast
