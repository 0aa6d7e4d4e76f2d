#pragma once

#include <deque>
#include <optional>
#include <span>
#include <string>

#include "sim/workloads/llm/inference/inference_keys.hpp"

namespace fabricast::llm {

/// What one GPU holds.
struct MemoryUse {
  Bytes weights;
  Bytes cache;
  std::optional<Bytes> available;
};

/// The model, and the pools of GPUs that serve it, from their keys.
class Deployment {
 public:
  void describe(spec::Fields& fields);
  /// Places the pools and builds their servers. The loads decide some defaults.
  void prepare(const WorkloadContext& context, const spec::Value& place,
               std::span<const Load> loads);

  Service& service() { return *service_; }
  [[nodiscard]] std::int64_t requests_finished() const { return service_->requests_finished(); }
  [[nodiscard]] bool has_two_pools() const { return pools_.size() == 2; }
  [[nodiscard]] int gpus() const;
  [[nodiscard]] const Transformer& model() const { return pools_[0].config().model; }
  /// Says why a pool has no room for the weights and the longest request. It is empty if all have.
  [[nodiscard]] std::string misfit() const;
  /// That of a pool that has no such room, or else of the one that decodes, with these pages.
  [[nodiscard]] MemoryUse memory_use(Bytes pages) const;
  /// Says what has kept the batch from growing, if anything has.
  [[nodiscard]] std::string batch_limit(const Load& load, Bytes most_pages) const;
  [[nodiscard]] std::string who() const;
  [[nodiscard]] std::string settings_text() const;

 private:
  std::vector<std::vector<RankBinding>> place_pools(const WorkloadContext& context,
                                                    const spec::Value& place,
                                                    std::span<const PoolKeys> keys) const;
  void refuse_unused(const WorkloadContext& context, const spec::Value& place) const;
  [[nodiscard]] Bytes longest_request(const Pool& pool) const;
  [[nodiscard]] const Pool* overfull_pool() const;

  ModelKeys model_;
  PoolKeys shared_;
  std::optional<OwnPoolKeys> prefill_;
  std::optional<OwnPoolKeys> decode_;
  std::optional<Precision> cache_precision_;
  std::optional<SpeculationKeys> speculation_;
  double prefix_hit_rate_ = 0;
  Placement placement_;

  std::int64_t longest_prompt_ = 0;
  std::int64_t longest_total_ = 0;
  std::deque<Pool> pools_;
  std::optional<Service> service_;
};

}  // namespace fabricast::llm
