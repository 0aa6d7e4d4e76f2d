#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>

#include "sim/devices/interconnect.hpp"
#include "sim/devices/memory.hpp"
#include "sim/devices/work_queue.hpp"
#include "topologies/system.hpp"

namespace fabricast {

/// A machine at work: its clock, its fabric and the queues of its devices.
class Hardware {
 public:
  /// `timeline` may be null.
  Hardware(const System& system, Fidelity fidelity, std::uint64_t seed, viz::Timeline* timeline);

  Engine& engine() { return engine_; }
  [[nodiscard]] const Machine& machine() const { return machine_; }
  Routes& routes() { return routes_; }
  Interconnect& interconnect() { return interconnect_; }
  /// Null when no timeline is written.
  Trace* trace() { return trace_ ? &*trace_ : nullptr; }

  /// Memory to memory by the default route. `stream` tells connections apart for ECMP.
  Path path(DeviceId from, DeviceId to, std::uint64_t stream = 0);
  /// The same by the given NICs.
  Path path(DeviceId from, DeviceId from_port, DeviceId to_port, DeviceId to, std::uint64_t stream);

  /// Runs `work` after what is already in the GPU's stream.
  void enqueue(DeviceId gpu, std::string name, WorkQueue::Job work);
  /// Copies within a node, by a GPU's copy engine, or else by `cores` of the host.
  void copy(const Buffer& from, const Buffer& to, int cores, Callback done);
  /// Claims a NIC's message engine for one message, and says how long that has to wait.
  Duration admit_message(DeviceId nic, Time ready);

 private:
  void move(const Buffer& from, const Buffer& to, const Traffic& traffic, Callback sent,
            Callback done);

  const Machine& machine_;
  Engine engine_;
  Routes routes_;
  std::optional<Trace> trace_;
  Interconnect interconnect_;
  Route route_;  // Of the path being built.
  std::unordered_map<DeviceId, WorkQueue> streams_;
  std::unordered_map<DeviceId, WorkQueue> copy_engines_;
  std::unordered_map<DeviceId, Time> nic_free_;
};

}  // namespace fabricast
