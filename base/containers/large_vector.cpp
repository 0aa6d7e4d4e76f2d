#include "base/containers/large_vector.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <memory>
#include <new>

namespace fabricast {
namespace {

constexpr std::size_t least_mapped = std::size_t{1} << 20;
/// A huge page is resident as a whole, so a smaller table would waste too much of its last.
constexpr std::size_t least_on_huge_pages = std::size_t{8} << 20;

}  // namespace

void* allocate_large(std::size_t bytes) {
  if (bytes < least_mapped) return ::operator new(bytes);
  void* block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) throw std::bad_alloc();
  if (bytes >= least_on_huge_pages) madvise(block, bytes, MADV_HUGEPAGE);
  return block;
}

void free_large(void* block, std::size_t bytes) noexcept {
  if (bytes < least_mapped) {
    ::operator delete(block);
  } else {
    munmap(block, bytes);
  }
}

void discard_pages(void* start, std::size_t bytes) noexcept {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  if (std::align(page, page, start, bytes) != nullptr)
    madvise(start, bytes / page * page, MADV_DONTNEED);
}

}  // namespace fabricast
