#include "models/transformer/operators.hpp"

#include <algorithm>
#include <cmath>

namespace fabricast::llm {
namespace {

// Elements have two bytes, and a dropout mask has one.
constexpr BytesPerElement copying{4, 4};
constexpr BytesPerElement normalising{4, 10,
                                      2};  // Backward, the input's gradient and then the scale's.
constexpr BytesPerElement residual{6, 6};  // Backward, two gradients meet.
constexpr BytesPerElement dropout_and_residual{7, 13, 1};
constexpr BytesPerElement bias_or_rotation{4, 6};
constexpr BytesPerElement gelu{4, 8, 2};
constexpr BytesPerElement gate{6, 10, 4, 2};
constexpr BytesPerElement choosing{12, 12, 4};  // The router's scores are in fp32.
constexpr BytesPerElement weighing{4, 6};

class OperatorList {
 public:
  OperatorList(const LayerSplit& split, Tokens tokens)
      : split_(split),
        model_(split.model),
        tokens_(tokens),
        all_(static_cast<double>(tokens.own)),
        own_(all_ * split.own_share()) {}

  std::vector<Operator> of(Block block) && {
    if (block == Block::embedding) {
      elementwise(copying, all_ * model_.hidden);
      list_.emplace_back(Exchange{Exchange::Kind::sum, all_ * model_.hidden});
    }
    if (block == Block::prediction) {
      composite(normalising, 2 * own_ * model_.hidden);
      by_columns(Role::feed_forward, 2 * model_.hidden, ceil_div(model_.hidden, split_.tp));
    }
    if (is_layer(block) || block == Block::prediction) layer(block);
    if (block == Block::head || block == Block::prediction) {
      composite(normalising, own_ * model_.hidden);
      by_columns(Role::output, model_.hidden, split_.own_vocabulary());
      if (block == Block::prediction) last().weights = 0;
    }
    return std::move(list_);
  }

 private:
  using Role = Product::Role;

  void layer(Block block) {
    const BytesPerElement joining = model_.dropout ? dropout_and_residual : residual;
    composite(normalising, own_ * model_.hidden);
    if (model_.latent) {
      latent_projections(*model_.latent);
    } else {
      const int width = split_.own_heads() * model_.head_size +
                        split_.own_kv_heads() * (model_.head_size + model_.value_size);
      by_columns(Role::attention, model_.hidden, width);
      composite(bias_or_rotation, all_ * width);
    }
    list_.emplace_back(AttentionCore{});
    by_rows(Role::attention, std::int64_t{split_.own_heads()} * model_.value_size);
    elementwise(joining, own_ * model_.hidden);
    composite(normalising, own_ * model_.hidden);
    if (model_.has_experts(block)) {
      experts();
    } else {
      feed_forward(model_.dense_ffn);
    }
    elementwise(joining, own_ * model_.hidden);
  }

  /// Every GPU narrows its own tokens, and then widens all tokens for its own heads.
  void latent_projections(const LatentAttention& latent) {
    const int narrowed = latent.query_rank + latent.kv_rank + latent.rope_size;
    const std::int64_t heads = split_.own_heads();
    multiply(Role::attention, own_, model_.hidden, narrowed);
    composite(normalising, own_ * narrowed);
    by_columns(Role::attention, latent.query_rank > 0 ? latent.query_rank : model_.hidden,
               heads * model_.head_size);
    by_columns(Role::attention, latent.kv_rank,
               heads * (model_.head_size - latent.rope_size + model_.value_size));
    composite(bias_or_rotation, all_ * static_cast<double>(heads * model_.head_size));
  }

  void feed_forward(int width) {
    const std::int64_t own_width = ceil_div(width, split_.tp);
    by_columns(Role::feed_forward, model_.hidden, own_width * (model_.gated ? 2 : 1));
    composite(model_.gated ? gate : gelu, all_ * static_cast<double>(own_width));
    by_rows(Role::feed_forward, own_width);
  }

  /// If the tensor group divides one set of experts, it gathers and sums as for a dense layer, and
  /// its shared experts need no collectives of their own.
  void experts() {
    const bool dispatches = split_.dispatches();
    const ExpertLoad load = split_.expert_load(tokens_.routed);
    const double sent = own_ * model_.hidden;
    const double gathered = all_ * model_.hidden * (dispatches ? model_.top_k : 1);
    const bool in_tensor_group = split_.expert_tp * split_.ep == split_.tp;
    const bool gathers = in_tensor_group || split_.expert_tp > 1;
    // An all-to-all sends one copy for each expert, so its tokens are sorted at both of its ends.
    const bool sorts_twice = dispatches && split_.dispatch == Dispatch::alltoall;

    multiply(Role::router, own_, model_.hidden, model_.experts);
    last().input = 0;
    route(choosing, own_ * model_.experts);
    if (sorts_twice) route(copying, sent * model_.top_k);
    if (dispatches) list_.emplace_back(Exchange{Exchange::Kind::dispatch, sent});
    if (gathers) list_.emplace_back(Exchange{Exchange::Kind::gather, gathered});
    route(copying, load.mean_rows * model_.hidden);
    routed_experts(load);
    route(weighing, load.mean_rows * model_.hidden);
    if (in_tensor_group) shared_experts(false);
    if (gathers) list_.emplace_back(Exchange{Exchange::Kind::sum, gathered});
    if (dispatches) list_.emplace_back(Exchange{Exchange::Kind::combine, sent});
    if (sorts_twice) route(copying, sent * model_.top_k);
    if (!in_tensor_group) shared_experts(true);
  }

