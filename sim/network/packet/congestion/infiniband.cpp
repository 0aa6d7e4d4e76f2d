#include <algorithm>

#include "sim/network/packet/congestion/control.hpp"

namespace fabricast::packet {
namespace {

/// InfiniBand's congestion control. Each echo of a mark (BECN) raises an index into a table of gaps
/// between packets, and a timer lowers it again. The table here is linear.
class IbControl final : public CongestionControl {
 public:
  IbControl(const IbControlModel& model, Bandwidth line_rate, Time now)
      : model_(model), line_rate_(line_rate), lowered_(now) {}

  void on_send(Time now, double /*bytes*/) override { change(now, 0); }
  void on_ack(const Feedback& feedback) override {
    if (feedback.is_marked) change(feedback.now, model_.increase);
  }

 private:
  void change(Time now, int rise) {
    constexpr double packets_per_index = 0.25;
    const std::int64_t periods = (now - lowered_).count() / model_.timer.count();
    lowered_ = lowered_ + Duration(periods * model_.timer.count());
    index_ =
        std::min<std::int64_t>(model_.limit, std::max<std::int64_t>(0, index_ - periods) + rise);
    rate_ = index_ == 0 ? unlimited_bandwidth
                        : line_rate_ / (1 + packets_per_index * static_cast<double>(index_));
  }

  const IbControlModel& model_;
  Bandwidth line_rate_;
  std::int64_t index_ = 0;
  Time lowered_;  // When the timer last ran out.
};

}  // namespace

ControlPointer make_ib_control(const Parameters& parameters, Bandwidth line_rate, Time now) {
  return std::make_unique<IbControl>(parameters.transport.ib, line_rate, now);
}

}  // namespace fabricast::packet
