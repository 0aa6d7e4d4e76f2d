#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "models/devices/gemm_time.hpp"
#include "models/transformer/layer_split.hpp"

// What one GPU does in the forward pass of a block, as shapes and not yet as times. Weights,
// arithmetic, memory and the kernels of both training and inference all follow from these.
namespace fabricast::llm {

/// A product of tokens and weights.
struct Product {
  /// Where the tensor group has divided the weights by columns, it first gathers the input. Where
  /// it has divided them by rows, it then sums the output.
  enum class Cut { none, columns, rows };
  enum class Role { attention, feed_forward, expert, router, output };

  GemmKernel kernel;
  Role role = Role::attention;
  Cut cut = Cut::none;
  Bytes exchanged;     ///< The size of that input or output.
  double weights = 0;  ///< Those that the GPU holds, of which few tokens may not need all.
  /// The elements of the input that it alone has to cast, and to keep for the backward pass.
  double input = 0;
  double idle_share = 0;  ///< The share of its time in which the average GPU has nothing to do.
};

/// The bytes that a kernel reads and writes for each element in each pass, and keeps between them.
struct BytesPerElement {
  double forward = 0;
  double backward = 0;
  double kept = 0;
  double spared = 0;  ///< What it need not keep, if it may keep its inputs in fp8.
};

/// A kernel whose time is that of its memory traffic.
struct Elementwise {
  /// PyTorch has no single kernel for a `composite` one: an RMS norm, a rotation or a gate.
  /// `routing` is part of sorting tokens by their experts.
  enum class Kind { plain, composite, routing };

  BytesPerElement bytes;
  double elements = 0;
  Kind kind = Kind::plain;
};

/// The scores of queries against keys, their softmax, and the sum of the values.
struct AttentionCore {};

/// A collective that belongs to no single product.
struct Exchange {
  enum class Kind { gather, sum, dispatch, combine };

  Kind kind = Kind::gather;
  double elements = 0;  ///< For the experts, each of the GPU's tokens counts once.
};

using Operator = std::variant<Product, Elementwise, AttentionCore, Exchange>;

struct Tokens {
  std::int64_t own = 1;  ///< Those that one tensor group works on.
  double routed = 0;     ///< Those of all the tensor groups that share one set of experts.
};

std::vector<Operator> operators_of(const LayerSplit& split, Block block, Tokens tokens);

/// The weights of a block on one GPU, before any sharding.
struct Weights {
  double dense = 0;   ///< Every replica has the same.
  double expert = 0;  ///< One replica in `ep` has the same.

  [[nodiscard]] double total() const { return dense + expert; }
};

/// It counts a head's matrix even if that is the embedding's.
Weights weights_of(const LayerSplit& split, Block block);

/// Counts the matrices, but for those of prediction layers. Norms and biases would add less than a
/// thousandth.
double parameters_of(const Transformer& model);
/// Counts both passes of training, with nothing recomputed and no causal mask, as is usual.
double flops_per_token(const Transformer& model);

}  // namespace fabricast::llm
