#pragma once

#include <cstdint>
#include <span>

#include "base/containers/indexed_heap.hpp"
#include "sim/network/flow/maxmin/traffic.hpp"

namespace fabricast::maxmin {

/// Flows by the time at which they end. Equal messages end in the order in which they started, so
/// a flow that ends no earlier than the one before it joins a plain queue, and only the others
/// need a heap. Each flow's position is kept in a table of the caller's.
class FinishQueue {
 public:
  using Positions = IndexedHeap<Time>::Positions;
  using Entry = IndexedHeap<Time>::Entry;

  [[nodiscard]] bool empty() const { return in_order_.empty() && others_.empty(); }
  [[nodiscard]] const Entry& top() const {
    const bool is_in_order =
        others_.empty() || (!in_order_.empty() && in_order_[first_].key <= others_.top().key);
    return is_in_order ? in_order_[first_] : others_.top();
  }

  void push(FlowId flow, Time end, Positions positions) {
    if (!in_order_.empty() && end < in_order_.back().key) return others_.push(flow, end, positions);
    if (in_order_.size() > 2 * live_ + min_gaps) close_gaps(positions);
    positions[flow] = in_order_flag | static_cast<std::uint32_t>(in_order_.size());
    in_order_.emplace_back() = {end, flow};
    ++live_;
  }

  /// Returns the time at which the flow would have ended.
  Time erase(FlowId flow, Positions positions) {
    if ((positions[flow] & in_order_flag) == 0) {
      const Time end = others_.key(flow, positions);
      others_.erase(flow, positions);
      return end;
    }
    Entry& entry = in_order_[positions[flow] & ~in_order_flag];
    const Time end = entry.key;
    entry.item = none;
    if (--live_ == 0) {
      in_order_.clear();
      first_ = 0;
    }
    while (live_ > 0 && in_order_[first_].item == none) ++first_;
    return end;
  }

 private:
  static constexpr std::uint32_t in_order_flag = 1U << 31U;
  static constexpr std::size_t min_gaps = 64;

  void close_gaps(Positions positions) {
    std::erase_if(in_order_, [](const Entry& entry) { return entry.item == none; });
    first_ = 0;
    std::uint32_t position = in_order_flag;
    for (const Entry& entry : in_order_) positions[entry.item] = position++;
  }

  LargeVector<Entry> in_order_;  // A flow that has left leaves a gap, whose item is `none`.
  std::size_t first_ = 0;        // This is the first entry that is no gap.
  std::size_t live_ = 0;
  IndexedHeap<Time> others_;
};

}  // namespace fabricast::maxmin
