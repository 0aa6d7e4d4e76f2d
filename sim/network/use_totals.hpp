#pragma once

#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "sim/network/resources.hpp"

namespace fabricast {

/// Adds up the uses of many messages, into one use for each resource.
class UseTotals {
 public:
  /// Adds the use so many times, and returns the index of its resource's total.
  std::uint32_t add(const Use& use, double times = 1) {
    const auto [known, is_new] = places_.try_emplace(use.resource, totals_.size());
    if (is_new) totals_.push_back({use.resource, Use::every_subflow, 0, 0});
    totals_[known->second].weight += use.weight * times;
    totals_[known->second].fraction += use.fraction * times;
    return known->second;
  }
  void add(std::span<const Use> uses, double times) {
    for (const Use& use : uses) add(use, times);
  }

  [[nodiscard]] std::span<const Use> uses() const { return totals_; }
  /// Returns the totals, and starts afresh.
  std::vector<Use> take() {
    places_.clear();
    totals_.shrink_to_fit();
    return std::exchange(totals_, {});
  }

 private:
  std::vector<Use> totals_;
  std::unordered_map<ResourceId, std::uint32_t> places_;
};

}  // namespace fabricast
