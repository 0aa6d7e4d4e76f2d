#include "sim/engine/event_queue.hpp"

#include <utility>

namespace fabricast {

Event& EventQueue::add(Time time) {
  const Slot slot = acquire_slot();
  if (time == now_) {
    make_due(slot, slot);
    return events_[slot].event;
  }

  constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;
  const auto hash = static_cast<std::uint64_t>(time.since_start().count()) * golden_ratio;
  Chain& chain = latest_chains_[(hash >> 58) % latest_chains_.size()];
  if (chain.time == time) {
    events_[events_[chain.first].last].next = slot;
  } else {
    chain = {time, chains_begun_++, slot};
    chains_.push(chain);
  }
  events_[chain.first].last = slot;
  return events_[slot].event;
}

Event EventQueue::pop_due() {
  const Slot slot = first_due_;
  Entry& entry = events_[slot];
  first_due_ = std::exchange(entry.next, first_unused_);
  first_unused_ = slot;
  if (has_due()) {
    // An event was written long before it runs, and has left the cache since.
    const Entry& next = events_[first_due_];
    next.event.callback.prefetch();
    next.event.critical_path.prefetch();
    if (next.next != none) __builtin_prefetch(&events_[next.next]);
  }
  return std::move(entry.event);
}

std::optional<Time> EventQueue::next_time() const {
  if (chains_.empty()) return std::nullopt;
  return chains_.top().time;
}

void EventQueue::advance_to(Time time) {
  now_ = time;
  for (; !chains_.empty() && chains_.top().time == time; chains_.pop()) {
    const Slot first = chains_.top().first;
    make_due(first, events_[first].last);
  }
}

EventQueue::Slot EventQueue::acquire_slot() {
  if (first_unused_ == none) {
    events_.emplace_back();
    return static_cast<Slot>(events_.size() - 1);
  }
  const Slot slot = first_unused_;
  first_unused_ = std::exchange(events_[slot].next, none);
  return slot;
}

void EventQueue::make_due(Slot first, Slot last) {
  (has_due() ? events_[last_due_].next : first_due_) = first;
  last_due_ = last;
}

}  // namespace fabricast
