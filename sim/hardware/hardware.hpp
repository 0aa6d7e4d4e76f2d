#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "sim/hardware/drive_queues.hpp"
#include "sim/hardware/faults.hpp"
#include "sim/hardware/gpu.hpp"
#include "sim/hardware/memory.hpp"
#include "sim/hardware/nic.hpp"
#include "sim/network/network.hpp"
#include "sim/network/tracer.hpp"
#include "topologies/system.hpp"

namespace fabricast {

struct TunerTrial;

/// A machine at work: its clock, its network and the queues of its devices.
class Hardware {
 public:
  /// `timeline` may be null. A link's load may drift by `tolerance` before rates are solved again.
  /// With `fast_forward`, packets skip steady spells.
  Hardware(const System& system, Fidelity fidelity, std::uint64_t seed, viz::Timeline* timeline,
           double tolerance = 0, bool fast_forward = true);

  Engine& engine() { return engine_; }
  [[nodiscard]] const Machine& machine() const { return machine_; }
  Routes& routes() { return routes_; }
  Network& network() { return *network_; }
  Faults& faults() { return faults_; }
  /// Null when no timeline is written.
  Trace* trace() { return trace_ ? &*trace_ : nullptr; }

  /// The route between two devices of a node. It holds until the next route or path is asked for.
  const Route& inside(DeviceId from, DeviceId to);
  /// The links from one memory to another by the default route, with none of the limits of DMA.
  Path path(DeviceId from, DeviceId to, std::uint64_t queue_pair = 0);
  /// Memory to memory in one node, by the engine of the device at one end.
  Path dma_path(DeviceId from, DeviceId to, Dma dma);
  /// From the start of a read by that engine until its first request has reached the memory.
  Duration request_latency(DeviceId reader, DeviceId memory);

  /// An accelerator that is no GPU also has one, for its queue of commands.
  Gpu& gpu(DeviceId device);
  /// Names so many consecutive streams, on every GPU, that nothing else uses. Returns the first.
  int new_stream(int count = 1) { return (streams_ += count) - count + 1; }
  [[nodiscard]] std::set<DeviceId> devices_that_ran_kernels() const;
  /// Work that takes this long on the device at its full speed, whatever else runs there.
  void compute(DeviceId device, Duration work, Callback done);
  /// Copies within a node, by the engine of a NIC or a GPU, or else by `cores` of the host.
  void copy(const Buffer& from, const Buffer& to, int cores, Callback done);
  /// Copies by the DMA engine of the device at one end, or by the loads and stores of its kernel.
  /// It posts what it writes, but has to ask for what it reads. `sent` may be empty.
  void dma(DeviceId device, const Buffer& from, const Buffer& to, Callback sent, Callback done);
  /// Sends a buffer along a path, and writes its bytes into the other when they arrive.
  void move(const Path& path, const Buffer& from, const Buffer& to, const Traffic& traffic,
            Callback sent, Callback done);
  Nic& nic(DeviceId port) {
    if (!nics_[port]) nics_[port] = std::make_unique<Nic>(*this, port);
    return *nics_[port];
  }
  DriveQueues& drive(DeviceId nvme) {
    return drives_.try_emplace(nvme, machine_.model(nvme).drive).first->second;
  }

  /// What a transfer delivers: the buffer's bytes, or an atomic's operand.
  Payload carry(const Buffer& from);
  std::uint64_t carry(std::uint64_t operand);
  /// One bit will be flipped in the transfer of real bytes with this number, from 0.
  void corrupt(std::int64_t transfer) { until_corruption_ = transfer; }
  [[nodiscard]] bool corruption_is_due() const { return until_corruption_ >= 0; }

  /// The traffic class of the workload that is being prepared or started, which its parts keep.
  void set_traffic_class(std::uint8_t traffic_class) { traffic_class_ = traffic_class; }
  [[nodiscard]] std::uint8_t traffic_class() const { return traffic_class_; }

  /// Folded collectives that have run as bulk flows.
  void count_bulk_fold() { ++bulk_folds_; }
  [[nodiscard]] std::int64_t bulk_folds() const { return bulk_folds_; }
  /// NCCL's tuners report to this trial and follow it, unless it is null.
  void set_tuner_trial(TunerTrial* trial) { tuner_trial_ = trial; }
  [[nodiscard]] TunerTrial* tuner_trial() const { return tuner_trial_; }

 private:
  const Machine& machine_;
  Engine engine_;
  Routes routes_;
  std::optional<Trace> trace_;
  std::unique_ptr<Network> network_;
  Faults faults_{engine_, machine_, routes_, *network_};
  Route route_;  // Of the path being built.
  std::unordered_map<DeviceId, Gpu, std::hash<DeviceId>, std::equal_to<>,
                     SmallAllocator<std::pair<const DeviceId, Gpu>>>
      gpus_;
  std::vector<std::unique_ptr<Nic>> nics_{machine_.devices().size()};  // Each is under its port.
  std::unordered_map<DeviceId, DriveQueues> drives_;
  int streams_ = 0;
  std::uint8_t traffic_class_ = 0;
  std::int64_t until_corruption_ = -1;
  std::int64_t bulk_folds_ = 0;
  TunerTrial* tuner_trial_ = nullptr;
};

}  // namespace fabricast
