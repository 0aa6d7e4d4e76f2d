#include "sim/workloads/llm/inference/deployment.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

namespace fabricast::llm {
namespace {

constexpr auto cache_precisions = std::to_array<spec::Named<Precision>>({{"bf16", Precision::bf16},
                                                                         {"fp16", Precision::fp16},
                                                                         {"fp8", Precision::fp8},
                                                                         {"fp4", Precision::fp4}});
constexpr auto pool_names = std::to_array({"prefill", "decode"});

/// The GPUs of one replica, or of the replicas that `dp` or the experts ask for.
int least_ranks(const PoolKeys& keys) {
  const double stage =
      std::max(1.0 * keys.tp.value_or(1) * keys.dp.value_or(1), 1.0 * keys.ep.value_or(1));
  return static_cast<int>(std::min<double>(max_ranks, stage * keys.pp.value_or(1)));
}

bool has_nvlink(Routes& routes, std::span<const RankBinding> bindings, int tp) {
  for (std::size_t rank = 0; rank < bindings.size(); ++rank) {
    const RankBinding& first = bindings[rank - rank % tp];
    if (first.gpu == bindings[rank].gpu) continue;
    if (first.node != bindings[rank].node || !routes.over_nvlink(first.gpu, bindings[rank].gpu))
      return false;
  }
  return true;
}

std::string split_text(const ServingConfig& config) {
  return fmt::format("tp {} × dp {}{}{}", config.tp, config.dp,
                     config.pp > 1 ? fmt::format(" × pp {}", config.pp) : "",
                     config.ep > 1 ? fmt::format(" with ep {}", config.ep) : "");
}

}  // namespace

void Deployment::describe(spec::Fields& fields) {
  model_.describe(fields);
  shared_.describe(fields);
  fields.add(
      "prefill", prefill_,
      "A pool of GPUs that only works on prompts. It takes the keys that it lacks from above");
  fields.add("decode", decode_, "The pool that then fetches each request's cache, and decodes");
  fields.add("cache_datatype", cache_precision_, cache_precisions,
             "Of the cached keys and values; by default 16 bits");
  fields.add("speculation", speculation_, "Speculative decoding, with a draft of one layer");
  fields
      .add("prefix_hit_rate", prefix_hit_rate_,
           "The share of each prompt that is in the cache already")
      .at_least(0)
      .at_most(1);
  placement_.describe(fields);
}

/// The decode pool finds the GPUs of the prefill pool taken, as a later workload would.
std::vector<std::vector<RankBinding>> Deployment::place_pools(
    const WorkloadContext& context, const spec::Value& place,
    std::span<const PoolKeys> keys) const {
  Placement placement = placement_;
  if (!prefill_) {
    if (!placement.ranks && keys[0].dp) placement.ranks = least_ranks(keys[0]);
    return {placement.bindings(context, place, true, alignment_of(keys[0]))};
  }
  const std::array ranks{prefill_->ranks.value_or(least_ranks(keys[0])),
                         decode_->ranks.value_or(least_ranks(keys[1]))};
  if (placement.ranks.value_or(ranks[0] + ranks[1]) != ranks[0] + ranks[1])
    place["ranks"].fail(
        fmt::format("the pools have {} together; leave this key out", ranks[0] + ranks[1]));
  placement.ranks.reset();
  std::vector<std::string> unheard;
  const WorkloadContext trial{context.system,
                              context.hardware,
                              context.parts,
                              context.settings,
                              context.files,
                              unheard,
                              std::make_shared<Tenancy>(*context.tenancy)};
  const std::vector<RankBinding> room = placement.bindings(trial, place, true);
  if (std::ssize(room) < ranks[0] + ranks[1]) {
    refuse(
        {"decode", fmt::format("the pools need {} + {} GPUs, and there is room for {}; add nodes",
                               ranks[0], ranks[1], room.size())},
        place);
  }
  std::vector<std::vector<RankBinding>> pools;
  if (placement.where.is_list()) {
    pools.emplace_back(room.begin(), room.begin() + ranks[0]);
    pools.emplace_back(room.begin() + ranks[0], room.begin() + ranks[0] + ranks[1]);
  } else {
    WorkloadContext later = context;
    for (std::size_t pool = 0; pool < 2; ++pool) {
      placement.ranks = ranks.at(pool);
      pools.push_back(placement.bindings(later, place, true, alignment_of(keys[pool])));
      later.tenancy = std::make_shared<Tenancy>(later.tenancy->next(later.tenancy->name()));
    }
  }
  return pools;
}

void Deployment::prepare(const WorkloadContext& context, const spec::Value& place,
                         std::span<const Load> loads) {
  const Machine& machine = context.hardware.machine();
  if (prefill_.has_value() != decode_.has_value())
    place[prefill_ ? "decode" : "prefill"].fail(
        R"(missing; give both "prefill" and "decode", or neither)");
  ServingConfig base{model_.read(context, place)};
  base.framework = read_framework(context.parts, model_.framework, FrameworkUse::inference);
  double tokens = 0;
  for (const Load& load : loads) {
    for (const Request& request : load.requests) {
      longest_prompt_ = std::max<std::int64_t>(longest_prompt_, request.input);
      longest_total_ = std::max<std::int64_t>(longest_total_, request.input + request.output);
      tokens += 1.0 * request.output / load.concurrency.value_or(1);
    }
  }
  const std::int64_t usual = base.framework.batch_tokens;
  base.max_batch_tokens = static_cast<int>(std::clamp(longest_prompt_, usual, 4 * usual));

  std::vector<PoolKeys> keys{shared_};
  if (prefill_) keys = {prefill_->over(shared_), decode_->over(shared_)};
  const std::vector<std::vector<RankBinding>> placed = place_pools(context, place, keys);
  std::vector<RankBinding> all;
  for (const auto& bindings : placed) all.insert(all.end(), bindings.begin(), bindings.end());
  cluster_of(machine, all, place);
  require_connected(context, all, place);
  context.tenancy->claim(machine, all);

  for (std::size_t index = 0; index < keys.size(); ++index) {
    const spec::Value own = prefill_ ? place[pool_names.at(index)] : place;
    const Cluster cluster = cluster_of(machine, placed[index], own);
    const PoolRole separate = index == 0 ? PoolRole::prefill : PoolRole::decode;
    const PoolRole role = prefill_ ? separate : PoolRole::both;
    model_.choose_precision(base, *cluster.gpu);
    base.cache_precision = cache_precision_.value_or(base.wide_precision);
    if (speculation_ && role != PoolRole::prefill) base.speculation = *speculation_;
    ServingConfig config = resolve_pool(base, keys[index], cluster, own);
    config.has_nvlink = has_nvlink(context.hardware.routes(), placed[index], config.tp);
    const double calls = 4 * tokens * config.model.layer_count();
    pools_.emplace_back(context, role, std::move(config), placed[index], cluster, model_.library,
                        calls);
  }
  refuse_unused(context, place);
  at_place(place, [&] {
    service_.emplace(pools_[0], has_two_pools() ? &pools_[1] : nullptr, prefix_hit_rate_,
                     context.settings.seed);
  });
  if (!pools_[0].available())
    context.note(R"(The GPU has no "memory_capacity", so its cache is taken to have no limit.)");
}

void Deployment::refuse_unused(const WorkloadContext& context, const spec::Value& place) const {
  // The keys of the workload may serve either pool, and a pool's own keys only that one.
  const auto check = [&](const spec::Value& keys, const ServingConfig& one,
                         const ServingConfig& other) {
    for (const char* key : {"redundant_experts", "overlap"})
      context.refuse_unless(keys[key], one.model.experts > 1, "the model has no experts");
    for (const char* key : {"redundant_experts", "expert_imbalance"})
      context.refuse_unless(keys[key], one.ep > 1 || other.ep > 1,
                            "ep is 1, so every GPU has all the experts");
    for (const char* key : {"dispatch", "overlap"}) {
      context.refuse_unless(
          keys[key], one.dispatches() || other.dispatches(),
          "ep is no larger than tp, so every token is already where its experts are");
    }
  };
  context.refuse_unless(place["decode"]["max_batch_tokens"], false, "this pool gets no prompts");
  check(place, pools_[0].config(), pools_.back().config());
  for (std::size_t index = 0; has_two_pools() && index < pools_.size(); ++index)
    check(place[pool_names.at(index)], pools_[index].config(), pools_[index].config());
}

int Deployment::gpus() const {
  return pools_[0].config().gpus() + (has_two_pools() ? pools_[1].config().gpus() : 0);
}

Bytes Deployment::longest_request(const Pool& pool) const {
  return pool.pages_for(longest_prompt_, longest_total_ - longest_prompt_);
}

const Pool* Deployment::overfull_pool() const {
  const auto found = std::ranges::find_if(
      pools_, [this](const Pool& pool) { return longest_request(pool) > pool.cache_room(); });
  return found == pools_.end() ? nullptr : &*found;
}

std::string Deployment::misfit() const {
  const Pool* pool = overfull_pool();
  if (pool == nullptr) return "";
  const char* where =
      pool->role() == PoolRole::prefill ? " of the prefill pool" : " of the decode pool";
  return fmt::format(
      "the model does not fit in memory: a GPU{} needs {:.1f} GB for weights and {:.2f} GB for one "
      "request's cache, and has {:.1f} GB; raise tp, pp or ep, or choose a narrower datatype",
      has_two_pools() ? where : "", pool->memory().weights().as_double() / 1e9,
      longest_request(*pool).as_double() / 1e9, pool->available()->as_double() / 1e9);
}

MemoryUse Deployment::memory_use(Bytes pages) const {
  const Pool* overfull = overfull_pool();
  const Pool& pool = overfull != nullptr ? *overfull : pools_.back();
  return {pool.memory().weights(), std::max(pages, longest_request(pool)), pool.available()};
}

std::string Deployment::batch_limit(const Load& load, Bytes most_pages) const {
  const Pool& pool = pools_.back();
  const Bytes each = longest_request(pool);
  const ServingConfig& config = pool.config();
  const std::int64_t most =
      std::min<std::int64_t>(load.concurrency.value_or(max_requests), std::ssize(load.requests));
  const std::int64_t wanted = ceil_div(most, config.dp);
  const std::int64_t held = most_pages.count() / each.count();
  if (wanted <= held) return "";
  if (most_pages + each > pool.cache_room())
    return fmt::format("The cache is full with {} on a replica, so others queue.",
                       counted(held, "request"));
  return held >= config.max_batch
             ? fmt::format("The batch is full with {}, so others queue.", counted(held, "request"))
             : "";
}

std::string Deployment::who() const {
  const ServingConfig& first = pools_[0].config();
  if (!has_two_pools())
    return fmt::format("{} on {} as {}", first.model.name, counted(gpus(), "GPU"),
                       split_text(first));
  const ServingConfig& second = pools_[1].config();
  return fmt::format("{} on {} for prefill as {}, and {} for decoding as {}", first.model.name,
                     counted(first.gpus(), "GPU"), split_text(first), second.gpus(),
                     split_text(second));
}

std::string Deployment::settings_text() const {
  const ServingConfig& config = pools_.back().config();
  const auto name_of = [](Precision precision) {
    return peak_names.at(static_cast<std::size_t>(precision));
  };
  return fmt::format(
      "framework {}, datatype {}, cache_datatype {}, max_batch {}, max_batch_tokens {}",
      config.framework.name, name_of(config.precision), name_of(config.cache_precision),
      config.max_batch, pools_[0].config().max_batch_tokens);
}

}  // namespace fabricast::llm
