#pragma once

#include <map>
#include <vector>

#include "sim/workloads/io/storage_queue.hpp"

namespace fabricast {

/// The drives behind the files of a job's ranks. Each rank stripes its reads and writes over its
/// nearest drives, from its host's memory, as the `storage` workload does with `shards`.
class RankStorage {
 public:
  /// `drives` is not empty. A drive that a rank cannot reach is an error at `place`, which is
  /// raised only by the first access.
  RankStorage(const HostThreads& ranks, std::vector<DeviceId> drives, spec::Value place);

  /// `done` runs when the rank knows that all the bytes have been read or written.
  void access(RankId rank, StorageOperation operation, Bytes size, Callback done);

 private:
  /// A rank's queues, which are consecutive.
  struct Stripes {
    std::size_t first = 0;
    std::size_t count = 0;
    std::size_t accesses = 0;
  };

  void lay_out();
  std::vector<StorageQueue>& queues_for(StorageOperation operation);

  const HostThreads& ranks_;
  std::vector<DeviceId> drives_;
  spec::Value place_;
  std::vector<StorageEnds> ends_;
  std::vector<Stripes> stripes_;
  std::map<StorageOperation, StorageQueues> queues_;
};

}  // namespace fabricast
