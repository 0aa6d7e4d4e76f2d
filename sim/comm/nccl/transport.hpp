#pragma once

#include "models/libraries/library_model.hpp"
#include "sim/comm/collectives/schedule.hpp"
#include "sim/hardware/hardware.hpp"

namespace fabricast {

/// One edge of a schedule on the machine.
struct NcclConnection {
  Path path;
  Duration block_latency;  ///< Of the GPU whose kernel sends; zero when something else does.
  Duration proxy_cost;     ///< Of each message, where a kernel sends over the network.
  bool from_kernel = false;

  /// What the protocol adds to the path's latency before the receiver can pass a message on.
  [[nodiscard]] Duration overhead(const ProtocolModel& protocol) const;
};

/// The paths that NCCL's bytes take. A kernel stores into its peer over NVLink or under a PCIe
/// switch, and otherwise into host memory that the peer reads. A NIC addresses a GPU that is near
/// enough; a farther GPU sends through a near one (PXN), or through host memory.
class Transport {
 public:
  Transport(Hardware& hardware, const NcclModel& model);

  [[nodiscard]] Hardware& hardware() const { return hardware_; }

  /// Over the network, each of the edge's `channels` has queue pairs of its own.
  NcclConnection connect(const Edge& edge, int channels = 1);
  /// The number of the first queue pair on which the edge crosses the network.
  std::uint64_t queue_pair(const Edge& edge);
  /// The halves of a connection that lie in one node.
  Path to_port(DeviceId gpu, DeviceId port);
  Path from_port(DeviceId port, DeviceId gpu);

  /// Whether the NIC addresses the GPU's memory (GPUDirect RDMA).
  bool is_direct(DeviceId gpu, DeviceId port);
  /// Whether the GPU's stores of 128 bytes reach the network whole, as LL128 needs them to.
  bool keeps_stores_whole(DeviceId gpu, DeviceId port);
  /// Whether two GPUs of a node have any path between them.
  bool reaches(DeviceId from, DeviceId to);

 private:
  const Route& inside(DeviceId from, DeviceId to) { return hardware_.inside(from, to); }
  [[nodiscard]] int cpus_on(const Route& route) const;
  [[nodiscard]] Bytes store_size(DeviceId device) const;
  [[nodiscard]] DeviceKind kind(DeviceId device) const { return machine_.model(device).kind; }
  DeviceId nvlink_relay(DeviceId from, DeviceId to);
  DeviceId gpu_beside(DeviceId port, DeviceId gpu);
  DeviceId sending_port(const Edge& edge, DeviceId to_port);

  NcclConnection in_node(DeviceId from, DeviceId to);
  NcclConnection across_nodes(const Edge& edge, int channels);
  NcclConnection at_nvswitches(const Edge& edge);
  NcclConnection at_network_switch(const Edge& edge);
  /// The buffer of a connection, and where its bytes rest if the NIC does not address the GPU.
  MemoryRegion region(DeviceId gpu, DeviceId port, bool sends);

  Hardware& hardware_;
  const Machine& machine_;
  Routes& routes_;
  const NcclModel& model_;
};

}  // namespace fabricast
