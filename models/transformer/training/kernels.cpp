#include "models/transformer/training/kernels.hpp"

#include <algorithm>
#include <set>

// For a GPT, the activations are those of Korthikanti et al., arXiv:2205.05198, table 2.

namespace fabricast::llm {
namespace {

constexpr BytesPerElement score_softmax{4, 6, 2};
constexpr BytesPerElement score_dropout{5, 5, 3};
constexpr BytesPerElement transposing{4, 4};
/// Ring attention rescales its output after each block of keys, in fp32.
constexpr BytesPerElement merging{10, 12};
/// A cast finds the largest element, and writes the narrow ones both ways round.
constexpr double cast_bytes = 4;
/// The backward pass of attention has five products, where the forward pass has two.
constexpr double attention_backward = 2.5;
/// An overlapped reduce-scatter follows its product in so many pieces.
constexpr double overlap_pieces = 4;
/// Repeating every second product of a layer makes again about so much of their arithmetic, since
/// the last one is never needed, and leaves half of the activations to keep.
constexpr double repeated_products = 1.0 / 3;

FlashVersion version_of(Attention attention) {
  if (attention == Attention::flash1) return FlashVersion::first;
  return attention == Attention::flash2 ? FlashVersion::second : FlashVersion::best;
}

/// Turns the operators of a block into its passes.
class PassBuilder {
 public:
  PassBuilder(const ParallelConfig& config, const OperatorTimer& timer, Block block)
      : config_(config),
        model_(config.model),
        timer_(timer),
        block_(block),
        tokens_(static_cast<double>(config.tokens())),
        recompute_(is_layer(block) || block == Block::prediction ? config.recompute
                                                                 : Recompute::none) {}

  BlockWork build() && {
    const double routed = tokens_ * config_.ep * config_.expert_tp / config_.tp;
    work_.weights = weights_of(config_, block_);
    for (const Operator& each : operators_of(config_, block_, {config_.tokens(), routed}))
      std::visit([this](const auto& which) { add(which); }, each);
    if (block_ == Block::embedding) add_embedding_gradient();
    if (block_ == Block::head || block_ == Block::prediction) add_loss();
    add_recomputation();
    if (config_.shards_weights()) add_unsharding();
    for (const PassKind kind : {PassKind::backward, PassKind::input_gradients}) {
      const auto& parts = kind == PassKind::backward ? backward_ : input_gradients_;
      std::for_each(parts.rbegin(), parts.rend(),
                    [&](const PassWork& part) { pass(kind).add(part); });
    }
    return std::move(work_);
  }

 private:
  PassWork& pass(PassKind kind) { return work_.passes.at(static_cast<std::size_t>(kind)); }

  /// Some tasks, for which the host launches so many kernels and all their collectives.
  [[nodiscard]] PassWork launched(int kernels, std::initializer_list<Task> tasks) const {
    PassWork work{.launch = config_.framework.launch_time * kernels};
    for (const Task& task : tasks) {
      work.add(task);
      if (task.peers != Peers::none) work.launch += config_.framework.collective_launch_time;
    }
    return work;
  }
  void add_passes(const PassWork& forward, const PassWork& backward) {
    pass(PassKind::forward).add(forward);
    backward_.push_back(backward);
    input_gradients_.push_back(backward);
  }
  /// Selective recomputation repeats this work, and so does not keep these bytes.
  void repeat_selectively(const PassWork& work, double bytes) {
    repeated_.add(work);
    repeated_bytes_ += bytes;
  }
  [[nodiscard]] bool repeats(Selective what) const { return config_.framework.selective == what; }

  [[nodiscard]] Task in_group(Operation operation, Bytes size, KernelTime beside = {}) const {
    return {beside, config_.tp > 1 ? Peers::tensor : Peers::none, operation, size};
  }
  /// Only split tokens need gathering.
  [[nodiscard]] Task gathering(Bytes size, KernelTime beside = {}) const {
    return config_.sequence_parallel ? in_group(Operation::allgather, size, beside) : Task{beside};
  }
  [[nodiscard]] Task summing(Bytes size, KernelTime beside = {}) const {
    return in_group(config_.sequence_parallel ? Operation::reducescatter : Operation::allreduce,
                    size, beside);
  }
  /// With overlap, each GPU's tokens are multiplied while those of the next one arrive.
  [[nodiscard]] PassWork gather_and_multiply(Bytes size, KernelTime product) const {
    const double beside = config_.tp_overlap ? 1 - 1.0 / config_.tp : 0;
    return launched(1, {gathering(size, product * beside), {product * (1 - beside)}});
  }
  [[nodiscard]] PassWork multiply_and_sum(KernelTime product, Bytes size) const {
    if (!config_.tp_overlap) return launched(1, {{product}, summing(size)});
    const double piece = 1 / overlap_pieces;
    return launched(1, {{product * piece},
                        summing(size * (1 - piece), product * (1 - piece)),
                        summing(size * piece)});
  }

