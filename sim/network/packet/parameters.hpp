#pragma once

#include <cstdint>

#include "topologies/system.hpp"

namespace fabricast::packet {

/// What the transport and the network's shape decide for all NICs and switches.
struct Parameters {
  explicit Parameters(const System& system);

  const TransportModel& transport;
  Routing routing;
  std::int32_t max_payload = 0;
  std::int32_t header = 0;     ///< The longest of any link. Buffers count it for each packet.
  std::int32_t telemetry = 0;  ///< What each packet of data carries besides.
  /// The time of a full packet and its acknowledgement on the longest path of an idle network.
  Duration round_trip;
  bool reorders = false;  ///< Whether the packets of one queue pair take different paths.
  Recovery recovery = Recovery::selective;

  [[nodiscard]] std::int32_t largest_packet() const { return max_payload + telemetry + header; }
  /// What a link of this rate has in flight during `round_trip`, in bytes.
  [[nodiscard]] double in_flight(Bandwidth rate) const {
    return rate.count() * in_seconds(round_trip);
  }
};

/// How a device treats the packets of one of its ports. Sizes are in bytes.
struct Buffering {
  /// `device` has the port, on a link of this `rate` whose signals take `latency` one way.
  Buffering(const Parameters& parameters, const DeviceModel& device, Bandwidth rate,
            Duration latency);

  std::int64_t shared = 0;       ///< What all ports of the device have together.
  std::int64_t queue_limit = 0;  ///< Without flow control, the most that one queue holds.
  std::int64_t credits = 0;      ///< What each lane may send to this port ahead of its credits.
  /// What a lane may have here before PFC pauses it, and below which it resumes. The first is zero
  /// if it follows the free part of the shared buffer.
  std::int64_t xoff = 0;
  std::int64_t xon_below = 0;  ///< How far below `xoff` it resumes.
  std::int64_t headroom = 0;
  std::int64_t ecn_min = 0;
  std::int64_t ecn_max = 0;
  double ecn_probability = 0;
};

}  // namespace fabricast::packet
