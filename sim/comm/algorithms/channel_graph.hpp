#pragma once

#include <span>
#include <utility>
#include <vector>

#include "sim/comm/algorithms/channel_set.hpp"
#include "sim/network/resources.hpp"

namespace fabricast {

/// The thread blocks of some rings or trees and the edges between them, as they lie on the machine.
/// It is the same for a buffer of any size.
class ChannelGraph {
 public:
  struct Hop {
    ThreadBlockId to = 0;
    std::uint32_t kind = 0;  ///< Edges of one kind have the same latency and rates.
  };

  /// `kinds` has one entry for each edge of `ends`.
  ChannelGraph(const Schedule& schedule, const ChannelSet::EdgeEnds& ends,
               std::span<const std::uint32_t> kinds, int ring_size, std::vector<Use> uses);
  /// The same thread blocks and edges on other resources.
  ChannelGraph(ChannelGraph other, std::vector<Use> uses) : ChannelGraph(std::move(other)) {
    uses_ = std::move(uses);
  }

  /// What one byte on every edge takes of each resource.
  [[nodiscard]] std::span<const Use> uses() const { return uses_; }
  /// This is zero for trees. A ring's thread blocks are consecutive, in the order in which its
  /// chunks travel.
  [[nodiscard]] int ring_size() const { return ring_size_; }
  [[nodiscard]] std::int64_t edges() const { return std::ssize(hops_); }

  [[nodiscard]] ThreadBlockId thread_blocks() const {
    return static_cast<ThreadBlockId>(thread_blocks_.size());
  }
  [[nodiscard]] int rank(ThreadBlockId tb) const { return thread_blocks_[tb].rank; }
  [[nodiscard]] int inputs(ThreadBlockId tb) const { return thread_blocks_[tb].inputs; }
  [[nodiscard]] std::span<const Hop> hops(ThreadBlockId tb) const {
    return std::span(hops_).subspan(thread_blocks_[tb].first_hop, thread_blocks_[tb].hops);
  }
  /// The relays are listed under `no_rank`.
  [[nodiscard]] std::span<const ThreadBlockId> thread_blocks_of(int rank) const {
    const auto first = rank_starts_.begin() + (rank - no_rank);
    return std::span(thread_blocks_by_rank_).subspan(first[0], first[1] - first[0]);
  }

 private:
  struct ThreadBlock {
    int rank = no_rank;
    int inputs = 0;
    std::uint32_t first_hop = 0;
    std::uint32_t hops = 0;
  };

  std::vector<Use> uses_;
  int ring_size_;
  std::vector<ThreadBlock> thread_blocks_;
  std::vector<Hop> hops_;
  std::vector<ThreadBlockId> thread_blocks_by_rank_;
  std::vector<std::uint32_t> rank_starts_;  // Where the relays and each rank start in that list.
};

}  // namespace fabricast