  void add(const Elementwise& kernel) {
    const auto moving = [&](double bytes) {
      return launched(1, {{timer_.elementwise(bytes * kernel.elements, kernel.kind)}});
    };
    const double kept = kernel.bytes.kept * kernel.elements;
    add_passes(moving(kernel.bytes.forward), moving(kernel.bytes.backward));
    work_.kept_bytes += kept;
    remakes_input_ = model_.latent && kernel.kind == Elementwise::Kind::composite;
    if (repeats(Selective::products)) {
      repeat_selectively(moving(kernel.bytes.forward), kept / 2);
    } else if (remakes_input_) {
      const double spared = is_narrow(config_.precision) ? kernel.bytes.spared : 0;
      repeat_selectively(moving(kernel.bytes.forward), spared * kernel.elements);
    }
  }

  void add(const Exchange& exchange) {
    using enum Exchange::Kind;
    if (exchange.kind == dispatch || exchange.kind == combine) {
      const bool outward = exchange.kind == dispatch;
      return add_passes(launched(0, {timer_.visit(exchange.elements, outward)}),
                        launched(0, {timer_.visit(exchange.elements, !outward)}));
    }
    const Bytes size = element_size(config_.wide_precision) * exchange.elements;
    const PassWork gathers = launched(0, {gathering(size)});
    const PassWork sums = launched(0, {summing(size)});
    add_passes(exchange.kind == gather ? gathers : sums, exchange.kind == gather ? sums : gathers);
  }

  void add(const Product& product) {
    const GemmKernel& kernel = product.kernel;
    if (is_narrow(kernel.precision)) {
      const auto casting = [&](double elements) {
        return launched(1, {{timer_.elementwise(cast_bytes * elements)}});
      };
      const double share = product.cut == Product::Cut::rows ? config_.own_share() : 1;
      add_passes(casting(product.input),
                 casting(share * static_cast<double>(kernel.m * kernel.n * kernel.batch)));
    }
    const KernelTime forward = timer_.product(kernel);
    const KernelTime inputs = left_gradient(kernel);
    const KernelTime weights = right_gradient(kernel) + accumulation(product.weights);
    const auto grouped = [&](int products, PassWork work) {
      work.idle = work.compute * product.idle_share;
      work.launch +=
          config_.framework.expert_launch_time * (products * static_cast<double>(kernel.batch - 1));
      return work;
    };
    pass(PassKind::forward).add(grouped(1, forward_of(product, forward)));
    backward_.push_back(grouped(2, backward_of(product, inputs, weights)));
    input_gradients_.push_back(grouped(1, backward_of(product, inputs, {})));
    pass(PassKind::weight_gradients).add(grouped(1, launched(1, {{weights}})));

    const double kept = operand_bytes(kernel.precision) * product.input;
    work_.kept_bytes += kept;
    if (repeats(Selective::products)) {
      const bool gathers = product.cut == Product::Cut::columns;
      const Task again = gathers ? gathering(product.exchanged) : Task();
      repeat_selectively(launched(1, {again, {forward * repeated_products}}), kept / 2);
    } else if (remakes_input_) {
      const bool widens =
          product.role == Product::Role::attention && product.cut == Product::Cut::columns;
      repeat_selectively(widens ? launched(1, {{forward}}) : PassWork(), kept);
    }
  }

  [[nodiscard]] PassWork forward_of(const Product& product, KernelTime time) const {
    if (product.cut == Product::Cut::columns) return gather_and_multiply(product.exchanged, time);
    if (product.cut == Product::Cut::rows) return multiply_and_sum(time, product.exchanged);
    return launched(1, {{time}});
  }

