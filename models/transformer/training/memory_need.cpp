#include "models/transformer/training/memory_need.hpp"

#include <algorithm>

namespace fabricast::llm {
namespace {

/// Adam keeps a weight and its two moments in fp32. Where the gradients are in bf16 too, it keeps
/// only the half of the weight that the stage's own copy lacks.
double adam_state_bytes(const ParallelConfig& config) {
  const bool is_bf16 =
      config.gradient_precision == Precision::bf16 && config.wide_precision == Precision::bf16;
  return is_bf16 && !config.uses_fsdp() ? 10 : 12;
}

/// The most that the microbatches in flight keep at once, given what one keeps in each chunk.
double peak_kept(const ParallelConfig& config, int stage, const std::vector<double>& kept) {
  // Every schedule has reached its steady state after so many.
  const int microbatches = std::min(config.microbatches(), 4 * config.pp);
  double held = 0;
  double peak = 0;
  for (const Pass& pass : passes_of(config, stage, microbatches)) {
    if (pass.is_forward()) held += kept[pass.chunk];
    if (pass.is_final()) held -= kept[pass.chunk];
    peak = std::max(peak, held);
  }
  return peak;
}

MemoryNeed need_of_stage(const ParallelConfig& config, const Kernels& kernels, int stage) {
  double whole = 0;
  double shard = 0;
  double largest = 0;
  double recomputed = 0;
  std::vector<double> kept(config.chunks());
  for (int chunk = 0; chunk < config.chunks(); ++chunk) {
    for (const Block block : config.blocks(stage, chunk)) {
      const Weights weights = held_weights(config, kernels, block);
      whole += weights.total();
      shard += config.shard_of(weights);
      largest = std::max(largest, weights.total());
      kept[chunk] += kernels.of(block).kept_bytes;
      recomputed = std::max(recomputed, kernels.of(block).recomputed_bytes);
    }
  }
  // FSDP casts its shard from the optimiser's weights, and has two blocks gathered at a time.
  const bool is_sharded = config.shards_weights();
  // The two stages that hold one chunk of DualPipe each update half of it.
  const double updated = config.schedule == PipelineSchedule::dualpipe ? shard / 2 : shard;
  return {element_size(config.wide_precision) * (is_sharded ? 2 * largest : whole),
          element_size(config.gradient_precision) * (is_sharded ? shard + largest : whole),
          Bytes::nearest(adam_state_bytes(config) * updated),
          Bytes::nearest(peak_kept(config, stage, kept) + recomputed)};
}

}  // namespace

Bytes MemoryNeed::total() const {
  return Bytes::nearest(weights.as_double() + gradients.as_double() + optimizer.as_double() +
                        activations.as_double());
}

MemoryNeed memory_need(const ParallelConfig& config, const Kernels& kernels) {
  MemoryNeed most;
  for (int stage = 0; stage < config.pp; ++stage)
    most = std::ranges::max(most, need_of_stage(config, kernels, stage), {}, &MemoryNeed::total);
  return most;
}

}  // namespace fabricast::llm
