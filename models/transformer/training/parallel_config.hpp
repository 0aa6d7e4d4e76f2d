#pragma once

#include <cstdint>
#include <vector>

#include "models/transformer/framework.hpp"
#include "models/transformer/operators.hpp"

namespace fabricast::llm {

enum class Recompute { none, selective, full };
enum class Attention { flash, flash1, flash2, flash3, unfused };
/// What the replicas of a model share out, instead of each holding it all. `hybrid` is `full`
/// within each group of `dp_shard` replicas.
enum class Sharding { none, optimizer, full, hybrid };
enum class PipelineSchedule { one_f_one_b, zero_bubble, dualpipe };

/// A training job's model, and how it is laid over the GPUs.
struct ParallelConfig : LayerSplit {
  Framework framework;
  int dp = 1;
  int dp_shard = 1;  ///< The replicas that share out one copy. It is `dp` unless that is `hybrid`.
  int pp = 1;
  int interleave = 1;
  PipelineSchedule schedule = PipelineSchedule::one_f_one_b;
  /// The layers in each part of the pipeline, in the order of the model. See `balanced_layers`.
  std::vector<int> part_layers;
  int global_batch = 1;
  int microbatch = 1;
  Recompute recompute = Recompute::none;
  Attention attention = Attention::flash;
  Sharding sharding = Sharding::optimizer;
  bool overlap = true;
  bool tp_overlap = false;
  Precision gradient_precision = Precision::fp32;

  [[nodiscard]] int gpus_per_stage() const { return tp * cp * dp; }
  /// The number of microbatches that each replica runs in a step.
  [[nodiscard]] int microbatches() const { return global_batch / dp / microbatch; }
  /// The tokens of one microbatch that a tensor group works on.
  [[nodiscard]] std::int64_t tokens() const {
    return std::int64_t{microbatch} * ceil_div(model.sequence, cp);
  }
  /// Their size between two layers.
  [[nodiscard]] Bytes activation_size() const {
    return element_size(wide_precision) * static_cast<double>(tokens() * model.hidden);
  }
  [[nodiscard]] bool uses_fsdp() const { return sharding >= Sharding::full; }
  /// Whether weights are gathered for each pass, and not kept. In a pipeline, PyTorch's FSDP keeps
  /// the weights and the gradients whole from the first microbatch to the last.
  [[nodiscard]] bool shards_weights() const { return uses_fsdp() && pp == 1; }
  /// The GPUs that share out one copy of the dense weights, and of the experts' weights.
  [[nodiscard]] int dense_shards() const { return cp * dp_shard; }
  [[nodiscard]] int expert_shards() const;
  /// The number of these weights whose optimiser state one GPU holds.
  [[nodiscard]] double shard_of(const Weights& weights) const;

  /// A chunk is one of the parts of the model that a stage holds.
  [[nodiscard]] int chunks() const {
    return schedule == PipelineSchedule::dualpipe ? 2 : interleave;
  }
  /// The number of that part, in the order of the model.
  [[nodiscard]] int part(int stage, int chunk) const;
  /// The blocks of one chunk, in the order of the forward pass.
  [[nodiscard]] std::vector<Block> blocks(int stage, int chunk) const;
};

/// Divides the layers into so many parts. Where they do not go evenly, the embedding, the head and
/// each prediction layer count as one layer. The result is empty if a part would have nothing.
std::vector<int> balanced_layers(const Transformer& model, std::int64_t parts);

}  // namespace fabricast::llm
