#include "models/devices/device_model.hpp"

#include <algorithm>

#include "models/catalog/typical.hpp"
#include "models/devices/keys.hpp"

namespace fabricast {
namespace {

void describe_memory(spec::Fields& fields, MemoryModel& memory) {
  fields.add("memory_bandwidth", memory.bandwidth,
             "What reads and writes of its memory share; unlimited if left out");
  add_time(fields, "memory_latency", memory.latency, "The time of one access to its memory");
}

void describe_cpu(spec::Fields& fields, CpuModel& cpu) {
  static constexpr auto vendor_names =
      std::to_array<spec::Named<CpuVendor>>({{"other", CpuVendor::other},
                                             {"intel", CpuVendor::intel},
                                             {"amd", CpuVendor::amd},
                                             {"arm", CpuVendor::arm}});
  fields.add("vendor", cpu.vendor, vendor_names, "Its maker, on which NCCL's choices depend");
  add_count(fields, "cores", cpu.cores, "Cores in the socket");
  fields.add("copy_bandwidth", cpu.copy_bandwidth, "One core's memcpy; unlimited if left out");
  fields.add("cache_bandwidth", cpu.cache_bandwidth,
             "The same between buffers in its own cache; copy_bandwidth if left out");
  fields.add("reduce_bandwidth", cpu.reduce_bandwidth,
             "Result bytes a second of one core's a += b; unlimited if left out");
  fields
      .add("core_gflops", cpu.core_gflops,
           "What one core sustains in fp64, and twice that in fp32; with 0 arithmetic is free")
      .at_least(0);
  add_time(fields, "io_latency", cpu.io_latency,
           "What it adds to traffic over PCIe that starts or ends in its cores or memory");
  add_time(fields, "post_cost", cpu.post_cost, "What its cores add to a NIC's post_cost");
  cpu.stack.describe(fields);
}

void describe_gpu(spec::Fields& fields, GpuModel& gpu) {
  add_count(fields, "multiprocessors", gpu.multiprocessors, "Streaming multiprocessors");
  fields
      .add("compute_capability", gpu.compute_capability,
           "CUDA's number for its generation, such as 9.0; with 0, NCCL has no cost table for "
           "it")
      .at_least(0)
      .at_most(100);
  add_count(fields, "copy_engines", gpu.copy_engines, "Copies that can run at once");
  add_time(fields, "launch_cost", gpu.launch_cost, "Host time to queue one kernel or copy");
  add_time(fields, "kernel_latency", gpu.kernel_latency,
           "From the head of its stream until a kernel does useful work");
  add_time(fields, "copy_latency", gpu.copy_latency,
           "From the head of its stream until a copy engine moves data");
  add_time(fields, "sync_latency", gpu.sync_latency,
           "From the end of a stream's work until the waiting host sees it");
  add_time(fields, "block_latency", gpu.block_latency,
           "For a thread block to see a flag in memory, meet at a barrier and go on");
  fields
      .add("store_size", gpu.store_size, "The largest packet that a kernel's stores put on a link")
      .above(Bytes(0));
  fields.add("block_bandwidth", gpu.block_bandwidth,
             "What one thread block can copy to a peer; unlimited if left out");
  fields.add("mapped_bandwidth", gpu.mapped_bandwidth,
             "CPU stores into its memory through the PCIe BAR (GDRCopy); unlimited if left out");
  fields.add("peer_read_bandwidth", gpu.peer_read_bandwidth,
             "What one transfer of a NIC can read from its memory; unlimited if left out");
  add_time(fields, "peer_read_latency", gpu.peer_read_latency,
           "What its peer-to-peer protocol adds to the start of such a read");
  add_time(fields, "graph_latency", gpu.graph_latency,
           "What each replay of a graph adds to the time of its kernels");
  fields.add("memory_capacity", gpu.memory_capacity, "What its memory holds; unknown if left out")
      .above(Bytes(0));
  fields.add("library", gpu.library, "The library that `nccl` means on it, such as `rccl`");
  gpu.gemm.describe(fields);
}

void describe_switch(spec::Fields& fields, SwitchModel& switching) {
  fields
      .add("reduction_efficiency", switching.reduction_efficiency,
           "The share of link goodput that reduction in the switch sustains; 0 if it cannot reduce")
      .at_least(0)
      .at_most(1);
  add_time(fields, "reduction_latency", switching.reduction_latency,
           "What a reduction adds to the switch's latency");
}

void describe_ports(spec::Fields& fields, SwitchModel& switching) {
  fields.add("ports", switching.ports, "The most ports that it can have")
      .at_least(4)
      .at_most(largest_count);
  fields.add("throughput", switching.throughput,
             "The sum of its ports' rates. With `ports`, it gives a fat tree's default `radix`");
}

void describe_buffers(spec::Fields& fields, SwitchModel& switching) {
  static constexpr auto forwarding_names = std::to_array<spec::Named<SwitchForwarding>>(
      {{"cut-through", SwitchForwarding::cut_through},
       {"store-and-forward", SwitchForwarding::store_and_forward}});
  const auto add_size = [&](std::string_view key, std::optional<Bytes>& size,
                            std::string_view help) -> spec::Field& {
    return fields.add(key, size, help).at_most(gibibytes(1024));
  };
  fields.add("forwarding", switching.forwarding, forwarding_names,
             "With packets, whether it passes one on before all of it has come");
  add_size("buffer", switching.buffer, "With packets, what all its queues share").above(Bytes(0));
  add_size("port_buffer", switching.port_buffer,
           "What one lane of one port holds at most; by default it follows from the transport");
  add_size("ecn_min", switching.ecn_min,
           "The queue above which it begins to mark packets; by default it suits the congestion "
           "control");
  add_size("ecn_max", switching.ecn_max, "The queue above which it marks them all");
  fields
      .add("ecn_probability", switching.ecn_probability,
           "The part that it marks just below `ecn_max`")
      .at_least(0)
      .at_most(1);
  add_size("pfc_xoff", switching.pfc_xoff,
           "What it holds from one input port before it pauses that; by default an eighth of its "
           "free buffer")
      .above(Bytes(0));
  add_size("pfc_xon", switching.pfc_xon,
           "What that must fall below before it resumes; by default two packets less");
  add_size("pfc_headroom", switching.pfc_headroom,
           "What it takes from a port after pausing it; by default all that can still come");
}

void describe_translation(spec::Fields& fields, TranslationModel& translation) {
  add_time(fields, "translation_time", translation.firmware_time,
           "For its firmware to find the physical page of one arriving packet; 0 if hardware does");
  fields.add("translation_packet", translation.packet, "The largest such packet").above(Bytes(0));
  fields.add("tlb_entries", translation.tlb_entries, "Pages that it translates without firmware")
      .at_least(0);
  add_time(fields, "tlb_time", translation.tlb_time, "For a packet to such a page");
  fields.add("host_page", translation.host_page, "A page of host memory").above(Bytes(0));
  fields.add("gpu_page", translation.gpu_page, "A page of GPU memory").above(Bytes(0));
}

void describe_nic(spec::Fields& fields, NicModel& nic, spec::Value& link) {
  fields.add("link", link, "The port's own link, which the network may replace").section("link");
  add_time(fields, "post_cost", nic.post_cost,
           "Host time to write one work request and ring the doorbell");
  add_time(fields, "driver_cost", nic.driver_cost,
           "What the verbs driver adds to post_cost; MPI goes around the driver");
  add_time(fields, "plugin_cost", nic.plugin_cost,
           "What its software adds to each message of NCCL's proxy thread");
  fields.add("message_rate", nic.message_rate, "Messages a second; unlimited if left out");
  fields.add("inline_limit", nic.inline_limit,
             "Payloads up to this size ride in the work request and need no DMA read");
  fields.add("inline_bandwidth", nic.inline_bandwidth,
             "The rate of the core's stores that carry such payloads; unlimited if left out");
  add_time(fields, "fetch_latency", nic.fetch_latency,
           "The time to start a DMA read, besides the way to memory and back");
  add_time(fields, "transit_latency", nic.transit_latency,
           "What it adds, in place of latency, when it forwards from one network link to another");
  fields.add("matches_tags", nic.matches_tags,
             "Whether MPI leaves tag matching and rendezvous to it by default");
  add_time(fields, "atomic_latency", nic.atomic_latency,
           "What an atomic takes, besides reading its word");
  fields.add("caches_atomics", nic.caches_atomics,
             "Whether atomics on one word follow at the message rate, not one read apart");
  fields.add("pooled", nic.pooled,
             "Whether it is a CXL port, whose hosts talk only through the memory of a pool");
  describe_translation(fields, nic.translation);
  nic.packets.describe(fields);
}

}  // namespace

Duration TranslationModel::packet_time(Bytes buffer, Bytes page) const {
  if (tlb_entries == 0) return firmware_time;
  const double pages = static_cast<double>(ceil_div(std::max(buffer, Bytes(1)), page));
  const double missed = std::max(0.0, 1 - tlb_entries / pages) * std::min(1.0, packet / page);
  return tlb_time * (1 - missed) + firmware_time * missed;
}

DeviceModel default_device(DeviceKind kind) {
  DeviceModel device;
  device.kind = kind;
  // A socket is a PCIe root complex, which joins its ports to each other.
  device.forwards = device.is_switch() || kind == DeviceKind::cpu;
  return device;
}

void DeviceModel::describe(spec::Fields& fields, spec::Value& nic_link) {
  fields.add("kind", kind, device_kind_names, "What the device is").required();
  if (kind != DeviceKind::endpoint) catalog::describe_assume_typical(fields);
  add_time(fields, "latency", latency, "What it adds to traffic that passes through");
  fields.add("forwards", forwards, "Whether traffic may enter by one link and leave by another");
  if (has_memory()) describe_memory(fields, memory);
  if (kind == DeviceKind::cpu) describe_cpu(fields, cpu);
  if (kind == DeviceKind::gpu) describe_gpu(fields, gpu);
  if (has_memory()) access.describe_memory(fields);
  if (kind == DeviceKind::cpu) access.describe_cpu(fields);
  if (kind == DeviceKind::gpu) access.describe_gpu(fields);
  if (kind == DeviceKind::nic) describe_nic(fields, nic, nic_link);
  if (is_accelerator()) {
    fields.add("link", nic_link, "In a node with no NIC, the link by which it joins the network")
        .section("link");
  }
  if (kind == DeviceKind::network_switch) {
    describe_ports(fields, switching);
    describe_buffers(fields, switching);
  }
  if (kind == DeviceKind::accelerator) accelerator.describe(fields);
  if (kind == DeviceKind::nvme) drive.describe(fields, memory.bandwidth);
  if (kind == DeviceKind::nvswitch || kind == DeviceKind::network_switch) {
    describe_switch(fields, switching);
  } else if (kind != DeviceKind::endpoint) {
    pcie.describe_ports(fields);
    if (kind == DeviceKind::cpu) pcie.describe_root(fields);
    if (kind == DeviceKind::pcie_switch) pcie.describe_switch(fields);
    if (starts_dma()) pcie.describe_engine(fields);
  }
}

}  // namespace fabricast