  /// Megatron keeps only its own share of a gathered input. It gathers that again beside one
  /// product, and sums the input's gradient beside the other.
  [[nodiscard]] PassWork backward_of(const Product& product, KernelTime inputs,
                                     KernelTime weights) const {
    const Bytes size = product.exchanged;
    const int kernels = weights.total > Duration(0) ? 2 : 1;
    if (product.cut == Product::Cut::none) return launched(kernels, {{inputs + weights}});
    if (product.cut == Product::Cut::columns && config_.framework.overlaps_tensor_gradients)
      return launched(kernels, {gathering(size, inputs), summing(size, weights)});
    PassWork work = product.cut == Product::Cut::rows ? gather_and_multiply(size, inputs)
                                                      : multiply_and_sum(inputs, size);
    work.add(launched(kernels - 1, {{weights}}));
    return work;
  }

  /// The gradients of a product's two operands.
  [[nodiscard]] KernelTime left_gradient(const GemmKernel& kernel) const {
    return timer_.product({kernel.m, kernel.k, kernel.n, kernel.batch, kernel.precision});
  }
  [[nodiscard]] KernelTime right_gradient(const GemmKernel& kernel) const {
    return timer_.product({kernel.k, kernel.n, kernel.m, kernel.batch, kernel.precision});
  }
  /// The sum over the microbatches is read and written. That takes the place of writing the plain
  /// result, or else follows reading it again.
  [[nodiscard]] KernelTime accumulation(double weights) const {
    const Bytes more =
        element_size(config_.gradient_precision) * 2 +
        element_size(config_.wide_precision) * (config_.framework.fuses_accumulation ? -1 : 1);
    return {timer_.streaming(more.as_double() * weights).total - timer_.streaming(0).total, 1};
  }

  void add(AttentionCore /*core*/) {
    remakes_input_ = false;
    const double queries = tokens_ * config_.own_heads() * model_.head_size;
    const double outputs = tokens_ * config_.own_heads() * model_.value_size;
    const double keys_and_values =
        tokens_ * config_.own_kv_heads() * (model_.head_size + model_.value_size);
    const double inputs = 2 * (queries + keys_and_values);
    work_.kept_bytes += inputs + (is_narrow(config_.precision) ? 2 * outputs : 0);
    const PassWork forward =
        config_.attention == Attention::unfused
            ? add_unfused_attention(outputs)
            : add_flash_attention(outputs, Bytes::nearest(inputs + 2 * outputs),
                                  Bytes::nearest(2 * keys_and_values));
    if (repeats(Selective::products)) {
      repeat_selectively({}, inputs / 2);
    } else {
      // Latent attention can make its inputs again far more cheaply than its output.
      repeat_selectively(model_.latent ? PassWork() : forward, model_.latent ? inputs : 0);
    }
  }

  /// Under context parallelism, each GPU has an equal part of the scores. It works on one block of
  /// keys and values while the next comes round the ring. Backward, their gradients travel too.
  PassWork add_flash_attention(double outputs, Bytes traffic, Bytes block_of_keys) {
    const double cp = config_.cp;
    const AttentionScores whole = model_.scores(block_, 0, model_.sequence);
    const double blocks = std::ceil(whole.longest_row * cp / model_.sequence);
    const double share = config_.microbatch / cp / blocks;
    // Two blocks meet in half of their tiles.
    const double tiles = whole.query_tiles * config_.microbatch / cp * (blocks + 1) / (2 * blocks);
    const KernelTime one_block =
        timer_.attention({.scores = {whole.pairs * share, tiles, whole.longest_row / blocks},
                          .heads = config_.own_heads(),
                          .key_size = model_.head_size,
                          .value_size = model_.value_size,
                          .traffic = traffic,
                          .precision = config_.wide_precision,
                          .version = version_of(config_.attention)});
    const auto round_ring = [&](Operation operation, KernelTime beside) {
      return Task{beside, cp > 1 ? Peers::context : Peers::none, operation, block_of_keys * cp};
    };
    const KernelTime others = one_block * (blocks - 1);
    const auto kernels = static_cast<int>(blocks);
    for (int block = 1; block < kernels; ++block) add(Elementwise{merging, outputs});
    PassWork forward = launched(kernels, {round_ring(Operation::allgather, others), {one_block}});
    const KernelTime half = one_block * (attention_backward * blocks / 2);
    add_passes(forward, launched(2 * kernels, {round_ring(Operation::allgather, half),
                                               round_ring(Operation::reducescatter, half)}));
    return forward;
  }

