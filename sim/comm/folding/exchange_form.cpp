#include "sim/comm/folding/exchange_form.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "sim/network/use_totals.hpp"

namespace fabricast {
namespace {

Duration flight_of(const UnloadedTime& alone) {
  Duration total;
  for (const Segment& segment : alone.flight) total += segment.amount;
  return total;
}

/// How long the messages of all ranks take, those of one node alone, and those of one rank alone.
struct ExchangeTimes {
  Duration all;
  Duration node;
  Duration rank;
};

/// Every rank needs a block from every other, so all finish together. Whoever starts late has the
/// links to itself, but for those that start as late.
class ExchangeCompletion final : public CompletionTimes {
 public:
  ExchangeCompletion(const std::vector<NodeId>& nodes, ExchangeTimes times, Duration tail)
      : nodes_(nodes), times_(times), tail_(tail) {}

  std::vector<Finish> start(int rank, Time time) override {
    starts_.push_back({time, rank, rank});
    if (starts_.size() < nodes_.size()) return {};
    std::unordered_map<NodeId, std::pair<int, int>> in_node;  // All its ranks, and the later ones.
    for (const NodeId node : nodes_) ++in_node[node].first;
    Finish last;
    for (std::size_t later = 1; later <= starts_.size(); ++later) {
      const Finish& start = starts_[starts_.size() - later];
      auto& [size, as_late] = in_node[nodes_[start.rank]];
      const Duration sending =
          std::max({times_.all * (static_cast<double>(later) / static_cast<double>(nodes_.size())),
                    times_.node * (1.0 * ++as_late / size), times_.rank});
      if (const Time end = start.time + sending + tail_; end >= last.time) last = {end, start.rank};
    }
    for (Finish& each : starts_) each = {last.time, last.origin, each.rank};
    std::ranges::sort(starts_, {}, &Finish::rank);
    return std::move(starts_);
  }

 private:
  const std::vector<NodeId>& nodes_;
  ExchangeTimes times_;
  Duration tail_;
  std::vector<Finish> starts_;
};

class ExchangeForm final : public ClosedForm {
 public:
  ExchangeForm(const Resources& resources, std::function<ExchangeLoad(Rivals)> find_load)
      : resources_(resources), find_load_(std::move(find_load)) {
    ExchangeLoad load = find_load_(Rivals::none);
    const auto ranks = static_cast<double>(load.nodes.size());
    totals_ = {.ranks = static_cast<int>(ranks),
               .edges = ranks * (ranks - 1),
               .bytes_per_edge = load.block.as_double()};
    time_parts(load);
    nodes_ = std::move(load.nodes);
    idle_loads_ = loads_of(std::move(load));
  }

  [[nodiscard]] std::unique_ptr<CompletionTimes> completion_times() const override {
    return std::make_unique<ExchangeCompletion>(nodes_, times_, parts_.at(last_part_).tail);
  }

  [[nodiscard]] MessageTimes times_of(const StepMessage& message) const override {
    const Pace& part = parts_.at(nodes_[message.from] == nodes_[message.to] ? 0 : 1);
    return {part.sending, part.sending + part.tail};
  }

 private:
  /// The resource that takes longest over the bytes that `all` gives it, among those of `uses`.
  [[nodiscard]] std::pair<Duration, ResourceId> fullest(std::span<const Use> uses,
                                                        UseTotals* all = nullptr) const {
    std::pair<double, ResourceId> found(0, no_resource);
    for (const Use& use : uses) {
      const double weight = all == nullptr ? use.weight : all->uses()[all->add(use, 0)].weight;
      found = std::max(found, {weight / resources_[use.resource].capacity.count(), use.resource});
    }
    return {seconds(found.first * std::max(1.0, totals_.bytes_per_edge)), found.second};
  }

  void time_parts(const ExchangeLoad& load) {
    UseTotals all;
    for (const ExchangeLoad::Part& part : load.parts) all.add(part.uses, 1);
    std::array<ResourceId, 2> fullest_resources{};
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      const auto& [uses, slowest, quickest] = load.parts.at(i);
      const auto [on_links, resource] = fullest(uses, &all);
      parts_.at(i) = {std::max(on_links, slowest.serialising + slowest.held_back),
                      flight_of(slowest)};
      fullest_resources.at(i) = resource;
    }
    const auto end = [this](std::size_t i) { return parts_.at(i).sending + parts_.at(i).tail; };
    last_part_ = end(1) > end(0) ? 1 : 0;
    const ExchangeLoad::Part& last = load.parts.at(last_part_);
    const Duration sending = parts_.at(last_part_).sending;
    const Duration alone = last.slowest.serialising + last.slowest.held_back;
    const auto within = [&](std::span<const Use> uses) {
      return std::clamp(fullest(uses).first, alone, sending);
    };
    times_ = {sending, within(load.of_one_node), within(load.of_one_rank)};
    uses_ = all.take();
    totals_.uses = uses_;
    const Duration longest = std::max({parts_[0].sending, parts_[1].sending, Duration(1)});
    totals_.peak_rate = load.block / longest;
    explain(last.slowest, sending - alone, fullest_resources.at(last_part_));
    // It cannot tell which latency the last message has, nor how messages overtake a late rank's.
    const Duration margin = end(last_part_) * 0.005;
    totals_.is_exact = flight_of(last.slowest) - last.quickest <= margin;
    totals_.start_within = margin;
  }

  void explain(const UnloadedTime& alone, Duration contention, ResourceId at) {
    std::vector<Segment>& causes = totals_.causes = alone.flight;
    add_segment(causes, category_at(Cause::serialisation, alone.narrowest), alone.serialising);
    add_segment(causes, alone.awaits_replies ? categories::devices : categories::software,
                alone.held_back);
    add_segment(causes, category_at(Cause::contention, resource_class_of(resources_.machine(), at)),
                contention);
  }

  static Loads loads_of(ExchangeLoad load) {
    auto loads = std::make_shared<std::vector<Load>>();
    for (ExchangeLoad::Part& part : load.parts) loads->push_back({std::move(part.uses)});
    return loads;
  }

  [[nodiscard]] std::vector<Pace> find_paces() const override {
    return {parts_.begin(), parts_.end()};
  }
  [[nodiscard]] Loads find_loads(Rivals rivals) const override {
    return rivals == Rivals::none ? idle_loads_ : loads_of(find_load_(rivals));
  }

  const Resources& resources_;
  std::function<ExchangeLoad(Rivals)> find_load_;
  std::vector<NodeId> nodes_;
  std::vector<Use> uses_;
  Loads idle_loads_;
  std::array<Pace, 2> parts_;
  std::size_t last_part_ = 0;  // The part whose messages arrive last.
  ExchangeTimes times_;
};

}  // namespace

std::shared_ptr<ClosedForm> make_exchange_form(const Resources& resources,
                                               std::function<ExchangeLoad(Rivals)> find_load) {
  return std::make_shared<ExchangeForm>(resources, std::move(find_load));
}

}  // namespace fabricast
