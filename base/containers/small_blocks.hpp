#pragma once

#include <cstddef>

namespace fabricast {

/// Memory for the small objects that each message of a simulation makes and soon drops. Freed
/// blocks wait in one list for each size, and never go back to the system. Only one thread at a
/// time may call these.
void* allocate_small(std::size_t bytes);
void free_small(void* block, std::size_t bytes) noexcept;

/// A class that derives from this gets such blocks from `new`.
struct SmallObject {
  static void* operator new(std::size_t bytes) { return allocate_small(bytes); }
  static void operator delete(void* block, std::size_t bytes) { free_small(block, bytes); }
};

template <class Item>
struct SmallAllocator {
  using value_type = Item;  // NOLINT(readability-identifier-naming): the standard's name.

  SmallAllocator() = default;
  template <class Other>
  explicit SmallAllocator(const SmallAllocator<Other>& /*other*/) {}

  // NOLINTBEGIN(bugprone-sizeof-expression): a hash table allocates pointers.
  Item* allocate(std::size_t count) {
    return static_cast<Item*>(allocate_small(count * sizeof(Item)));
  }
  void deallocate(Item* items, std::size_t count) noexcept {
    free_small(items, count * sizeof(Item));
  }
  // NOLINTEND(bugprone-sizeof-expression)
  bool operator==(const SmallAllocator&) const = default;
};

}  // namespace fabricast
