#pragma once

#include <optional>
#include <vector>

#include "sim/runtime/seat.hpp"
#include "sim/workloads/workload.hpp"

namespace fabricast {

inline constexpr int most_ranks = 1 << 21;
inline constexpr auto memory_names =
    std::to_array<spec::Named<MemoryKind>>({{"host", MemoryKind::host}, {"gpu", MemoryKind::gpu}});

/// Ranks fill nodes in order: one a GPU, or one a node where there is no GPU.
struct Placement {
  std::optional<int> ranks;
  std::optional<int> ranks_per_node;

  void describe(spec::Fields& fields);
  /// With `need_gpus`, nodes that have none get no ranks.
  [[nodiscard]] std::vector<Seat> seats(const Stage& stage, const spec::Value& workload,
                                        bool need_gpus) const;
};

/// Ideal endpoints count as GPUs.
bool has_gpus(const Machine& machine);
/// Fails at `place`, naming the pair, unless the first rank has a way to each other node.
void require_connected(const Stage& stage, std::span<const Seat> seats, const spec::Value& place);
/// Whether there is a route between the buffers of any two ranks of one node.
bool fully_wired(const Stage& stage, std::span<const Seat> seats, MemoryKind memory);
/// "32 GPUs", or "4 ranks".
std::string describe_ranks(const Machine& machine, std::span<const Seat> seats, MemoryKind memory);

}  // namespace fabricast
