#include "sim/exec/server/gpu/sparse_bytes.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <iterator>

namespace fabricast {
namespace {

constexpr std::size_t page_bytes = SparseBytes::page.count();

/// So many pages from the one at `index`, or as much of them as there is.
template <class Byte>
std::span<Byte> pages_of(std::span<Byte> bytes, std::size_t index, std::size_t count = 1) {
  const std::span<Byte> rest = bytes.subspan(index * page_bytes);
  return rest.first(std::min(rest.size(), count * page_bytes));
}

}  // namespace

void SparseBytes::append(Bytes offset, std::span<const std::byte> bytes) {
  static constexpr std::array<std::byte, page_bytes> zeros{};
  for (std::size_t index = 0; index * page_bytes < bytes.size(); ++index) {
    const std::span<const std::byte> next = pages_of(bytes, index);
    if (std::memcmp(next.data(), zeros.data(), next.size()) == 0) continue;
    pages_.push_back(offset.count() / page.count() + static_cast<std::int64_t>(index));
    bytes_.insert(bytes_.end(), next.begin(), next.end());
  }
}

void SparseBytes::for_each_run(
    const std::function<void(Bytes, std::span<const std::byte>)>& visit) const {
  for (std::size_t first = 0, end = 1; first < pages_.size(); first = end++) {
    while (end < pages_.size() && pages_[end] == pages_[end - 1] + 1) ++end;
    visit(Bytes(pages_[first] * page.count()), pages_of(std::span(bytes_), first, end - first));
  }
}

void SparseBytes::widen(std::span<const std::int64_t> pages) {
  std::vector<std::int64_t> all;
  std::ranges::set_union(pages_, pages, std::back_inserter(all));
  if (all.size() == pages_.size()) return;
  const std::size_t last_size = std::min(page, size_ - Bytes(all.back() * page.count())).count();
  std::vector<std::byte> wide((all.size() - 1) * page_bytes + last_size);
  for (std::size_t from = 0, to = 0; from < pages_.size(); ++to) {
    if (all[to] == pages_[from])
      std::ranges::copy(pages_of(held(), from++), pages_of(std::span(wide), to).begin());
  }
  pages_ = std::move(all);
  bytes_ = std::move(wide);
}

/// Every operator makes zero of two zeros, so the pages that neither holds stay as they are.
void SparseBytes::reduce(kernels::Reduction reduction, SparseBytes other) {
  widen(other.pages_);
  other.widen(pages_);
  if (!bytes_.empty()) kernels::reduce(reduction, bytes_, other.bytes_);
}

void SparseBytes::corrupt() {
  widen(std::array{(size_.count() - 1) / page.count()});
  bytes_.back() ^= std::byte{0x20};
}

}  // namespace fabricast
