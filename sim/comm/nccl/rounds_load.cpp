#include "sim/comm/nccl/rounds_load.hpp"

#include <algorithm>

#include "sim/comm/nccl/connector.hpp"
#include "sim/network/use_totals.hpp"

namespace fabricast {
namespace {

/// Adds up one round after another.
class RoundCounter {
 public:
  RoundCounter(const Resources& resources, RoundsLoad& load) : resources_(resources), load_(load) {}

  void add(int to, const NcclConnection& connection, const ProtocolModel& protocol) {
    const Path& path = connection.path;
    double alone = 1 / path.max_rate.count();
    for (const Leg& leg : path.legs) {
      const Use use = leg.steady_use();
      if (use.weight <= 0) continue;
      const std::uint32_t place = totals_.add(use, round_.blocks);
      if (place == in_round_.size()) in_round_.push_back(0);
      const double per_byte = use.weight / resources_[use.resource].capacity.count();
      in_round_[places_.emplace_back(place)] += per_byte;
      alone = std::max(alone, per_byte);
    }
    places_ends_.push_back(places_.size());
    const Duration latency = path.latency() + connection.overhead(protocol);
    round_.messages.push_back({to, static_cast<float>(alone), latency});
    if (latency <= longest_) return;
    longest_ = latency;
    round_.flight.clear();
    add_flight(round_.flight, resources_.machine(), path, path.latency(), latency);
  }

  void begin_round(double blocks) {
    round_ = {blocks};
    longest_ = {};
    places_.clear();
    places_ends_.clear();
    std::ranges::fill(in_round_, 0);
  }

  void end_round() {
    constexpr double noticeable = 1.005;
    std::size_t next = 0;
    for (std::size_t rank = 0; rank < places_ends_.size(); ++rank) {
      float& own = round_.messages[rank].seconds_per_byte;
      double shared = own;
      for (; next < places_ends_[rank]; ++next) shared = std::max(shared, in_round_[places_[next]]);
      load_.shares_links = load_.shares_links || shared > own * noticeable;
      own = static_cast<float>(shared);
    }
    if (!in_round_.empty())
      round_.fullest =
          totals_.uses()[std::ranges::max_element(in_round_) - in_round_.begin()].resource;
    all_blocks_ += round_.blocks;
    load_.rounds.push_back(std::move(round_));
  }

  void finish() {
    std::vector<Use> uses = totals_.take();
    for (Use& use : uses) {
      use.weight /= all_blocks_;
      use.fraction /= all_blocks_;
    }
    load_.loads =
        std::make_shared<std::vector<ClosedForm::Load>>(1, ClosedForm::Load{std::move(uses)});
  }

 private:
  const Resources& resources_;
  RoundsLoad& load_;
  UseTotals totals_;
  double all_blocks_ = 0;
  RoundsLoad::Round round_;
  Duration longest_;
  std::vector<double> in_round_;  // The seconds that a byte of each message takes, by total.
  std::vector<std::uint32_t> places_;
  std::vector<std::size_t> places_ends_;
};

}  // namespace

std::shared_ptr<const RoundsLoad> rounds_load(Hardware& hardware, Transport& transport,
                                              const Schedule& schedule, int channels,
                                              const ProtocolModel& simple, Rivals rivals) {
  auto load = std::make_shared<RoundsLoad>();
  RoundCounter counter(hardware.network().resources(), *load);
  const int ranks = schedule.thread_blocks();
  for (int round = 0; round < schedule.steps(0); ++round) {
    // Every rank sends as far round the circle as the first.
    Step first;
    schedule.fill(0, round, first);
    ChannelSet::EdgeEnds ends;
    for (int rank = 0; rank < ranks; ++rank)
      ends.emplace_back(rank, (rank + first.sends[0].peer) % ranks);
    Connector connector(transport, channels, hardware.network().planned_load(rivals));
    connector.plan(schedule, ends);
    counter.begin_round(static_cast<double>(first.sends[0].count()));
    for (const auto& [from, to] : ends)
      counter.add(to, connector.next(schedule.edge(from, to)), simple);
    counter.end_round();
  }
  counter.finish();
  return load;
}

}  // namespace fabricast
