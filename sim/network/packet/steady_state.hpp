#pragma once

#include <vector>

#include "sim/network/packet/nics.hpp"

namespace fabricast::packet {

/// Skips the spells in which all messages go on at steady rates. It compares four windows in a row
/// in which no message began or ended. If each message got as far in each, it takes the bytes of
/// the spell off the ends of the messages and counts them, and leaves all packets and timers as
/// they are.
class SteadyState {
 public:
  SteadyState(const Parameters& parameters, TimingWheel& wheel, Fabric& fabric, Nics& nics,
              PacketCounts& counts);

  /// A message has begun or ended, or a link has changed.
  void disturb();
  /// Ends a window. Returns the time that it has skipped, which is at most `room`.
  Duration review(Duration room);

 private:
  /// With fewer windows, shares that wander at random would too often seem steady.
  static constexpr int watched = 4;

  struct PortTotals {
    double payload = 0;
    double wire = 0;
    Duration paused;
  };
  /// How far all had come at the start of a window.
  struct Snapshot {
    std::vector<std::int64_t> missing;  ///< That of each piece.
    std::vector<PortTotals> ports;
    PacketCounts counts;
  };

  [[nodiscard]] Snapshot snapshot() const;
  double windows_to_skip(const Snapshot& now);
  void skip(const Snapshot& now, double windows);

  TimingWheel& wheel_;
  Fabric& fabric_;
  Nics& nics_;
  PacketCounts& counts_;
  std::int64_t max_payload_;
  Duration shortest_window_;
  Duration window_;
  bool is_due_ = false;
  bool is_disturbed_ = false;
  std::int64_t hops_before_ = 0;
  double limit_ = 0;                 // The most windows that the next skip may span.
  std::vector<double> first_means_;  // The bytes of each piece in a window before the first skip.
  std::vector<Snapshot> snapshots_;  // One for each window of this spell, up to `watched`.
};

}  // namespace fabricast::packet
