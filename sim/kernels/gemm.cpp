#include "sim/kernels/gemm.hpp"

#include <fmt/core.h>

#include <vector>

#include "models/spec/error.hpp"
#include "sim/kernels/formats.hpp"
#include "sim/kernels/openblas.hpp"

namespace fabricast::kernels {
namespace {

void check_arguments(const Gemm& gemm) {
  if (const auto problem = gemm.problem()) throw InputError("GEMM: " + *problem);
}

void check_buffer(char name, std::span<const std::byte> buffer, const MatrixLayout& layout,
                  const Gemm& gemm) {
  const auto needed = static_cast<std::size_t>(layout.extent(gemm.batch, gemm.precision).count());
  if (buffer.size() < needed) {
    throw InputError(fmt::format("GEMM: {} has {} bytes; give it {}", name, buffer.size(), needed));
  }
  const auto element = static_cast<std::uintptr_t>(element_size(gemm.precision).count());
  if (reinterpret_cast<std::uintptr_t>(buffer.data()) % element != 0) {
    throw InputError(fmt::format("GEMM: {} is not aligned; align it to {} bytes", name, element));
  }
}

void check_buffers(const Gemm& gemm, const GemmBuffers& buffers) {
  check_buffer('A', buffers.a, gemm.a(), gemm);
  check_buffer('B', buffers.b, gemm.b(), gemm);
  check_buffer('C', buffers.c, gemm.c(), gemm);
}

template <class Number, class Routine>
void call_blas(Routine routine, const Gemm& gemm, const void* a, const void* b, void* c) {
  const auto op = [](bool transpose) { return transpose ? CblasTrans : CblasNoTrans; };
  const auto alpha = static_cast<Number>(gemm.alpha);
  // A depth of zero keeps NaNs in A and B out, whichever kernel OpenBLAS picks.
  const std::int64_t depth = alpha == 0 ? 0 : gemm.k;
  routine(CblasColMajor, op(gemm.transpose_a), op(gemm.transpose_b), gemm.m, gemm.n, depth, alpha,
          static_cast<const Number*>(a), gemm.lda, static_cast<const Number*>(b), gemm.ldb,
          static_cast<Number>(gemm.beta), static_cast<Number*>(c), gemm.ldc);
}

template <class Format>
void widen(const std::byte* matrix, const MatrixLayout& layout, std::vector<float>& packed) {
  packed.resize(layout.rows * layout.columns);
  run_vectorised(widest_instruction_set(), [matrix, layout, into = packed.data()] {
    for (std::int64_t column = 0; column < layout.columns; ++column) {
      for (std::int64_t row = 0; row < layout.rows; ++row) {
        into[column * layout.rows + row] =
            Format::decode(load<typename Format::Stored>(matrix, column * layout.leading + row));
      }
    }
  });
}

template <class Format>
void narrow(const float* packed, const MatrixLayout& layout, std::byte* matrix) {
  run_vectorised(widest_instruction_set(), [packed, layout, matrix] {
    const MatrixLayout local = layout;  // Stores of bytes could alias the closure.
    for (std::int64_t column = 0; column < local.columns; ++column) {
      const float* from = packed + column * local.rows;
      std::byte* into = matrix + column * local.leading * sizeof(typename Format::Stored);
      for (std::int64_t row = 0; row < local.rows; ++row)
        store(into, row, Format::encode(from[row]));
    }
  });
}

/// Computes products of one shape, and keeps the fp32 copies that 16-bit operands need.
class Multiplier {
 public:
  explicit Multiplier(const Gemm& gemm) : gemm_(gemm), packed_(gemm.packed()) {}

  void multiply(const GemmBuffers& item) {
    if (gemm_.c().empty()) return;
    switch (gemm_.precision) {
      case Precision::fp64:
        return call_blas<double>(openblas().dgemm, gemm_, item.a.data(), item.b.data(),
                                 item.c.data());
      case Precision::fp32:
      case Precision::tf32:
        return call_blas<float>(openblas().sgemm, gemm_, item.a.data(), item.b.data(),
                                item.c.data());
      case Precision::fp16:
        return multiply_widened<Fp16>(item);
      case Precision::bf16:
        return multiply_widened<Bf16>(item);
    }
  }

 private:
  template <class Format>
  void multiply_widened(const GemmBuffers& item) {
    if (gemm_.alpha != 0) {
      widen<Format>(item.a.data(), gemm_.a(), a_);
      widen<Format>(item.b.data(), gemm_.b(), b_);
    }
    c_.resize(gemm_.m * gemm_.n);
    if (gemm_.beta != 0) widen<Format>(item.c.data(), gemm_.c(), c_);
    call_blas<float>(openblas().sgemm, packed_, a_.data(), b_.data(), c_.data());
    narrow<Format>(c_.data(), gemm_.c(), item.c.data());
  }

  Gemm gemm_;
  Gemm packed_;
  std::vector<float> a_;
  std::vector<float> b_;
  std::vector<float> c_;
};

}  // namespace

void gemm_single(const Gemm& gemm, const GemmBuffers& buffers) {
  gemm_batched(gemm, std::span(&buffers, 1));
}

void gemm_batched(const Gemm& gemm, std::span<const GemmBuffers> items) {
  Gemm each = gemm;
  each.batch = 1;
  check_arguments(each);
  for (const GemmBuffers& item : items) check_buffers(each, item);
  Multiplier multiplier(each);
  for (const GemmBuffers& item : items) multiplier.multiply(item);
}

void gemm_strided(const Gemm& gemm, const GemmBuffers& buffers) {
  check_arguments(gemm);
  check_buffers(gemm, buffers);
  Multiplier multiplier(gemm);
  for (std::int64_t i = 0; i < gemm.batch; ++i) multiplier.multiply(batch_item(gemm, buffers, i));
}

GemmBuffers batch_item(const Gemm& gemm, const GemmBuffers& buffers, std::int64_t index) {
  const auto item = [&](auto buffer, const MatrixLayout& layout) {
    if (layout.empty()) return buffer;
    return buffer.subspan(index * layout.stride * element_size(gemm.precision).count());
  };
  return {item(buffers.a, gemm.a()), item(buffers.b, gemm.b()), item(buffers.c, gemm.c())};
}

}  // namespace fabricast::kernels
