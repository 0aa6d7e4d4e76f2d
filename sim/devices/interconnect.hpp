#pragma once

#include <memory>
#include <span>
#include <vector>

#include "sim/devices/path.hpp"
#include "sim/devices/pool.hpp"
#include "sim/devices/trace.hpp"
#include "sim/engine/engine.hpp"
#include "sim/fabric/fabric.hpp"

namespace fabricast {

enum class Fidelity { flow, simgrid };

/// How a transfer competes, beyond what its path says.
struct Traffic {
  double streams = 1;
  Bandwidth max_rate = unlimited_bandwidth;
  double payload_share = 1;  ///< Less than 1 where a protocol interleaves flags with the data.
};

/// What one resource has carried so far.
struct Carried {
  double payload = 0;  ///< Bytes. Striping makes them fractional.
  double wire = 0;     ///< Bytes of its capacity, with headers.
};

/// Moves bytes along paths: the one door to the fabric, where every byte is counted.
class Interconnect {
 public:
  Interconnect(Engine& engine, const Machine& machine, Fidelity fidelity, Trace* trace);

  /// `sent` (which may be empty) runs when the last byte has left, and `arrived` `latency` later.
  void send(const Path& path, Bytes size, Duration latency, const Traffic& traffic, Callback sent,
            Callback arrived);
  /// One flow that stands for many messages. `size` may be a mean, and so is not whole.
  void send_folded(std::span<const Use> uses, double size, const Traffic& traffic,
                   Callback drained);

  [[nodiscard]] Fidelity fidelity() const { return fidelity_; }
  [[nodiscard]] std::span<const Resource> resources() const { return resources_; }
  [[nodiscard]] std::span<const Carried> carried() const { return carried_; }

 private:
  struct InFlight {
    Callback sent;
    Callback arrived;
    Duration latency;
    Time start;
    Bytes size;
    DeviceId sender = no_device;
    DeviceId receiver = no_device;
  };

  void start(double size, double payload, const Traffic& traffic, Callback drained);
  void finish(const InFlight& message);

  Engine& engine_;
  Fidelity fidelity_;
  Trace* trace_;
  std::vector<Resource> resources_;
  std::vector<Carried> carried_;
  std::unique_ptr<Fabric> fabric_;
  std::vector<Use> uses_;  // Of the flow being started.
  Pool<InFlight> in_flight_;
};

}  // namespace fabricast
