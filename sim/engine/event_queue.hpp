#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <queue>
#include <vector>

#include "base/containers/closure.hpp"
#include "base/units.hpp"
#include "sim/engine/critical_path.hpp"

namespace fabricast {

using Callback = Closure<>;

struct Event {
  Callback callback;
  CriticalPath critical_path;
  TimeCategory category =
      categories::software;  ///< For the time from the critical path's end to the event.
};

/// Events in order of time, then of insertion. Ranks in step schedule thousands of events for
/// one instant, so the heap holds chains of events rather than single ones.
class EventQueue {
 public:
  [[nodiscard]] Time now() const { return now_; }
  /// Adds an empty event, which the caller fills in at once. `time` is now or later.
  Event& add(Time time);

  [[nodiscard]] bool has_due() const { return first_due_ != none; }
  Event pop_due();

  /// The first instant after this one that has an event.
  [[nodiscard]] std::optional<Time> next_time() const;
  /// `time` is at most `next_time()`, and nothing is due.
  void advance_to(Time time);

 private:
  using Slot = std::uint32_t;
  static constexpr Slot none = UINT32_MAX;

  struct alignas(64) Entry {
    Event event;
    Slot next = none;
    Slot last = none;  ///< Of the chain that this event begins.
  };
  struct Chain {
    Time time;
    std::uint64_t serial = 0;
    Slot first = none;

    bool operator>(const Chain& other) const {
      return time != other.time ? time > other.time : serial > other.serial;
    }
  };

  Slot acquire_slot();
  void make_due(Slot first, Slot last);

  Time now_;
  std::vector<Entry> events_;
  Slot first_unused_ = none;
  Slot first_due_ = none;
  Slot last_due_ = none;
  std::priority_queue<Chain, std::vector<Chain>, std::greater<>> chains_;
  std::uint64_t chains_begun_ = 0;
  std::array<Chain, 64> latest_chains_{};  ///< By a hash of their time.
};

}  // namespace fabricast
