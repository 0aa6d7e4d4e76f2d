#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <queue>
#include <tuple>
#include <vector>

#include "base/units.hpp"

namespace fabricast::packet {

enum class EventKind : std::uint8_t {
  // These are the fabric's.
  arrival,
  port_free,
  credits,
  pause,
  resume,
  // These are the NICs'.
  pace,
  landing,
  timeout,
  repeat,
  grant,
  // These are the network's.
  message_left,
  message_arrived,
  host_load,
  review,
  sample,
};

struct Event {
  Time time;
  std::uint32_t id = 0;
  EventKind kind = EventKind::arrival;
  std::uint8_t queue = 0;
  std::uint16_t amount = 0;
};

/// Events in order of time, and then of insertion. Nearly all lie a few microseconds ahead, so they
/// go unsorted into slots of four nanoseconds, and a slot is sorted when its turn comes. Later ones
/// wait in a heap.
class TimingWheel {
 public:
  [[nodiscard]] Time now() const { return now_; }

  /// The event's time is now or later.
  [[gnu::always_inline]] void push(Event event) {
    const std::int64_t slot = slot_of(event.time);
    if (slot <= current_ || slot >= current_ + slots) return push_apart(event);
    const auto place = static_cast<std::size_t>(slot % slots);
    std::vector<Event>& events = wheel_[place];
    if (events.empty()) open(place);
    // Copying it whole would wait for the narrow stores that have just made it.
    Event& added = events.emplace_back();
    added.time = event.time;
    added.id = event.id;
    added.kind = event.kind;
    added.queue = event.queue;
    added.amount = event.amount;
  }

  /// Takes the next event and moves the clock to it. If there is none up to `limit`, it returns
  /// null. The result holds until the next push.
  const Event* pop(Time limit) {
    if (next_ == due_.size() && !turn(limit)) return nullptr;
    if (due_[next_].time > limit) return nullptr;
    now_ = due_[next_].time;
    return &due_[next_++];
  }
  /// The event that comes so many after the next, if it is at hand.
  [[nodiscard]] const Event* peek(std::size_t ahead) const {
    return next_ + ahead < due_.size() ? &due_[next_ + ahead] : nullptr;
  }
  /// No event may lie before that time.
  void advance_to(Time time) { now_ = std::max(now_, time); }

 private:
  static constexpr int slot_bits = 12;
  static constexpr std::int64_t slots = 1 << 13;

  struct Later {
    Event event;
    std::uint64_t serial = 0;

    bool operator>(const Later& other) const {
      return std::tie(event.time, serial) > std::tie(other.event.time, other.serial);
    }
  };

  static std::int64_t slot_of(Time time) { return time.since_start().count() >> slot_bits; }
  void open(std::size_t place);
  void push_apart(const Event& event);
  [[nodiscard]] std::optional<std::int64_t> next_open_slot() const;
  bool turn(Time limit);
  void sort_due();

  Time now_;
  std::int64_t current_ = 0;  // The slot whose events are in `due_`.
  std::vector<Event> due_;
  std::size_t next_ = 0;
  std::vector<std::vector<Event>> wheel_{slots};
  std::array<std::uint64_t, slots / 64> is_open_{};
  std::int64_t open_slots_ = 0;
  std::vector<std::vector<Event>> spare_;  // Storage that is still in the cache.
  std::priority_queue<Later, std::vector<Later>, std::greater<>> later_;
  std::uint64_t serial_ = 0;
  std::vector<Event> sorted_;
};

}  // namespace fabricast::packet
