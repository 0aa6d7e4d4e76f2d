#include <algorithm>

#include "sim/network/packet/congestion/control.hpp"

namespace fabricast::packet {
namespace {

/// Ultra Ethernet's network-signal congestion control. The window follows two signals: whether an
/// acknowledgement echoes a mark, and whether its queueing delay is over the target. After heavy
/// loss, "quick adapt" sets it at once to what got through. Its steps are tuned for a network of
/// 100 Gb/s and 12 us, and grow with the bytes that a real one has in flight.
class Nscc final : public CongestionControl {
 public:
  Nscc(const Parameters& parameters, Bandwidth line_rate, Time now)
      : parameters_(parameters),
        line_rate_(line_rate),
        base_(parameters.round_trip),
        adjusted_(now) {
    const bool trims = parameters.transport.when_full == WhenFull::trim;
    target_ = parameters.transport.nscc.target_delay.value_or(base_ * (trims ? 0.75 : 1));
    window_ = largest_window();
  }

  void on_ack(const Feedback& feedback) override {
    base_ = std::min(base_, feedback.round_trip);
    const Duration delay = feedback.round_trip - base_;
    // A long delay without a mark is one bad path, and says little about the others.
    note_delay(!feedback.is_marked && delay > target_ ? base_ / 4 : delay);
    achieved_ += feedback.bytes;
    since_adjustment_ += feedback.bytes;
    if (adapts_quickly(feedback, delay > target_ * 4)) return;
    if (feedback.is_marked) {
      if (delay >= target_) decrease(feedback.now);
    } else if (delay >= target_) {
      gains_ += 5 * step() * feedback.bytes;
    } else if (!increases_fast(feedback.bytes, delay)) {
      gains_ += 4 * step() * ((target_ - delay) / reference_round_trip) * feedback.bytes;
    }
    bound();
    adjust(feedback.now);
  }

  void on_nack(const Feedback& feedback) override {
    note_delay(parameters_.round_trip);
    has_lost_ = true;
    Feedback loss = feedback;
    loss.is_marked = true;
    if (!adapts_quickly(loss, false)) on_timeout(feedback);
  }

  void on_timeout(const Feedback& feedback) override {
    window_ -= feedback.bytes;
    bound();
  }

 private:
  static constexpr Duration reference_round_trip = microseconds(12);
  static constexpr double reference_bytes = 150'000;

  [[nodiscard]] double scale() const { return parameters_.in_flight(line_rate_) / reference_bytes; }
  [[nodiscard]] double step() const { return parameters_.max_payload * scale(); }

  /// On a very short path, the window also has to cover what waits for its acknowledgement.
  [[nodiscard]] double largest_window() const {
    const double on_path = line_rate_.count() * in_seconds(base_);
    return on_path + std::max(on_path / 2, parameters_.transport.ack_every.as_double() +
                                               parameters_.largest_packet());
  }
  void bound() { window_ = std::clamp<double>(window_, parameters_.max_payload, largest_window()); }

  void note_delay(Duration delay) {
    constexpr double weight = 0.0125;
    mean_delay_ += (delay - mean_delay_) * weight;
  }

  /// Returns whether the reply has been dealt with. The marks of packets that were in flight at a
  /// quick adaptation are out of date.
  bool adapts_quickly(const Feedback& feedback, bool is_very_late) {
    stale_ -= feedback.bytes;
    bool is_done = stale_ > 0 && feedback.is_marked;
    if (!is_done && (!period_end_ || feedback.now > *period_end_)) {
      is_done = period_end_ && (has_lost_ || is_very_late) && achieved_ < largest_window() / 8;
      if (is_done) {
        window_ = std::max<double>(achieved_, parameters_.max_payload);
        stale_ = feedback.in_flight;
        has_lost_ = false;
      }
      achieved_ = 0;
      period_end_ = feedback.now + base_ + target_;
    }
    if (is_done) gains_ = since_adjustment_ = 0;
    return is_done;
  }

  /// A whole window with no delay shows that the path is free.
  bool increases_fast(double bytes, Duration delay) {
    undelayed_ = delay < microseconds(1) ? undelayed_ + bytes : 0;
    is_fast_ = undelayed_ > window_ || (is_fast_ && undelayed_ > 0);
    if (is_fast_) window_ += bytes * scale() / 4;
    return is_fast_;
  }

  void decrease(Time now) {
    is_fast_ = false;
    undelayed_ = 0;
    if (mean_delay_ <= target_ || now - decreased_ <= base_) return;
    window_ *= std::max(
        0.5, 1 - parameters_.transport.nscc.decrease * ((mean_delay_ - target_) / mean_delay_));
    decreased_ = now;
  }

  /// The gains are applied every eight packets, and each round trip adds a little for fairness.
  void adjust(Time now) {
    constexpr double fair_step = 0.15;
    const bool is_due = now - adjusted_ > parameters_.round_trip;
    if (!is_due && since_adjustment_ <= 8.0 * parameters_.max_payload) return;
    window_ += gains_ / window_ + (is_due ? fair_step * step() : 0);
    if (is_due) adjusted_ = now;
    gains_ = since_adjustment_ = 0;
    bound();
  }

  const Parameters& parameters_;
  Bandwidth line_rate_;
  Duration base_;  // The shortest round trip so far.
  Duration target_;
  Duration mean_delay_;
  double gains_ = 0;  // What the window will gain, times the window.
  double since_adjustment_ = 0;
  Time adjusted_;
  Time decreased_;
  double undelayed_ = 0;
  double achieved_ = 0;  // The bytes acknowledged in this period of quick adapt.
  double stale_ = 0;
  std::optional<Time> period_end_;
  bool is_fast_ = false;
  bool has_lost_ = false;
};

}  // namespace

ControlPointer make_nscc(const Parameters& parameters, Bandwidth line_rate, Time now) {
  return std::make_unique<Nscc>(parameters, line_rate, now);
}

}  // namespace fabricast::packet
