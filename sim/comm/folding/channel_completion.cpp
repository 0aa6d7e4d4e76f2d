#include "sim/comm/folding/channel_completion.hpp"

#include <algorithm>
#include <utility>

namespace fabricast {

ChannelCompletion::ChannelCompletion(const ChannelTimes& form, int ranks)
    : form_(form), graph_(*form.graph), ranks_(ranks) {
  for (int rank = 0; rank < ranks; ++rank)
    ranks_[rank].undecided_thread_blocks = graph_.thread_blocks_of(rank).size();
  if (graph_.ring_size() > 0) return;
  junctions_.resize(graph_.thread_blocks());
  for (ThreadBlockId tb = 0; tb < graph_.thread_blocks(); ++tb)
    junctions_[tb].awaited = graph_.inputs(tb) + 1;
}

std::vector<ChannelCompletion::Finish> ChannelCompletion::start(int rank, Time time) {
  ranks_[rank].start = time;
  if (started_++ == 0) first_rank_ = rank;
  if (graph_.ring_size() == 0) {
    if (started_ == 1) start_junctions(no_rank);
    start_junctions(rank);
  } else if (started_ == std::ssize(ranks_)) {
    for (ThreadBlockId first = 0; first < graph_.thread_blocks(); first += graph_.ring_size())
      follow_ring(first);
  }
  std::ranges::sort(decided_, {}, [](const Finish& one) { return std::pair(one.time, one.rank); });
  return std::exchange(decided_, {});
}

/// A thread block's last chunk ends a chain of steps that began at the start of some thread block
/// before it. In each step the chain either crosses an edge, or waits for the slowest edge that it
/// passes to be free. Edges that are nearly as slow as another are not tried as that one.
void ChannelCompletion::follow_ring(ThreadBlockId first) {
  if (form_.chunks_per_edge == 0) return decide(first, start_of(first));
  constexpr double nearly = 0.95;
  std::vector<Moment> finishes(graph_.ring_size());
  for (Duration below = Duration::nearest(1e19);;) {
    Duration wait(-1);
    for (ThreadBlockId tb = first; tb < first + graph_.ring_size(); ++tb) {
      const Duration chunk = form_.kinds[graph_.hops(tb).front().kind].chunk;
      if (chunk < below) wait = std::max(wait, chunk);
    }
    if (wait < Duration(0)) break;
    follow_chains(first, wait, finishes);
    below = wait * nearly;
  }
  for (int place = 0; place < graph_.ring_size(); ++place) decide(first + place, finishes[place]);
}

/// Tries the chains that pass an edge on which a chunk takes at least `wait`. The latest is the
/// maximum of a start plus what the edges since add to that wait, over a sliding window.
void ChannelCompletion::follow_chains(ThreadBlockId first, Duration wait,
                                      std::vector<Moment>& finishes) const {
  const std::int64_t steps = form_.chunks_per_edge;
  const Duration waiting = wait * static_cast<double>(steps);
  std::vector<Moment> leads;         // Each place's start, less what the edges up to it add.
  std::vector<std::int64_t> window;  // These are places, from `oldest` on with falling leads.
  std::size_t oldest = 0;
  std::int64_t admitted = 0;
  Duration added;
  ThreadBlockId tb = first;
  for (std::int64_t place = 0; place < steps + graph_.ring_size(); ++place) {
    const ChannelGraph::Hop& hop = graph_.hops(tb).front();
    const ChannelTimes::EdgeTimes& edge = form_.kinds[hop.kind];
    leads.push_back(start_of(tb) + (Duration(0) - added));
    for (; edge.chunk >= wait && admitted <= place; ++admitted) {
      while (window.size() > oldest && leads[window.back()] <= leads[admitted]) window.pop_back();
      window.push_back(admitted);
    }
    while (oldest < window.size() && window[oldest] < place - steps) ++oldest;
    if (place >= steps && oldest < window.size())
      finishes[tb - first] =
          std::max(finishes[tb - first], leads[window[oldest]] + added + waiting);
    added += edge.latency + edge.chunk - wait;
    tb = hop.to;
  }
}

void ChannelCompletion::start_junctions(int rank) {
  std::vector<ThreadBlockId> ready;
  for (const ThreadBlockId tb : graph_.thread_blocks_of(rank)) {
    if (--junctions_[tb].awaited == 0) ready.push_back(tb);
  }
  while (!ready.empty()) {
    const ThreadBlockId tb = ready.back();
    ready.pop_back();
    pass(tb, ready);
  }
}

/// A thread block of a tree sends each chunk when it has it, and when the chunk before has left on
/// all its edges.
void ChannelCompletion::pass(ThreadBlockId tb, std::vector<ThreadBlockId>& ready) {
  const std::uint32_t own = junctions_[tb].arrivals;
  const Arrivals inputs = own == Junction::no_arrivals ? Arrivals() : arrivals_.take(own);
  const Moment first = std::max(start_of(tb), inputs.first_chunk);
  Moment last = std::max(first, inputs.last_chunk);
  for (const ChannelGraph::Hop& hop : graph_.hops(tb))
    last = std::max(last, first + (form_.kinds[hop.kind].sending - form_.kinds[hop.kind].chunk));
  Moment finish = last;
  for (const ChannelGraph::Hop& hop : graph_.hops(tb)) {
    const ChannelTimes::EdgeTimes& edge = form_.kinds[hop.kind];
    Junction& junction = junctions_[hop.to];
    if (junction.arrivals == Junction::no_arrivals) junction.arrivals = arrivals_.put({});
    Arrivals& next = arrivals_[junction.arrivals];
    next.first_chunk = std::max(next.first_chunk, first + edge.chunk + edge.latency);
    next.last_chunk = std::max(next.last_chunk, last + edge.chunk + edge.latency);
    finish = std::max(finish, last + edge.chunk);
    if (--junction.awaited == 0) ready.push_back(hop.to);
  }
  decide(tb, finish);
}

ChannelCompletion::Moment ChannelCompletion::start_of(ThreadBlockId tb) const {
  const int rank = graph_.rank(tb) == no_rank ? first_rank_ : graph_.rank(tb);
  return {ranks_[rank].start, rank};
}

void ChannelCompletion::decide(ThreadBlockId tb, Moment finish) {
  const int number = graph_.rank(tb);
  if (number == no_rank) return;
  RankState& rank = ranks_[number];
  rank.finish = std::max(rank.finish, finish);
  if (--rank.undecided_thread_blocks == 0)
    decided_.push_back({rank.finish.time, rank.finish.origin, number});
}

}  // namespace fabricast
