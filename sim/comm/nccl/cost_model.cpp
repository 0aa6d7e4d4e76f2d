#include "sim/comm/nccl/cost_model.hpp"

#include <algorithm>
#include <cmath>

#include "sim/network/causes.hpp"

namespace fabricast {
namespace {

/// A limit must be this far below the links' to be named as the bottleneck.
constexpr double clearly_below = 0.9;

/// The last chunk is still to be copied from the channels' buffers to the user's. An all-gather
/// also copies its own block, which the wait for a network would hide.
Duration last_copy(const ChannelWork& work, const KernelLimits& limits, Bytes chunk) {
  const bool copies_own =
      work.call.operation == Operation::allgather && !work.profile->crosses_network;
  const Bytes copied =
      std::min(chunk, work.protocol->chunk * work.width) + (copies_own ? chunk : Bytes(0));
  // Where switches reduce, that copy is the last edge of the tree.
  if (work.profile->kinds.empty() || !work.channels->may_drop_some()) return {};
  return copied / (limits.block_bandwidth * work.width);
}

/// A lone chunk shares its links only with the edges of its level, and a long run of chunks shares
/// them with all edges. In between, the levels on the fullest link overlap for a part of the time.
/// The two constants say how much, and are chosen to agree with the stepwise simulation.
ChannelTimes::EdgeTimes times_of(const EdgeKind& kind, const Traffic& own,
                                 const ChannelSet::Chunks& chunks) {
  constexpr double overlap_in_fill = 0.3;
  constexpr double time_apart = 0.5;
  const auto time_at = [&](Bandwidth links) {
    const Bandwidth rate =
        std::min({own.max_rate, kind.connection.path.max_rate, links * own.payload_share});
    return chunks.bytes / rate.count();
  };
  const Duration latency = kind.connection.path.latency() + own.overhead;
  const auto others = static_cast<double>(chunks.count - 1);
  const double fullness = std::min(1.0, overlap_in_fill * others / std::max(1, kind.levels_apart));
  const double first =
      std::lerp(time_at(kind.in_level), time_at(kind.among_all), overlap_in_fill * fullness);
  const double apart = time_apart * kind.levels_apart * (in_seconds(latency) + first);
  return {latency, seconds(first),
          seconds(first + std::max(others * first, others * time_at(kind.among_all) - apart)),
          seconds((others + 1) * time_at(kind.among_all))};
}

/// Whether other edges of the same trees can hold an edge below the rate that it has alone.
bool takes_turns(const EdgeKind& kind, const Traffic& own, const Resources& resources) {
  constexpr double nearly = 0.995;
  Bandwidth alone = std::min(own.max_rate, kind.connection.path.max_rate) / own.payload_share;
  for (const Leg& leg : kind.connection.path.legs) {
    if (const double weight = leg.steady_use().weight; weight > 0)
      alone = std::min(alone, resources[leg.resource].capacity / weight);
  }
  return kind.among_all < alone * nearly;
}

/// Adds the time that an edge spends in sending. What a slow kernel adds to the time
/// on the link counts as software.
void add_sending(std::vector<Segment>& causes, const Machine& machine, const EdgeKind& kind,
                 Duration time, Duration on_link) {
  if (on_link >= time * clearly_below) on_link = time;
  add_segment(causes, category_at(Cause::serialisation, resource_class_of(machine, kind.fullest)),
              on_link);
  add_segment(causes, categories::software, time - on_link);
}

}  // namespace

bool has_exact_times(const ChannelWork& work, const Resources& resources) {
  return work.channels->ring_size() > 0 ||
         std::ranges::none_of(work.profile->kinds, [&](const EdgeKind& kind) {
           return takes_turns(kind, work.limits_on(kind.connection), resources);
         });
}

ChannelCost cost_of(const ChannelWork& work, const KernelLimits& limits, const Machine& machine) {
  const std::vector<EdgeKind>& kinds = work.profile->kinds;
  const ChannelSet::Chunks chunks = work.channels->chunks(work.call, work.used, work.message);
  ChannelCost cost{
      .before = limits.kernel_latency + limits.block_latency * work.protocol->setup_waits,
      .after = last_copy(work, limits, Bytes::nearest(chunks.bytes)),
      .steps = {.graph = work.profile->graph,
                .bytes_per_edge = chunks.bytes * static_cast<double>(chunks.count),
                .chunks_per_edge = chunks.count,
                .payload_share = work.payload_share}};
  ChannelTimes& form = cost.steps;
  cost.total = cost.before + cost.after;
  if (kinds.empty()) return cost;

  Duration chain;  // The first chunk takes this long along the longest chain.
  std::size_t slowest = 0;
  Bandwidth fastest;
  for (const EdgeKind& kind : kinds) {
    const Traffic own = work.limits_on(kind.connection);
    const auto& times = form.kinds.emplace_back(times_of(kind, own, chunks));
    chain += (times.latency + times.chunk) * kind.on_chain;
    if (times.sending > form.kinds[slowest].sending) slowest = form.kinds.size() - 1;
    form.streams = own.streams;
    form.peak_rate = std::min(form.peak_rate, kind.among_all * work.payload_share);
    fastest = std::max(fastest, std::min(own.max_rate, kind.connection.path.max_rate));
  }
  form.peak_rate = std::min(form.peak_rate, fastest);
  // A tree's other chunks queue behind the first at its slowest edge. A ring's longest chain either
  // goes round, or stays at the slowest edge if that takes longer.
  const auto [latency, chunk, sending, among_all] = form.kinds[slowest];
  const bool is_ring = form.graph->ring_size() > 0;
  const bool stays = is_ring && sending + latency > chain;
  const Duration queueing = is_ring && !stays ? Duration(0) : sending - chunk;
  cost.total += (stays ? latency + chunk : chain) + queueing;

  const auto on_link = [&](Bandwidth rate, double count) {
    return seconds(chunks.bytes * count / (rate * work.payload_share).count());
  };
  for (std::size_t i = 0; i < kinds.size(); ++i) {
    const double count = !stays ? kinds[i].on_chain : static_cast<double>(i == slowest);
    if (count == 0) continue;
    const Path& path = kinds[i].connection.path;
    std::vector<Segment> flight;
    add_flight(flight, machine, path, path.latency(), form.kinds[i].latency);
    for (const auto& [category, amount] : flight)
      add_segment(form.causes, category, amount * count);
    add_sending(form.causes, machine, kinds[i], form.kinds[i].chunk * count,
                on_link(kinds[i].in_level, count));
  }
  const Duration links = on_link(kinds[slowest].among_all, static_cast<double>(chunks.count));
  // However the levels overlap, the fullest link has to carry all its bytes.
  cost.total = std::max(cost.total, cost.before + links + latency + cost.after);
  add_sending(form.causes, machine, kinds[slowest], queueing,
              sending > links ? queueing * (links / sending) : queueing);
  if (links < sending * clearly_below && sending > cost.total / 2) {
    const bool by_blocks =
        work.limits_on(kinds[slowest].connection).max_rate == work.block_rate * work.width;
    cost.limit = by_blocks ? KernelLimit::thread_blocks : KernelLimit::proxy_thread;
  }
  return cost;
}

}  // namespace fabricast
