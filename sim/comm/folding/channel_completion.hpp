#pragma once

#include <vector>

#include "base/containers/pool.hpp"
#include "sim/comm/algorithms/channel_times.hpp"
#include "sim/comm/folding/closed_form.hpp"

namespace fabricast {

/// The completion times of rings or trees. Every edge sends the same number of chunks, so this
/// takes a few sums for each edge, however many the chunks are.
class ChannelCompletion final : public CompletionTimes {
 public:
  ChannelCompletion(const ChannelTimes& form, int ranks);

  std::vector<Finish> start(int rank, Time time) override;

 private:
  /// The end of a chain of steps.
  struct Moment {
    Time time;
    int origin = 0;

    auto operator<=>(const Moment&) const = default;
    Moment operator+(Duration later) const { return {time + later, origin}; }
  };
  struct RankState {
    Time start;
    Moment finish;
    std::size_t undecided_thread_blocks = 0;
  };
  /// The times at which a thread block of a tree has these chunks from all its inputs so far.
  struct Arrivals {
    Moment first_chunk;
    Moment last_chunk;
  };
  /// A thread block of a tree. Only the few that have had an input and still wait keep arrivals.
  struct Junction {
    static constexpr std::uint32_t no_arrivals = -1;

    int awaited = 0;  ///< This counts its own start and its inputs.
    std::uint32_t arrivals = no_arrivals;
  };

  void follow_ring(ThreadBlockId first);
  void follow_chains(ThreadBlockId first, Duration wait, std::vector<Moment>& finishes) const;
  void start_junctions(int rank);
  void pass(ThreadBlockId tb, std::vector<ThreadBlockId>& ready);
  [[nodiscard]] Moment start_of(ThreadBlockId tb) const;
  void decide(ThreadBlockId tb, Moment finish);

  const ChannelTimes& form_;
  const ChannelGraph& graph_;
  std::vector<RankState> ranks_;
  std::vector<Junction> junctions_;
  Pool<Arrivals> arrivals_;
  int started_ = 0;
  int first_rank_ = 0;
  std::vector<Finish> decided_;
};

}  // namespace fabricast
