#include "sim/comm/folding/rounds_form.hpp"

#include <algorithm>
#include <utility>

namespace fabricast {
namespace {

class RoundsForm final : public ClosedForm {
 public:
  RoundsForm(const Resources& resources, Bytes block, const Traffic& limits,
             std::function<std::shared_ptr<const RoundsLoad>(Rivals)> find_load)
      : find_load_(std::move(find_load)),
        load_(find_load_(Rivals::none)),
        block_(block.as_double()),
        least_per_byte_(1 / limits.max_rate.count()) {
    const auto ranks = static_cast<int>(load_->rounds.front().messages.size());
    totals_ = {.ranks = ranks,
               .uses = load_->loads->front().uses,
               .edges = static_cast<double>(ranks),
               .peak_rate = limits.max_rate,
               .streams = limits.streams,
               .is_exact = !load_->shares_links};
    for (const Use& use : totals_.uses)
      totals_.peak_rate =
          std::min(totals_.peak_rate, resources[use.resource].capacity / use.weight);
    for (const RoundsLoad::Round& round : load_->rounds) {
      totals_.bytes_per_edge += block_ * round.blocks;
      const auto slowest =
          std::ranges::max(round.messages, {}, &RoundsLoad::Message::seconds_per_byte);
      const Duration on_link = seconds(block_ * round.blocks * slowest.seconds_per_byte);
      const ResourceClass at = resource_class_of(resources.machine(), round.fullest);
      add_segment(totals_.causes, category_at(Cause::serialisation, at), on_link);
      add_segment(totals_.causes, categories::software, sending(round, slowest) - on_link);
      for (const auto& [category, amount] : round.flight)
        add_segment(totals_.causes, category, amount);
    }
    // Ranks that start far apart are in different rounds, whose messages may meet.
    totals_.start_within = seconds(0.005 * totals_.bytes_per_edge / totals_.peak_rate.count());
  }

  [[nodiscard]] std::unique_ptr<CompletionTimes> completion_times() const override {
    return std::make_unique<Completion>(*this);
  }

  [[nodiscard]] MessageTimes times_of(const StepMessage& message) const override {
    const RoundsLoad::Round& round = load_->rounds[message.step];
    const RoundsLoad::Message& own = round.messages[message.from];
    return {sending(round, own), sending(round, own) + own.latency};
  }

 private:
  using Finish = CompletionTimes::Finish;

  /// Every rank needs a block from every other, so none can finish before the last has started.
  class Completion final : public CompletionTimes {
   public:
    explicit Completion(const RoundsForm& form) : form_(form), ready_(form.totals_.ranks) {}

    std::vector<Finish> start(int rank, Time time) override {
      ready_[rank] = {time, rank, rank};
      if (++started_ < ready_.size()) return {};
      std::vector<Finish> finishes = form_.after_all_rounds(std::move(ready_));
      std::ranges::stable_sort(finishes, {}, &Finish::time);
      return finishes;
    }

   private:
    const RoundsForm& form_;
    std::vector<Finish> ready_;
    std::size_t started_ = 0;
  };

  [[nodiscard]] Duration sending(const RoundsLoad::Round& round,
                                 const RoundsLoad::Message& message) const {
    return seconds(block_ * round.blocks *
                   std::max<double>(least_per_byte_, message.seconds_per_byte));
  }

  /// A rank ends a round when its own message has left and its peer's has come.
  [[nodiscard]] std::vector<Finish> after_all_rounds(std::vector<Finish> ready) const {
    for (const RoundsLoad::Round& round : load_->rounds) {
      for (Finish& each : ready) each.time = each.time + sending(round, round.messages[each.rank]);
      const std::vector<Finish> sent = ready;
      for (const auto& [time, origin, rank] : sent) {
        const RoundsLoad::Message& message = round.messages[rank];
        if (time + message.latency > ready[message.to].time)
          ready[message.to] = {time + message.latency, origin, message.to};
      }
    }
    return ready;
  }

  /// The rounds leave the links idle while their messages are in flight. Most of the bytes are in a
  /// few rounds, so those pauses come on top of any slowdown.
  [[nodiscard]] std::vector<Pace> find_paces() const override {
    Duration busiest;
    for (int rank = 0; rank < totals_.ranks; ++rank) {
      Duration busy;
      for (const RoundsLoad::Round& round : load_->rounds)
        busy += sending(round, round.messages[rank]);
      busiest = std::max(busiest, busy);
    }
    return {{busiest}};
  }

  [[nodiscard]] Loads find_loads(Rivals rivals) const override {
    return (rivals == Rivals::none ? load_ : find_load_(rivals))->loads;
  }

  std::function<std::shared_ptr<const RoundsLoad>(Rivals)> find_load_;
  std::shared_ptr<const RoundsLoad> load_;
  double block_;
  double least_per_byte_;  // The seconds that the sender's own limit gives a byte.
};

}  // namespace

std::shared_ptr<ClosedForm> make_rounds_form(
    const Resources& resources, Bytes block, const Traffic& limits,
    std::function<std::shared_ptr<const RoundsLoad>(Rivals)> find_load) {
  return std::make_shared<RoundsForm>(resources, block, limits, std::move(find_load));
}

}  // namespace fabricast
