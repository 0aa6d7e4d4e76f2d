#pragma once

#include <cstdint>
#include <deque>
#include <utility>
#include <vector>

#include "base/containers/large_vector.hpp"

namespace fabricast {

/// Items by index. A released item is handed out again as it was left, with any storage it owns.
template <class Item>
class Pool {
 public:
  std::uint32_t acquire() {
    if (released_.empty()) {
      make_room(items_, 1);
      items_.emplace_back();
      return size() - 1;
    }
    const std::uint32_t index = released_.back();
    released_.pop_back();
    return index;
  }
  void release(std::uint32_t index) { released_.push_back(index); }

  /// For the state of work in flight, so that an event captures a number and allocates nothing.
  std::uint32_t put(Item item) {
    const std::uint32_t index = acquire();
    items_[index] = std::move(item);
    return index;
  }
  Item take(std::uint32_t index) {
    release(index);
    return std::move(items_[index]);
  }

  Item& operator[](std::uint32_t index) { return items_[index]; }
  const Item& operator[](std::uint32_t index) const { return items_[index]; }
  /// Counts released items too.
  [[nodiscard]] std::uint32_t size() const { return static_cast<std::uint32_t>(items_.size()); }

 private:
  LargeVector<Item> items_;
  LargeVector<std::uint32_t> released_;
};

/// Items that keep their addresses until they are released.
template <class Item>
class StablePool {
 public:
  /// The item has its default value.
  Item& acquire() {
    if (released_.empty()) return items_.emplace_back();
    Item& item = *released_.back();
    released_.pop_back();
    return item;
  }
  void release(Item& item) {
    item = {};
    released_.push_back(&item);
  }

 private:
  std::deque<Item> items_;
  std::vector<Item*> released_;
};

}  // namespace fabricast