  PassWork add_unfused_attention(double outputs) {
    const std::int64_t batch = std::int64_t{config_.microbatch} * config_.own_heads();
    const std::int64_t keys = model_.span(block_, model_.sequence);
    const double scores = tokens_ * config_.own_heads() * static_cast<double>(keys);
    PassWork forward;
    PassWork backward;
    const auto elementwise = [&](BytesPerElement bytes, double elements) {
      forward.add(launched(1, {{timer_.streaming(bytes.forward * elements)}}));
      backward.add(launched(1, {{timer_.streaming(bytes.backward * elements)}}));
      work_.kept_bytes += bytes.kept * elements;
      repeat_selectively({}, bytes.kept * elements);
    };
    const auto multiply = [&](std::int64_t n, std::int64_t k) {
      const GemmKernel kernel{model_.sequence, n, k, batch, config_.wide_precision};
      forward.add(launched(1, {{timer_.product(kernel)}}));
      backward.add(launched(2, {{left_gradient(kernel) + right_gradient(kernel)}}));
    };
    multiply(keys, model_.head_size);
    elementwise(score_softmax, scores);
    if (model_.dropout) elementwise(score_dropout, scores);
    multiply(model_.value_size, keys);
    elementwise(transposing, outputs);
    add_passes(forward, backward);
    return forward;
  }

  /// Its gradient is written as a whole matrix, and then added to the sum.
  void add_embedding_gradient() {
    const double weights = work_.weights.dense;
    const PassWork gradient =
        launched(2, {{timer_.streaming(4 * weights) + accumulation(weights)}});
    backward_.insert(backward_.begin(), gradient);
    pass(PassKind::weight_gradients).add(gradient);
  }

  /// The tensor group sums each token's largest logit, its target's, and their exponentials.
  void add_loss() {
    const double logits = tokens_ * static_cast<double>(config_.own_vocabulary());
    const KernelTime half = timer_.streaming(2 * logits * config_.framework.loss_passes);
    const Task sum = in_group(Operation::allreduce, Bytes(4 * config_.tokens()));
    add_passes(launched(2, {{half}, sum, sum, sum}), launched(2, {{half}}));
    work_.kept_bytes += 4 * logits;
  }

  /// FSDP copies the weights out of the buffer into which it has gathered them.
  void add_unsharding() {
    const PassWork copy = launched(1, {{timer_.streaming(4 * work_.weights.total())}});
    add_passes(copy, copy);
  }

  void add_recomputation() {
    if (recompute_ == Recompute::none) return;
    const bool is_full = recompute_ == Recompute::full;
    const double input = config_.activation_size().as_double() * config_.own_share();
    work_.recomputed_bytes = is_full ? work_.kept_bytes - input : repeated_bytes_;
    work_.kept_bytes -= work_.recomputed_bytes;
    add_passes({}, PassWork(is_full ? pass(PassKind::forward) : repeated_));
  }

  const ParallelConfig& config_;
  const Transformer& model_;
  const OperatorTimer& timer_;
  Block block_;
  double tokens_;
  Recompute recompute_;
  BlockWork work_;
  // The parts of the two backward passes, in the order of the forward pass.
  std::vector<PassWork> backward_;
  std::vector<PassWork> input_gradients_;
  PassWork repeated_;
  double repeated_bytes_ = 0;
  // With latent attention, norms and gates are repeated, so a product after one keeps no input.
  bool remakes_input_ = false;
};

}  // namespace

void PassWork::add(const Task& task) {
  append(tasks, task);
  compute += task.compute.total;
}

void PassWork::add(const PassWork& more) {
  for (const Task& task : more.tasks) add(task);
  idle += more.idle;
  launch += more.launch;
}

Kernels::Kernels(const ParallelConfig& config, const DeviceModel& gpu) {
  const OperatorTimer timer(config, config.framework, gpu, gpu.gpu.kernel_latency);
  std::set<Block> used(config.model.layers.begin(), config.model.layers.end());
  used.insert({Block::embedding, Block::head});
  if (config.model.prediction_layers > 0) used.insert(Block::prediction);
  for (const Block block : used)
    blocks_.at(static_cast<std::size_t>(block)) = PassBuilder(config, timer, block).build();
  // A gradient is cleared, read for the norm, scaled in place and read by Adam. That reads and
  // writes three numbers in fp32, of which one is then cast to 16 bits, and perhaps further.
  const double bytes = 5 * element_size(config.gradient_precision).as_double() + 24 + 6 +
                       (is_narrow(config.precision) ? cast_bytes : 0);
  billion_updates_ = timer.streaming(bytes * 1e9);
}

Weights held_weights(const ParallelConfig& config, const Kernels& kernels, Block block) {
  if (block == Block::head && config.model.tied_embeddings && config.pp == 1) return {};
  return kernels.of(block).weights;
}

}  // namespace fabricast::llm
