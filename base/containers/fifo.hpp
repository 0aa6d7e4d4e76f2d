#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

namespace fabricast {

/// A queue in one block of memory. Unlike a deque it allocates nothing until it is used, which
/// matters where each of a million ranks has one.
template <class Item>
class Fifo {
 public:
  using Iterator = typename std::vector<Item>::iterator;

  [[nodiscard]] bool empty() const { return items_.empty(); }
  Iterator begin() { return items_.begin() + first_; }
  Iterator end() { return items_.end(); }
  Item& front() { return *begin(); }
  Item& back() { return items_.back(); }

  void push(Item item) { items_.push_back(std::move(item)); }
  Item pop() { return take(begin()); }
  /// Removes any item, at a cost that grows with its distance from the front.
  Item take(Iterator place) {
    Item item = std::move(*place);
    std::move_backward(begin(), place, place + 1);
    if (++first_ == std::ssize(items_)) {
      items_.clear();
      first_ = 0;
    } else if (first_ >= min_dropped && 2 * first_ > std::ssize(items_)) {
      items_.erase(items_.begin(), begin());
      first_ = 0;
    }
    return item;
  }

 private:
  /// The places of items that have left are reused once there are so many.
  static constexpr std::ptrdiff_t min_dropped = 16;

  std::vector<Item> items_;
  std::ptrdiff_t first_ = 0;
};

}  // namespace fabricast
