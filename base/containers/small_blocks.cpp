#include "base/containers/small_blocks.hpp"

#include <algorithm>
#include <array>
#include <new>
#include <span>
#include <utility>

#include "base/containers/large_vector.hpp"
#include "base/sanitizer.hpp"

namespace fabricast {
namespace {

constexpr std::size_t block_step = alignof(std::max_align_t);
#ifdef FABRICAST_ADDRESS_SANITIZER
constexpr std::size_t largest_block = 0;  // The sanitizer has to see each block come and go.
#else
constexpr std::size_t largest_block = 1024;
#endif
constexpr std::size_t smallest_slab = std::size_t{64} << 10;
constexpr std::size_t largest_slab = std::size_t{32} << 20;

struct FreeBlock {
  FreeBlock* next;
};

std::array<FreeBlock*, largest_block / block_step + 1> free_blocks{};
std::span<std::byte> rest_of_slab;
std::size_t next_slab = smallest_slab;

constexpr std::size_t steps_in(std::size_t bytes) { return (bytes + block_step - 1) / block_step; }

}  // namespace

void* allocate_small(std::size_t bytes) {
  if (bytes == 0 || bytes > largest_block) return ::operator new(bytes);
  FreeBlock*& first = free_blocks[steps_in(bytes)];
  if (first != nullptr) {
    __builtin_prefetch(first->next);
    return std::exchange(first, first->next);
  }
  const std::size_t size = steps_in(bytes) * block_step;
  if (rest_of_slab.size() < size) {
    rest_of_slab = {static_cast<std::byte*>(allocate_large(next_slab)), next_slab};
    next_slab = std::min(2 * next_slab, largest_slab);
  }
  return std::exchange(rest_of_slab, rest_of_slab.subspan(size)).data();
}

void free_small(void* block, std::size_t bytes) noexcept {
  if (bytes == 0 || bytes > largest_block) return ::operator delete(block);
  FreeBlock*& first = free_blocks[steps_in(bytes)];
  first = new (block) FreeBlock{first};
}

}  // namespace fabricast
