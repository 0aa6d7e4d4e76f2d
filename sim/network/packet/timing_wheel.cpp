#include "sim/network/packet/timing_wheel.hpp"

#include <algorithm>
#include <bit>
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

/// A stable sort would allocate, so this sorts each event's time together with its place.
void TimingWheel::sort_due() {
  constexpr std::uint64_t within_slot = (1U << slot_bits) - 1;
  order_.clear();
  for (const Event& event : due_)
    order_.push_back((event.time.since_start().count() & within_slot) << 32U | order_.size());
  std::ranges::sort(order_);
  sorted_.clear();
  for (const std::uint64_t key : order_) sorted_.push_back(due_[static_cast<std::uint32_t>(key)]);
  due_.swap(sorted_);
}

}  // namespace fabricast::packet
