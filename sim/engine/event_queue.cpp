#include "sim/engine/event_queue.hpp"

#include <utility>

namespace fabricast {

void EventQueue::push(Time time, Event&& event) {
  const Slot slot = store(std::move(event));
  if (time == now_) return make_due(slot, slot);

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
}

Event EventQueue::pop_due() {
  const Slot slot = first_due_;
  Entry& entry = events_[slot];
  first_due_ = std::exchange(entry.next, first_unused_);
  first_unused_ = slot;
  return std::exchange(entry.event, {});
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

EventQueue::Slot EventQueue::store(Event&& event) {
  if (first_unused_ == none) {
    events_.push_back({std::move(event)});
    return static_cast<Slot>(events_.size() - 1);
  }
  const Slot slot = first_unused_;
  first_unused_ = std::exchange(events_[slot].next, none);
  events_[slot].event = std::move(event);
  return slot;
}

void EventQueue::make_due(Slot first, Slot last) {
  (has_due() ? events_[last_due_].next : first_due_) = first;
  last_due_ = last;
}

}  // namespace fabricast
