#pragma once

#include <span>
#include <vector>

#include "base/containers/fifo.hpp"
#include "sim/comm/host/rank_binding.hpp"
#include "sim/hardware/hardware.hpp"

namespace fabricast {

/// The ranks of one job on the machine, each with one host thread that does one thing at a time.
class HostThreads {
 public:
  HostThreads(Hardware& hardware, std::vector<RankBinding> bindings);

  [[nodiscard]] Hardware& hardware() const { return hardware_; }
  [[nodiscard]] std::uint8_t traffic_class() const { return traffic_class_; }
  [[nodiscard]] std::span<const RankBinding> bindings() const { return bindings_; }
  [[nodiscard]] const RankBinding& binding(RankId rank) const { return bindings_[rank]; }
  [[nodiscard]] const CpuModel& cpu(RankId rank) const;
  /// Whether the rank runs on an endpoint, where software costs nothing.
  [[nodiscard]] bool is_ideal(RankId rank) const;

  /// Keeps the rank's thread busy for `cost`, once it is free.
  void spend(RankId rank, Duration cost, Callback then,
             TimeCategory category = categories::software);
  /// A copy that holds the thread: a memcpy, or a GPU copy that is launched and waited for.
  void copy_blocking(RankId rank, const Buffer& from, const Buffer& to, Callback then);
  /// A GPU copy that holds the thread only for `overhead` and its launch. A rank's copies share one
  /// stream of its GPU.
  void copy_in_stream(RankId rank, const Buffer& from, const Buffer& to, Duration overhead,
                      Callback then);

 private:
  /// What a thread does for a known time, or a blocking copy.
  struct Task {
    Callback then;
    Duration cost;
    TimeCategory category = categories::software;
    bool is_copy = false;  ///< For a copy `then` is its start, which leads to `finish`.
  };

  void push(RankId rank, Task task);
  void start(RankId rank);
  /// Ends the thread's task, starts its next one, and returns the callback of the ended one.
  Callback finish(RankId rank);
  /// The device that makes a copy. If it is no GPU, its GPU figures are all zero.
  [[nodiscard]] DeviceId copier(const Buffer& from, const Buffer& to) const;

  Hardware& hardware_;
  std::uint8_t traffic_class_ = hardware_.traffic_class();
  std::vector<RankBinding> bindings_;
  std::vector<Fifo<Task>> threads_;  // The first task of each is running.
  int first_copy_stream_ = hardware_.new_stream(static_cast<int>(bindings_.size()));
};

}  // namespace fabricast
