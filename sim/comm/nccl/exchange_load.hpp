#pragma once

#include <span>

#include "sim/comm/folding/exchange_form.hpp"
#include "sim/comm/nccl/p2p.hpp"

namespace fabricast {

/// Adds up what it takes for each of these GPUs to send one block to every other, without finding
/// the paths of all pairs. `rivals` is the traffic around which adaptive routing leads the blocks.
ExchangeLoad exchange_load(Hardware& hardware, P2p& p2p, std::span<const DeviceId> gpus,
                           Bytes block, Protocol protocol, Rivals rivals);

/// The same for single sends from each GPU in the first half of the list to that in the second.
ExchangeLoad pairs_load(Hardware& hardware, P2p& p2p, std::span<const DeviceId> gpus, Bytes size,
                        Rivals rivals);

}  // namespace fabricast
