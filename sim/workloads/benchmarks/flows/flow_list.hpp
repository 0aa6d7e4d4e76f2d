#pragma once

#include "sim/workloads/benchmarks/flows/poisson_flows.hpp"

namespace fabricast {

enum class Pattern { uniform, permutation, shift, incast, poisson };

/// The keys that give flows: a list, a file or a pattern.
struct FlowList {
  spec::Value flows;
  std::optional<std::string> file;
  int first_host = 0;
  std::optional<Pattern> pattern;
  Bytes size = mebibytes(1);
  int count = 1;
  int shift = 1;
  int target = 0;
  PoissonFlows poisson;

  void describe(spec::Fields& fields);
  [[nodiscard]] std::vector<FlowOrder> read(const WorkloadContext& context,
                                            std::span<const RankBinding> bindings,
                                            const spec::Value& workload) const;
};

}  // namespace fabricast
