#pragma once

#include "sim/workloads/benchmarks/flows/flow_order.hpp"

namespace fabricast {

/// Open-loop traffic, as studies of datacenter transports use it. Each rank starts flows at the
/// times of a Poisson process, each to a random rank of another node.
struct PoissonFlows {
  spec::Value load;
  Duration duration = microseconds(10'000);
  spec::Value distribution;

  void describe(spec::Fields& fields);
  /// The flows come in the order of their starts.
  [[nodiscard]] std::vector<FlowOrder> generate(const FlowEnds& ends,
                                                const WorkloadContext& context,
                                                const spec::Value& workload) const;
};

}  // namespace fabricast
