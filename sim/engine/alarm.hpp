#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "sim/engine/engine.hpp"

namespace fabricast {

/// One pending event that can be moved or called off, for work whose speed changes while it runs.
/// It must live for as long as its engine runs.
class Alarm {
 public:
  Alarm(Engine& engine, Callback ring) : engine_(engine), ring_(std::move(ring)) {}
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;

  void set(Time time, TimeCategory category = categories::software) {
    if (time_ == time) return;
    cancel();
    time_ = time;
    engine_.at(
        time, [this, serial = serial_] { come_due(serial); }, category);
  }

  void cancel() {
    if (!std::exchange(time_, std::nullopt)) return;
    ++serial_;
    ++engine_.cancelled_events_;
  }

 private:
  void come_due(std::uint64_t serial) {
    if (serial != serial_) {
      --engine_.cancelled_events_;
      return;
    }
    time_.reset();
    ring_();
  }

  Engine& engine_;
  Callback ring_;
  std::optional<Time> time_;
  std::uint64_t serial_ = 0;  // An event with an older number has been called off.
};

}  // namespace fabricast
