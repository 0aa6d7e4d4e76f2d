#pragma once

#include <limits>
#include <memory>

#include "base/containers/small_blocks.hpp"
#include "sim/network/packet/parameters.hpp"

namespace fabricast::packet {

/// What a sender learns from one reply. Sizes are in bytes.
struct Feedback {
  Time now;
  Duration round_trip;
  double bytes = 0;      ///< Those newly acknowledged, or those that were lost.
  double in_flight = 0;  ///< Before this reply.
  bool is_marked = false;
  double utilization = 0;
};

/// The congestion control of one queue pair. It holds the sender to a window, a rate, or both.
class CongestionControl : public SmallObject {
 public:
  virtual ~CongestionControl() = default;

  [[nodiscard]] double window() const { return window_; }
  /// The time from a packet that is sent now until the next may follow.
  [[nodiscard]] virtual Duration gap(Time /*now*/, Bytes packet) const { return packet / rate_; }

  virtual void on_send(Time /*now*/, double /*bytes*/) {}
  virtual void on_ack(const Feedback& feedback) = 0;
  /// A packet was trimmed, or was missed by its receiver.
  virtual void on_nack(const Feedback& /*feedback*/) {}
  virtual void on_timeout(const Feedback& /*feedback*/) {}

 protected:
  double window_ = std::numeric_limits<double>::infinity();
  Bandwidth rate_ = unlimited_bandwidth;
};

using ControlPointer = std::unique_ptr<CongestionControl>;

/// Each starts a queue pair now, on a NIC that sends at `line_rate`.
ControlPointer make_ib_control(const Parameters& parameters, Bandwidth line_rate, Time now);
ControlPointer make_dcqcn(const Parameters& parameters, Bandwidth line_rate, Time now);
ControlPointer make_hpcc(const Parameters& parameters, Bandwidth line_rate, Time now);
ControlPointer make_nscc(const Parameters& parameters, Bandwidth line_rate, Time now);

/// It is null where the sender has no control of its own, as under RCCC.
inline ControlPointer make_control(const Parameters& parameters, Bandwidth line_rate, Time now) {
  switch (parameters.transport.congestion_control) {
    case CongestionAlgorithm::ib:
      return make_ib_control(parameters, line_rate, now);
    case CongestionAlgorithm::dcqcn:
      return make_dcqcn(parameters, line_rate, now);
    case CongestionAlgorithm::hpcc:
      return make_hpcc(parameters, line_rate, now);
    case CongestionAlgorithm::nscc:
      return make_nscc(parameters, line_rate, now);
    default:
      return nullptr;
  }
}

}  // namespace fabricast::packet
