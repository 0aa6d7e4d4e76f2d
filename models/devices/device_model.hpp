#pragma once

#include <optional>
#include <string>

#include "base/units.hpp"
#include "models/devices/access_model.hpp"
#include "models/devices/gemm_model.hpp"
#include "models/devices/io_models.hpp"
#include "models/devices/packet_model.hpp"
#include "models/devices/pcie_model.hpp"
#include "models/links/link_model.hpp"

namespace fabricast {

enum class DeviceKind {
  cpu,
  gpu,
  nic,
  pcie_switch,
  nvswitch,
  network_switch,
  cxl_memory,
  accelerator,
  nvme,
  endpoint,  ///< Processor, memory and network port in one, with no cost of its own.
};

inline constexpr auto device_kind_names = std::to_array<spec::Named<DeviceKind>>({
    {"cpu", DeviceKind::cpu},
    {"gpu", DeviceKind::gpu},
    {"nic", DeviceKind::nic},
    {"pcie-switch", DeviceKind::pcie_switch},
    {"nvswitch", DeviceKind::nvswitch},
    {"network-switch", DeviceKind::network_switch},
    {"cxl-memory", DeviceKind::cxl_memory},
    {"accelerator", DeviceKind::accelerator},
    {"nvme", DeviceKind::nvme},
    {"endpoint", DeviceKind::endpoint},
});

/// The memory behind a socket, a GPU or a CXL port. Reads and writes share its bandwidth.
struct MemoryModel {
  Bandwidth bandwidth = unlimited_bandwidth;
  Duration latency;
};

/// The cores of one socket.
enum class CpuVendor { other, intel, amd, arm };

struct CpuModel {
  CpuVendor vendor = CpuVendor::other;
  int cores = 1;
  Bandwidth copy_bandwidth = unlimited_bandwidth;  ///< One core's memcpy.
  std::optional<Bandwidth> cache_bandwidth;        ///< The same between buffers in its own cache.
  /// Result bytes a second of one core's a += b.
  Bandwidth reduce_bandwidth = unlimited_bandwidth;
  double core_gflops = 0;  ///< What one core sustains in fp64. 0: arithmetic takes no time.
  Duration io_latency;     ///< From its PCIe ports to its cores and memory, or back.
  Duration post_cost;      ///< What its cores add to a NIC's post_cost.
  NetworkStackModel stack;
};

struct GpuModel {
  int multiprocessors = 1;
  int copy_engines = 1;
  double compute_capability = 0;  ///< CUDA's number for its generation, or 0 if it has none.
  Duration launch_cost;           ///< Host time to queue one kernel or copy.
  Duration kernel_latency;        ///< From the head of its stream until a kernel does useful work.
  Duration copy_latency;          ///< The same for a copy engine.
  Duration sync_latency;   ///< From the end of a stream's work until the waiting host sees it.
  Duration block_latency;  ///< For a thread block to see a flag, meet at a barrier and go on.
  Bytes store_size{128};   ///< The largest packet that a kernel's stores put on a link.
  Bandwidth block_bandwidth = unlimited_bandwidth;   ///< What one thread block can copy to a peer.
  Bandwidth mapped_bandwidth = unlimited_bandwidth;  ///< CPU stores through the PCIe BAR (GDRCopy).
  Bandwidth peer_read_bandwidth = unlimited_bandwidth;  ///< What a NIC can read from its memory.
  Duration peer_read_latency;                           ///< What the start of such a read adds.
  Duration graph_latency;  ///< What each replay adds to a graph's kernels.
  std::optional<Bytes> memory_capacity;
  std::string library = "nccl";  ///< The part of the catalog that `nccl` means on this GPU.
  GemmModel gemm;
};

enum class SwitchForwarding { cut_through, store_and_forward };

/// The arithmetic in an NVSwitch (NVLS) or a network switch (SHARP), and the buffers of the latter.
struct SwitchModel {
  double reduction_efficiency = 0;  ///< The share of link goodput sustained; 0: it cannot reduce.
  Duration reduction_latency;       ///< What a reduction adds to the switch's latency.
  std::optional<int> ports;         ///< The most into which its lanes can be split.
  std::optional<Bandwidth> throughput;  ///< The sum of its ports' rates in one direction.
  SwitchForwarding forwarding = SwitchForwarding::cut_through;
  std::optional<Bytes> buffer;
  std::optional<Bytes> port_buffer;
  std::optional<Bytes> ecn_min;
  std::optional<Bytes> ecn_max;
  std::optional<double> ecn_probability;
  std::optional<Bytes> pfc_xoff;
  std::optional<Bytes> pfc_xon;
  std::optional<Bytes> pfc_headroom;

