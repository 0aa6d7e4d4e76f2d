#include <algorithm>
#include <cmath>

#include "sim/network/packet/congestion/control.hpp"

namespace fabricast::packet {
namespace {

/// DCQCN (Zhu et al., SIGCOMM 2015). A congestion notification cuts the rate by half of alpha, an
/// estimate of how often they come. A timer and a byte counter then raise it towards the rate
/// before the cut, and later beyond. The timers are brought up to date when a packet is sent.
class Dcqcn final : public CongestionControl {
 public:
  Dcqcn(const DcqcnModel& model, Bandwidth line_rate)
      : model_(model), line_rate_(line_rate), target_(line_rate) {}

  void on_send(Time now, double bytes) override {
    if (rate_ == unlimited_bandwidth) return;
    run_timer(now);
    bytes_ += bytes;
    if (bytes_ < model_.byte_counter.as_double()) return;
    bytes_ = 0;
    ++byte_stage_;
    increase();
  }

  /// At a low rate the timer runs out within the gap, and each increase shortens the rest of it.
  [[nodiscard]] Duration gap(Time now, Bytes packet) const override {
    if (rate_ == unlimited_bandwidth) return {};
    double bytes = packet.as_double();
    Dcqcn later = *this;
    for (Time at = now;;) {
      const Time tick = later.timer_start_ + model_.timer;
      const double until_tick = later.rate_.count() * in_seconds(tick - at);
      if (bytes <= until_tick) return at - now + seconds(bytes / later.rate_.count());
      bytes -= until_tick;
      later.run_timer(at = tick);
    }
  }

  void on_ack(const Feedback& feedback) override {
    if (!feedback.is_marked) return;
    constexpr Bandwidth least_rate(1e6 / 8);
    run_timer(feedback.now);
    if (cut_)
      alpha_ *= std::pow(1 - model_.gain, std::floor((feedback.now - *cut_) / model_.alpha_period));
    target_ = std::min(rate_, line_rate_);
    rate_ = std::max(least_rate, target_ * (1 - alpha_ / 2));
    alpha_ = (1 - model_.gain) * alpha_ + model_.gain;
    cut_ = timer_start_ = feedback.now;
    bytes_ = 0;
    time_stage_ = byte_stage_ = 0;
  }

 private:
  void run_timer(Time now) {
    for (; rate_ < unlimited_bandwidth && now - timer_start_ >= model_.timer;
         timer_start_ = timer_start_ + model_.timer) {
      ++time_stage_;
      increase();
    }
  }

  void increase() {
    constexpr double nearly = 0.999;
    if (std::min(time_stage_, byte_stage_) > model_.fast_recovery) {
      target_ += line_rate_ * model_.hyper_step;
    } else if (std::max(time_stage_, byte_stage_) >= model_.fast_recovery) {
      target_ += line_rate_ * model_.additive_step;
    }
    target_ = std::min(target_, line_rate_);
    rate_ = (rate_ + target_) / 2;
    if (rate_ >= line_rate_ * nearly) rate_ = unlimited_bandwidth;
  }

  const DcqcnModel& model_;
  Bandwidth line_rate_;
  Bandwidth target_;
  double alpha_ = 1;
  std::optional<Time> cut_;  // When the rate was last cut.
  Time timer_start_;
  double bytes_ = 0;
  int time_stage_ = 0;
  int byte_stage_ = 0;
};

}  // namespace

ControlPointer make_dcqcn(const Parameters& parameters, Bandwidth line_rate, Time /*now*/) {
  return std::make_unique<Dcqcn>(parameters.transport.dcqcn, line_rate);
}

}  // namespace fabricast::packet
