#pragma once

#include <vector>

#include "sim/network/packet/fabric.hpp"
#include "sim/network/tracer.hpp"

namespace fabricast::packet {

/// Draws the ports on a timeline at intervals: their loads, queues, pauses, marks and losses.
class PortSampler {
 public:
  PortSampler(Trace& trace, TimingWheel& wheel, Fabric& fabric, const PacketCounts& counts)
      : trace_(trace),
        wheel_(wheel),
        fabric_(fabric),
        counts_(counts),
        before_(fabric.ports().size()) {}

  /// Packets are about to move. Both take the engine's time.
  void begin(Time now);
  void sample(Time now);

 private:
  struct Totals {
    double wire = 0;
    Duration paused;
    std::int64_t marked = 0;
    std::int64_t lost = 0;
  };

  void await_sample(Time now);

  Trace& trace_;
  TimingWheel& wheel_;
  Fabric& fabric_;
  const PacketCounts& counts_;
  std::vector<Totals> before_;
  std::int64_t hops_before_ = 0;
  Time since_;
  bool is_due_ = false;
};

}  // namespace fabricast::packet