  [[nodiscard]] bool cuts_through() const { return forwarding == SwitchForwarding::cut_through; }
};

/// How a NIC finds the physical page of each packet that it writes to memory.
struct TranslationModel {
  Duration firmware_time;  ///< For one packet, on a soft core that does one at a time.
  Bytes packet = kibibytes(4);
  int tlb_entries = 0;
  Duration tlb_time;  ///< For a packet whose page is in the TLB.
  Bytes host_page = kibibytes(4);
  Bytes gpu_page = kibibytes(64);

  /// The mean for one packet, when a buffer of this size is written again and again. A TLB that
  /// cannot hold all its pages keeps some, and the firmware does the first packet of the others.
  [[nodiscard]] Duration packet_time(Bytes buffer, Bytes page) const;
};

/// An RDMA adapter with one port.
struct NicModel {
  std::optional<LinkModel> link;  ///< The port's own link, which the network may replace.
  Duration post_cost;             ///< Host time to write one work request and ring the doorbell.
  Duration driver_cost;  ///< What the verbs driver adds to that; MPI goes around the driver.
  Duration plugin_cost;  ///< What its software adds to each message of NCCL's proxy thread.
  Frequency message_rate = unlimited_frequency;
  Bytes inline_limit;  ///< Payloads up to this size ride in the work request and need no DMA read.
  Bandwidth inline_bandwidth = unlimited_bandwidth;  ///< Of the core's stores that carry them.
  Duration fetch_latency;       ///< To start a DMA read, besides the way to memory and back.
  Duration transit_latency;     ///< From one network link to another, in place of `latency`.
  bool matches_tags = false;    ///< Whether MPI leaves matching and rendezvous to it by default.
  Duration atomic_latency;      ///< What an atomic takes, besides reading its word.
  bool caches_atomics = false;  ///< Whether atomics on one word follow at the message rate.
  bool pooled = false;          ///< A CXL port, which reaches pooled memory and no other host.
  TranslationModel translation;
  PacketNicModel packets;
};

/// Any part that links join. Only the members that belong to `kind` are declared and read.
struct DeviceModel {
  std::string name;  ///< The catalog name of this part or of the one that it extends, or "custom".
  DeviceKind kind = DeviceKind::endpoint;
  bool forwards = false;  ///< Whether traffic may enter by one link and leave by another.
  Duration latency;       ///< What it adds to traffic that passes through.
  MemoryModel memory;
  AccessModel access;
  CpuModel cpu;
  GpuModel gpu;
  NicModel nic;
  PcieModel pcie;
  SwitchModel switching;
  AcceleratorModel accelerator;
  DriveModel drive;

  /// The link of a NIC or an accelerator is a part, so it is left in `nic_link` for the catalog to
  /// resolve.
  void describe(spec::Fields& fields, spec::Value& nic_link);

  [[nodiscard]] bool is_accelerator() const {
    return kind == DeviceKind::gpu || kind == DeviceKind::accelerator;
  }
  [[nodiscard]] bool has_memory() const {
    return kind == DeviceKind::cpu || kind == DeviceKind::gpu || kind == DeviceKind::cxl_memory ||
           kind == DeviceKind::accelerator || kind == DeviceKind::endpoint;
  }
  [[nodiscard]] bool starts_dma() const {
    return !is_switch() && kind != DeviceKind::cpu && kind != DeviceKind::cxl_memory &&
           kind != DeviceKind::endpoint;
  }
  [[nodiscard]] bool is_switch() const {
    return kind == DeviceKind::pcie_switch || kind == DeviceKind::nvswitch ||
           kind == DeviceKind::network_switch;
  }
};

/// A device of this kind that costs nothing.
DeviceModel default_device(DeviceKind kind);

}  // namespace fabricast
