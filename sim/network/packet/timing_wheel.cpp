#include "sim/network/packet/timing_wheel.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

namespace fabricast::packet {

void TimingWheel::open(std::size_t place) {
  is_open_.at(place / 64) |= std::uint64_t{1} << (place % 64);
  ++open_slots_;
  if (spare_.empty()) return;
  wheel_[place] = std::move(spare_.back());
  spare_.pop_back();
}

void TimingWheel::push_apart(const Event& event) {
  if (slot_of(event.time) > current_) return later_.push({event, serial_++});
  const auto rest = due_.begin() + static_cast<std::ptrdiff_t>(next_);
  due_.insert(std::ranges::upper_bound(rest, due_.end(), event.time, {}, &Event::time), event);
}

std::optional<std::int64_t> TimingWheel::next_open_slot() const {
  if (open_slots_ == 0) return std::nullopt;
  for (std::int64_t slot = current_ + 1;; slot += 64 - slot % 64) {
    const std::uint64_t bits = is_open_.at(slot % slots / 64) >> (slot % 64);
    if (bits != 0) return slot + std::countr_zero(bits);
  }
}

/// Makes the next slot that has events the current one, unless it begins after the limit.
bool TimingWheel::turn(Time limit) {
  const std::optional<std::int64_t> in_wheel = next_open_slot();
  if (!in_wheel && later_.empty()) return false;
  const std::int64_t in_heap = later_.empty() ? INT64_MAX : slot_of(later_.top().event.time);
  const std::int64_t slot = std::min(in_wheel.value_or(INT64_MAX), in_heap);
  if (slot > slot_of(limit)) return false;
  current_ = slot;
  due_.clear();
  next_ = 0;
  if (in_wheel == slot) {
    const auto place = static_cast<std::size_t>(slot % slots);
    spare_.push_back(std::exchange(due_, std::exchange(wheel_[place], {})));
    is_open_.at(place / 64) &= ~(std::uint64_t{1} << (place % 64));
    --open_slots_;
  }
  for (auto place = due_.begin(); !later_.empty() && slot_of(later_.top().event.time) == slot;
       later_.pop())
    place = due_.insert(place, later_.top().event) + 1;
  if (!std::ranges::is_sorted(due_, {}, &Event::time)) sort_due();
  return true;
}

/// Both sorts are stable: one by insertion for a few events, and a radix sort for many.
void TimingWheel::sort_due() {
  constexpr std::size_t few = 24;
  if (due_.size() <= few) {
    for (auto each = due_.begin() + 1; each != due_.end(); ++each) {
      for (auto place = each; place != due_.begin() && place[0].time < place[-1].time; --place)
        std::swap(place[0], place[-1]);
    }
    return;
  }
  constexpr int digit_bits = slot_bits / 2;
  constexpr std::size_t digits = 1U << digit_bits;
  sorted_.resize(due_.size());
  for (const int shift : {0, digit_bits}) {
    const auto digit = [shift](const Event& event) {
      return static_cast<std::size_t>(event.time.since_start().count() >> shift) % digits;
    };
    std::array<std::uint32_t, digits> places{};
    for (const Event& event : due_) ++places[digit(event)];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), 0U);
    for (const Event& event : due_) sorted_[places[digit(event)]++] = event;
    due_.swap(sorted_);
  }
}

}  // namespace fabricast::packet
