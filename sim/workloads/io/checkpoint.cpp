#include "sim/workloads/io/checkpoint.hpp"

namespace fabricast {

std::optional<Duration> checkpoint_time(const WorkloadContext& context,
                                        std::span<const DeviceId> gpus, Bytes shard,
                                        const spec::Value& place, StorageOperation operation) {
  const Machine& machine = context.system.machine;
  const std::vector<DeviceId> drives = all_drives(machine);
  if (drives.empty()) return std::nullopt;

  Hardware hardware(context.system, Fidelity::flow, context.settings.seed, nullptr);
  const std::vector<StorageEnds> ends = stripe_over_nearest(machine, gpus, drives);
  for (const StorageEnds& each : ends) check_storage_ends(hardware, each, place);
  StorageQueues queues(hardware, ends, {.operation = operation});
  Time end;
  for (StorageQueue& queue : queues.all()) {
    const Bytes size = queue.ends().part_of(shard);
    queue.stream({queue.source(), size}, {queue.target(), size}, size, unlimited_bandwidth,
                 [&] { end = hardware.engine().now(); });
  }
  hardware.engine().run();
  return end.since_start();
}

}  // namespace fabricast
