#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "sim/payload/reduction.hpp"

namespace fabricast {

/// The contents of a buffer, without the pages that hold only zeros.
class SparseBytes {
 public:
  static constexpr Bytes page = kibibytes(4);

  /// All its bytes are zero at first.
  explicit SparseBytes(Bytes size) : size_(size) {}

  /// Sets whole pages, or the end of the buffer, beyond all that were set before.
  void append(Bytes offset, std::span<const std::byte> bytes);
  /// Visits each run of pages that are held, in order.
  void for_each_run(
      const std::function<void(Bytes offset, std::span<const std::byte>)>& visit) const;
  /// The pages that are held, end to end.
  [[nodiscard]] std::span<std::byte> held() { return bytes_; }
  [[nodiscard]] Bytes held_size() const { return Bytes(std::ssize(bytes_)); }

  /// Combines each element with that of an equally long buffer.
  void reduce(kernels::Reduction reduction, SparseBytes other);
  /// Flips the bit that Hardware::carry flips.
  void corrupt();

 private:
  /// Makes it hold these pages too.
  void widen(std::span<const std::int64_t> pages);

  Bytes size_;
  std::vector<std::int64_t> pages_;  // Their numbers, in order.
  std::vector<std::byte> bytes_;
};

}  // namespace fabricast
