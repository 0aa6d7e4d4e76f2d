#pragma once

#include <cstdint>
#include <string>

#include "base/units.hpp"

namespace fabricast {

/// What has happened to the packets of a run.
struct PacketCounts {
  std::int64_t sent = 0;  ///< Packets of data, repeated ones included.
  std::int64_t hops = 0;  ///< Crossings of a cable, by acknowledgements too.
  std::int64_t marked = 0;
  std::int64_t trimmed = 0;
  std::int64_t dropped = 0;
  std::int64_t retransmitted = 0;
  std::int64_t pauses = 0;  ///< Times that PFC or a lack of credits stopped a lane.

  /// Applies `change` to each count, together with the same count of `other`.
  template <class Change>
  void combine(const PacketCounts& other, Change change) {
    using Counts = PacketCounts;
    for (const auto count : {&Counts::sent, &Counts::hops, &Counts::marked, &Counts::trimmed,
                             &Counts::dropped, &Counts::retransmitted, &Counts::pauses})
      change(this->*count, other.*count);
  }
};

/// What has happened at the port that sends into one direction of a cable.
struct PortCounts {
  Bytes queue_max;
  Duration paused;
};

struct PacketSummary {
  PacketCounts counts;
  std::string congestion;  ///< Sentences on where it began and whom it reached; or empty.
  /// Whether some traffic between nodes ran as flows, since it has no connection between two ports.
  bool has_flows = false;
};

}  // namespace fabricast
