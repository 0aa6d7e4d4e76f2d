#include "sim/comm/algorithms/channel_graph.hpp"

#include <numeric>
#include <utility>

namespace fabricast {

ChannelGraph::ChannelGraph(const Schedule& schedule, const ChannelSet::EdgeEnds& ends,
                           std::span<const std::uint32_t> kinds, int ring_size,
                           std::vector<Use> uses)
    : uses_(std::move(uses)), ring_size_(ring_size), thread_blocks_(schedule.thread_blocks()) {
  for (ThreadBlockId tb = 0; tb < thread_blocks(); ++tb) {
    thread_blocks_[tb].rank = schedule.rank(tb);
    const std::size_t place = rank(tb) - no_rank;
    if (place + 1 >= rank_starts_.size()) rank_starts_.resize(place + 2);
    ++rank_starts_[place];
  }
  // Each rank's count becomes its end, and then falls to its start as the list fills.
  std::partial_sum(rank_starts_.begin(), rank_starts_.end(), rank_starts_.begin());
  thread_blocks_by_rank_.resize(thread_blocks());
  for (ThreadBlockId tb = thread_blocks() - 1; tb >= 0; --tb)
    thread_blocks_by_rank_[--rank_starts_[rank(tb) - no_rank]] = tb;
  hops_.reserve(ends.size());
  for (const auto& [from, to] : ends) {
    if (thread_blocks_[from].hops++ == 0)
      thread_blocks_[from].first_hop = static_cast<std::uint32_t>(hops_.size());
    ++thread_blocks_[to].inputs;
    hops_.push_back({to, kinds[hops_.size()]});
  }
}

}  // namespace fabricast