  /// One grouped product serves all the experts that have tokens.
  void routed_experts(const ExpertLoad& load) {
    const std::int64_t width = ceil_div(model_.expert_ffn, split_.expert_tp);
    const auto grouped = [&](std::int64_t inputs, std::int64_t outputs) {
      const double active = std::round(load.active);
      multiply(Role::expert, load.rows / active, inputs, outputs);
      last().kernel.batch = static_cast<std::int64_t>(active);
      last().weights *= split_.own_experts();
      last().input = load.rows * static_cast<double>(inputs);
      last().idle_share = std::max(0.0, 1 - load.mean_rows / load.rows);
    };
    grouped(model_.hidden, width * (model_.gated ? 2 : 1));
    composite(model_.gated ? gate : gelu, load.rows * static_cast<double>(width));
    grouped(width, model_.hidden);
  }

  void shared_experts(bool has_collectives) {
    if (model_.shared_ffn == 0) return;
    const std::size_t first = list_.size();
    feed_forward(model_.shared_ffn);
    if (has_collectives) return;
    std::get<Product>(list_[first]).cut = last().cut = Product::Cut::none;
  }

  Product& last() { return std::get<Product>(list_.back()); }

  void multiply(Role role, double rows, std::int64_t inputs, std::int64_t outputs) {
    const bool stays_wide = role == Role::router || role == Role::output;
    list_.emplace_back(
        Product{.kernel = {.m = static_cast<std::int64_t>(std::ceil(rows)),
                           .n = outputs,
                           .k = inputs,
                           .precision = stays_wide ? split_.wide_precision : split_.precision},
                .role = role,
                .weights = static_cast<double>(inputs * outputs),
                .input = rows * static_cast<double>(inputs)});
  }
  void by_columns(Role role, std::int64_t inputs, std::int64_t outputs) {
    multiply(role, all_, inputs, outputs);
    last().cut = Product::Cut::columns;
    last().exchanged = element_size(split_.wide_precision) * last().input;
    last().input *= split_.own_share();
  }
  void by_rows(Role role, std::int64_t inputs) {
    multiply(role, all_, inputs, model_.hidden);
    last().cut = Product::Cut::rows;
    last().exchanged = element_size(split_.wide_precision) * (all_ * model_.hidden);
  }
  void elementwise(BytesPerElement bytes, double elements) {
    list_.emplace_back(Elementwise{bytes, elements});
  }
  /// The models with a gate also have RMS norms and rotary positions.
  void composite(BytesPerElement bytes, double elements) {
    list_.emplace_back(Elementwise{
        bytes, elements, model_.gated ? Elementwise::Kind::composite : Elementwise::Kind::plain});
  }
  void route(BytesPerElement bytes, double elements) {
    list_.emplace_back(Elementwise{bytes, elements, Elementwise::Kind::routing});
  }

  const LayerSplit& split_;
  const Transformer& model_;
  Tokens tokens_;
  double all_;  // The tokens of the tensor group,
  double own_;  // and those that one GPU holds between the products.
  std::vector<Operator> list_;
};

/// Adds up something over the products that one token meets in a block.
template <class Measure>
double sum_over_products(const LayerSplit& split, Block block, Measure measure) {
  double sum = 0;
  for (const Operator& each : operators_of(split, block, {1, 1})) {
    if (const auto* product = std::get_if<Product>(&each)) sum += measure(*product);
  }
  return sum;
}

}  // namespace

std::vector<Operator> operators_of(const LayerSplit& split, Block block, Tokens tokens) {
  return OperatorList(split, tokens).of(block);
}

Weights weights_of(const LayerSplit& split, Block block) {
  if (block == Block::embedding) block = Block::head;
  const auto of = [&](bool experts) {
    return sum_over_products(split, block, [&](const Product& product) {
      const bool is_divided = split.ep > 1 || split.expert_tp != split.tp;
      return (product.role == Product::Role::expert && is_divided) == experts ? product.weights : 0;
    });
  };
  return {of(false), of(true)};
}

double parameters_of(const Transformer& model) {
  const LayerSplit whole{model};
  double sum = weights_of(whole, Block::head).total() * (model.tied_embeddings ? 1 : 2);
  for (const Block layer : model.layers) sum += weights_of(whole, layer).total();
  return sum;
}

double flops_per_token(const Transformer& model) {
  const LayerSplit whole{model};
  const auto forward = [&](Block block) {
    const double products = sum_over_products(
        whole, block, [](const Product& product) { return product.kernel.flops(); });
    const auto keys = static_cast<double>(model.span(block, model.sequence));
    return products + (block == Block::head
                           ? 0
                           : 2 * keys * model.heads * (model.head_size + model.value_size));
  };
  double sum = forward(Block::head) + model.prediction_layers * forward(Block::prediction);
  for (const Block layer : model.layers) sum += forward(layer);
  return 3 * sum;
}

}  // namespace fabricast::llm
