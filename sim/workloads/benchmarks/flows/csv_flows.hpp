#pragma once

#include "sim/workloads/benchmarks/flows/flow_order.hpp"

namespace fabricast {

/// Reads a table whose columns are the keys of a flow.
std::vector<FlowOrder> read_csv_flows(const InputFiles::File& file, const FlowEnds& ends);

}  // namespace fabricast
