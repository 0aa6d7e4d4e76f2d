#pragma once

#include "sim/workloads/benchmarks/flows/flow_order.hpp"

namespace fabricast {

/// Whether a file starts as the flow files of HPCC's ns-3 simulator do, and not as a CSV table.
bool is_hpcc_flow_file(const InputFiles::File& file);

/// Reads the number of flows, and then for each a line with its source, destination, priority,
/// destination port, bytes and start in seconds. The host with the id `first_host` is rank 0.
std::vector<FlowOrder> read_hpcc_flows(const InputFiles::File& file, const FlowEnds& ends,
                                       int first_host, const WorkloadContext& context);

}  // namespace fabricast
