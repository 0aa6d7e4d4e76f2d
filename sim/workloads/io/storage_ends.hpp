#pragma once

#include <optional>
#include <span>
#include <vector>

#include "sim/workloads/framework/workload.hpp"

namespace fabricast {

/// A drive, and the GPU or CPU whose memory one queue reads into or writes from.
struct StorageEnds {
  DeviceId drive = no_device;
  DeviceId client = no_device;
  /// The queue moves the part of the client's bytes between these fractions.
  double start = 0;
  double end = 1;

  [[nodiscard]] Bytes part_of(Bytes size) const { return size * end - size * start; }
};

/// The keys of a `storage` workload that decide its queues.
struct StorageLayout {
  spec::Value drives;
  spec::Value clients;
  std::optional<MemoryKind> memory;
  bool shards = false;
};

/// Without `shards`, the two lists spread over each other in even blocks. Errors about the workload
/// as a whole are placed at `value`.
std::vector<StorageEnds> read_storage_ends(Hardware& hardware, const spec::Value& value,
                                           const StorageLayout& layout);

std::vector<DeviceId> all_drives(const Machine& machine);

/// Stripes each client over the drives of its own node. Clients whose nodes have none share the
/// drives of the storage nodes, which are those without GPUs, or else all the drives. The drives
/// that a set of clients shares all get equal loads. `drives` is not empty.
std::vector<StorageEnds> stripe_over_nearest(const Machine& machine,
                                             std::span<const DeviceId> clients,
                                             std::span<const DeviceId> drives);

/// Fails at `place` unless both ends have a host, and there is a route between them.
void check_storage_ends(Hardware& hardware, const StorageEnds& ends, const spec::Value& place);

}  // namespace fabricast
