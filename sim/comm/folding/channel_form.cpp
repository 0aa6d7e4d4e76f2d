#include "sim/comm/folding/channel_form.hpp"

#include <algorithm>
#include <utility>

#include "sim/comm/folding/channel_completion.hpp"

namespace fabricast {
namespace {

class ChannelForm final : public ClosedForm {
 public:
  ChannelForm(ChannelTimes times, int ranks, std::function<Loads(Rivals)> find_loads)
      : times_(std::move(times)), graph_(*times_.graph), find_loads_(std::move(find_loads)) {
    totals_ = {.ranks = ranks,
               .uses = graph_.uses(),
               .edges = static_cast<double>(graph_.edges()),
               .bytes_per_edge = times_.bytes_per_edge,
               .chunks_per_edge = times_.chunks_per_edge,
               .peak_rate = times_.peak_rate,
               .payload_share = times_.payload_share,
               .streams = times_.streams,
               .causes = times_.causes,
               .is_exact = times_.is_exact};
  }

  [[nodiscard]] std::unique_ptr<CompletionTimes> completion_times() const override {
    return std::make_unique<ChannelCompletion>(times_, totals_.ranks);
  }

  /// Sharing a link with other levels makes the chunks rarer, but is not paid again at each level.
  [[nodiscard]] MessageTimes times_of(const StepMessage& message) const override {
    const auto hops = graph_.hops(message.from);
    const ChannelTimes::EdgeTimes& edge =
        times_.kinds[std::ranges::find(hops, message.to, &ChannelGraph::Hop::to)->kind];
    const double part = message.size.as_double() / std::max(1.0, times_.bytes_per_edge);
    return {edge.sending * part, edge.chunk * (part * times_.chunks_per_edge) + edge.latency};
  }

  [[nodiscard]] Duration lost_between_chunks(std::size_t part, const Load& load,
                                             std::span<const Bandwidth> rates) const override {
    const double chunk_bytes = times_.bytes_per_edge / static_cast<double>(times_.chunks_per_edge);
    std::size_t next = 0;
    const RingTimes slowed = ring_times(part, [&](int place, Duration alone) {
      Bandwidth rate = unlimited_bandwidth;
      for (; next < load.places_ends[place]; ++next)
        rate = std::min(rate, rates[load.places[next]]);
      return std::max(alone, seconds(chunk_bytes / rate.count()));
    });
    return std::max(Duration(0), slowed.going_round - std::max(slowed.staying, idle_sending(part)));
  }

 private:
  /// A ring's longest chain either stays at the slowest edge, or goes round and meets each edge and
  /// latency in turn. These are the two times until its last chunk has left.
  struct RingTimes {
    Duration staying;
    Duration going_round;
  };

  [[nodiscard]] std::vector<Pace> find_paces() const override {
    // Pauses that add less than this to the time of the slowest edge are not worth following.
    constexpr double noticeable = 1.005;
    const std::vector<ThreadBlockId> starts = channel_starts(graph_);
    std::vector<Pace> paces(starts.size() - 1);
    for (std::size_t part = 0; part < paces.size(); ++part) {
      Duration busiest;
      Duration with_pauses;
      for (ThreadBlockId tb = starts[part]; tb < starts[part + 1]; ++tb) {
        for (const ChannelGraph::Hop& hop : graph_.hops(tb)) {
          const ChannelTimes::EdgeTimes& edge = times_.kinds[hop.kind];
          busiest = std::max({busiest, edge.sending, edge.among_all});
          with_pauses = std::max(with_pauses, edge.sending + edge.latency * times_.chunks_per_edge);
        }
      }
      paces[part].sending = busiest;
      if (graph_.ring_size() == 0 || graph_.edges() == 0) continue;
      const RingTimes ring = ring_times(part, [](int, Duration alone) { return alone; });
      paces[part] = {.sending = std::max(ring.staying, ring.going_round),
                     .has_pauses = with_pauses > busiest * noticeable};
    }
    return paces;
  }

  [[nodiscard]] Loads find_loads(Rivals rivals) const override { return find_loads_(rivals); }

  template <class ChunkTime>
  [[nodiscard]] RingTimes ring_times(std::size_t ring, ChunkTime chunk_time) const {
    const int size = graph_.ring_size();
    const auto steps = static_cast<double>(times_.chunks_per_edge);
    Duration slowest;
    double round = 0;
    for (int place = 0; place < size; ++place) {
      const auto tb = static_cast<ThreadBlockId>(ring * size + place);
      const ChannelTimes::EdgeTimes& edge = times_.kinds[graph_.hops(tb).front().kind];
      const Duration chunk = chunk_time(place, edge.chunk);
      slowest = std::max(slowest, chunk);
      round += in_seconds(chunk) * steps + in_seconds(edge.latency) * (steps - 1);
    }
    return {slowest * steps, seconds(round / size)};
  }

  ChannelTimes times_;
  const ChannelGraph& graph_;
  std::function<Loads(Rivals)> find_loads_;
};

}  // namespace

/// A channel's thread blocks are consecutive, so it ends where no edge leads across.
std::vector<ThreadBlockId> channel_starts(const ChannelGraph& graph) {
  std::vector<ThreadBlockId> reach(graph.thread_blocks());
  for (ThreadBlockId tb = 0; tb < graph.thread_blocks(); ++tb) {
    for (const ChannelGraph::Hop& hop : graph.hops(tb)) {
      ThreadBlockId& farthest = reach[std::min(tb, hop.to)];
      farthest = std::max({farthest, tb, hop.to});
    }
  }
  std::vector<ThreadBlockId> starts{0};
  ThreadBlockId farthest = 0;
  for (ThreadBlockId tb = 0; tb < graph.thread_blocks(); ++tb) {
    if (farthest > 0 && tb > farthest && reach[tb] > tb) starts.push_back(tb);
    farthest = std::max(farthest, reach[tb]);
  }
  starts.push_back(graph.thread_blocks());
  return starts;
}

std::shared_ptr<ClosedForm> make_channel_form(ChannelTimes times, int ranks,
                                              std::function<ClosedForm::Loads(Rivals)> find_loads) {
  return std::make_shared<ChannelForm>(std::move(times), ranks, std::move(find_loads));
}

}  // namespace fabricast
