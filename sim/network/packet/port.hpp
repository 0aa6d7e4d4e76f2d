#pragma once

#include <cstdint>

#include "sim/network/packet/packet.hpp"
#include "sim/network/packet/parameters.hpp"

namespace fabricast::packet {

/// One virtual lane of one traffic class on a port, and the buffer that it feeds at the far end.
struct Queue {
  Chain packets;
  std::int64_t bytes = 0;
  std::int64_t spent = 0;       ///< The credits that have not come back.
  std::int64_t held = 0;        ///< What its packets take up at the far end.
  std::int64_t unreturned = 0;  ///< Credits that the far end has yet to send back.
  std::int64_t paused_at = 0;   ///< `held` when the far end sent a pause; zero after it resumed.
  Time freed;                   ///< When it was last allowed to send again.
};

/// The sending end of one direction of a cable. What every packet reads comes first.
struct alignas(64) Port {
  Time free_at;
  std::uint64_t waiting = 0;  ///< This has a bit for each queue with packets.
  std::uint64_t blocked = 0;  ///< And this for each that is paused or out of credits.
  double picoseconds_per_byte = 0;
  Duration latency;  ///< That of the cable.
  Duration transit;  ///< What the device at the far end adds to a packet that it forwards.
  DeviceId target = no_device;
  HostId target_host = no_host;
  std::int32_t header = 0;
  bool is_woken = false;  ///< Whether an event will look at its queues.
  bool is_dead = false;
  bool goes_up = false;
  bool target_cuts_through = true;

  Chain control;  ///< The packets that overtake all data.
  double payload = 0;
  double wire = 0;  ///< The bytes of its usual capacity for which it has been busy.
  float slowdown = 1;
  float loss_rate = 0;
  const Buffering* buffering = nullptr;
  std::int64_t backlog = 0;  ///< The bytes in all its queues.
  DeviceId source = no_device;
  QueueIndex turn = 0;  ///< The queue that it served last.

  std::int64_t most_backlog = 0;
  Time blocked_since;
  Duration paused;
  double waits = 0;       ///< The seconds that packets have waited for it while it could send.
  double host_waits = 0;  ///< Those that they have waited in the NIC at its far end.
  std::int64_t marked = 0;
  std::int64_t lost = 0;   ///< Packets that it has dropped or trimmed.
  double utilization = 0;  ///< HPCC's moving mean, as of `utilization_at`.
  Time utilization_at;

  [[nodiscard]] Duration time_for(std::int64_t bytes) const {
    return Duration::nearest(static_cast<double>(bytes) * picoseconds_per_byte);
  }
};

}  // namespace fabricast::packet
