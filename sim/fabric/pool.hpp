#pragma once

#include <cstdint>
#include <vector>

namespace fabricast {

/// Items by index. A released item is handed out again as it was left, with any storage it owns.
template <class Item>
class Pool {
 public:
  std::uint32_t acquire() {
    if (released_.empty()) {
      items_.emplace_back();
      return size() - 1;
    }
    const std::uint32_t index = released_.back();
    released_.pop_back();
    return index;
  }
  void release(std::uint32_t index) { released_.push_back(index); }

  Item& operator[](std::uint32_t index) { return items_[index]; }
  const Item& operator[](std::uint32_t index) const { return items_[index]; }
  /// Counts released items too.
  [[nodiscard]] std::uint32_t size() const { return static_cast<std::uint32_t>(items_.size()); }

 private:
  std::vector<Item> items_;
  std::vector<std::uint32_t> released_;
};

}  // namespace fabricast
