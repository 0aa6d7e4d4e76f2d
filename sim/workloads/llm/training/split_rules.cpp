#include "sim/workloads/llm/training/split_rules.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace fabricast::llm {
namespace {

std::optional<Flaw> flaw_in_gpus(const ParallelConfig& config, int gpus) {
  const std::int64_t replica = std::int64_t{config.tp} * config.cp * config.pp;
  const char* inner = config.cp > 1 ? "tp × cp" : "tp";
  if (gpus % replica != 0) {
    const char* key = config.cp > 1 ? "cp" : "tp";
    return Flaw{config.pp > 1 ? "pp" : key,
                fmt::format(R"({} × pp is {}, which does not divide the {} GPUs; change one, or )"
                            R"(set "ranks")",
                            inner, replica, gpus)};
  }
  if (replica * config.dp != gpus) {
    return Flaw{"dp", fmt::format(R"({} × dp × pp is {}, and there are {} GPUs; leave dp out, or )"
                                  R"(set "ranks")",
                                  inner, replica * config.dp, gpus)};
  }
  if (config.dp % config.dp_shard == 0) return std::nullopt;
  return uneven("dp_shard", config.dp_shard, config.dp, "replicas (dp)");
}

std::optional<Flaw> flaw_in_tokens(const ParallelConfig& config) {
  const int sequence = config.model.sequence;
  if (sequence % config.cp != 0) return uneven("cp", config.cp, sequence, "tokens of a sequence");
  if (config.cp > 1 && config.attention == Attention::unfused)
    return Flaw{"attention", R"(context parallelism needs fused attention; use "flash")"};
  if (config.sequence_parallel && sequence / config.cp % config.tp != 0)
    return uneven("tp", config.tp, sequence / config.cp, "tokens of a sequence");
  if (config.tp > 1 && !config.sequence_parallel && (config.tp_overlap || config.expert_tp == 1)) {
    return Flaw{"sequence_parallel", fmt::format("{} needs the tokens split; leave this key out",
                                                 config.tp_overlap ? "tp_overlap" : "expert_tp 1")};
  }
  if (config.expert_tp != 1 && config.expert_tp != config.tp)
    return Flaw{"expert_tp", fmt::format("use 1 or tp, which is {}", config.tp)};
  const int sets = config.gpus_per_stage() / config.expert_tp;
  if (sets % config.ep == 0) return std::nullopt;
  return uneven("ep", config.ep, sets,
                config.expert_tp == 1 ? "GPUs of a stage" : "tensor groups of a stage");
}

std::optional<Flaw> flaw_in_stages(const ParallelConfig& config, bool layers_given) {
  const int layers = config.model.layer_count();
  const std::int64_t parts = std::int64_t{config.pp} * config.interleave;
  const std::vector<int>& each = config.part_layers;
  if (config.interleave > 1 && config.pp == 1)
    return Flaw{"interleave", "there is no pipeline to interleave; set pp, or leave it out"};
  if (!layers_given) {
    if (!each.empty()) return std::nullopt;
    return Flaw{
        config.interleave > 1 ? "interleave" : "pp",
        fmt::format("{} is {}, which is too many for the {} layers; use at most {}",
                    config.interleave > 1 ? "pp × interleave" : "pp", parts, layers, layers + 2)};
  }
  if (std::ssize(each) != parts) {
    return Flaw{"layers_per_stage",
                fmt::format("the list has {}; give one for each of the {} stages",
                            counted(std::ssize(each), "number"), config.pp)};
  }
  if (const int sum = std::reduce(each.begin(), each.end()); sum != layers) {
    return Flaw{
        "layers_per_stage",
        fmt::format("they add up to {}, and the model has {} layers; change one", sum, layers)};
  }
  return std::nullopt;
}

std::optional<Flaw> flaw_in_dualpipe(const ParallelConfig& config) {
  if (config.pp % 2 != 0) return Flaw{"pp", "DualPipe needs an even number of stages; change it"};
  if (config.interleave > 1)
    return Flaw{"interleave", "DualPipe has two chunks on each stage already; leave this key out"};
  if (config.uses_fsdp())
    return Flaw{"sharding", R"(DualPipe keeps its weights whole; use "optimizer" or "none")"};
  if (config.microbatches() % 2 == 0 && config.microbatches() >= 2 * config.pp) return std::nullopt;
  return Flaw{"global_batch",
              fmt::format("DualPipe needs an even number of microbatches, and at least {}; a "
                          "replica has {}, so change this",
                          2 * config.pp, config.microbatches())};
}

std::optional<Flaw> flaw_in_batch(const ParallelConfig& config) {
  const std::int64_t round = std::int64_t{config.dp} * config.microbatch;
  if (config.global_batch % round != 0) {
    return Flaw{"global_batch",
                fmt::format("dp × microbatch is {}, which does not divide the global batch of {}; "
                            "change one",
                            round, config.global_batch)};
  }
  if (config.schedule == PipelineSchedule::dualpipe) return flaw_in_dualpipe(config);
  if (config.interleave == 1 || config.microbatches() % config.pp == 0) return std::nullopt;
  return Flaw{"interleave",
              fmt::format("interleaving needs pp {} to divide the number of microbatches, {}; "
                          "change global_batch",
                          config.pp, config.microbatches())};
}

}  // namespace

std::optional<Flaw> flaw_in_split(const ParallelConfig& config, int gpus, bool layers_given) {
  if (auto flaw = flaw_in_gpus(config, gpus)) return flaw;
  if (auto flaw = flaw_in_layer(config)) return flaw;
  if (auto flaw = flaw_in_tokens(config)) return flaw;
  if (auto flaw = flaw_in_stages(config, layers_given)) return flaw;
  return flaw_in_batch(config);
}

}  // namespace fabricast::llm
