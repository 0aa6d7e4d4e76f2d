#include <algorithm>

#include "sim/network/packet/congestion/control.hpp"

namespace fabricast::packet {
namespace {

/// HPCC (Li et al., SIGCOMM 2019). Each acknowledgement tells how full the fullest link of the path
/// is, and the window is scaled so that it would be just short of full. The window from which that
/// starts moves only once a round trip, so that the sender does not answer the same queue twice.
class Hpcc final : public CongestionControl {
 public:
  Hpcc(const Parameters& parameters, Bandwidth line_rate)
      : model_(parameters.transport.hpcc),
        round_trip_(parameters.round_trip),
        most_(parameters.in_flight(line_rate)),
        slack_(2.0 * parameters.largest_packet()),
        reference_(most_) {
    window_ = most_ + slack_;
  }

  void on_ack(const Feedback& feedback) override {
    const bool scales = feedback.utilization >= model_.utilization || stage_ >= model_.max_stage;
    constexpr double least_utilization = 0.01;
    const double factor =
        scales ? model_.utilization / std::max(least_utilization, feedback.utilization) : 1;
    const double bytes = std::min(most_, reference_ * factor + most_ * model_.additive_step);
    if (feedback.now - updated_ >= feedback.round_trip) {
      stage_ = scales ? 0 : stage_ + 1;
      reference_ = bytes;
      updated_ = feedback.now;
    }
    window_ = bytes + slack_;
    rate_ = bytes == most_ ? unlimited_bandwidth : Bandwidth(bytes / in_seconds(round_trip_));
  }

 private:
  const HpccModel& model_;
  Duration round_trip_;
  double most_;   // The bytes that fill the line for one round trip.
  double slack_;  // A window is spent in whole packets, which must not hold it below its rate.
  double reference_;
  Time updated_;  // When the reference last moved.
  int stage_ = 0;
};

}  // namespace

ControlPointer make_hpcc(const Parameters& parameters, Bandwidth line_rate, Time /*now*/) {
  return std::make_unique<Hpcc>(parameters, line_rate);
}

}  // namespace fabricast::packet
