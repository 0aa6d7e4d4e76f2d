#pragma once

#include <optional>
#include <vector>

#include "sim/comm/verbs/rdma.hpp"
#include "sim/workloads/io/storage_ends.hpp"

namespace fabricast {

/// One host thread's queue of reads from one drive. A drive in another node is reached as in NVMe
/// over Fabrics: a thread there reads into its own memory, and writes the bytes back by RDMA.
class StorageQueue {
 public:
  /// Two for each queue: the reader's thread, and one beside the drive.
  static std::vector<RankBinding> bindings_for(Hardware& hardware,
                                               const std::vector<StorageEnds>& queues);

  /// `number` is its place among those queues. Without `direct`, bytes for a GPU rest in its host's
  /// memory, and the GPU copies them.
  StorageQueue(HostThreads& threads, Rdma& rdma, StorageEnds ends, int number, bool direct);

  [[nodiscard]] const StorageEnds& ends() const { return ends_; }
  [[nodiscard]] bool is_remote() const { return pair_.has_value(); }
  /// What the reader's thread spends on each read.
  [[nodiscard]] Duration host_cost() const;

  /// `done` runs when the reader knows that the bytes are in `to`.
  void read(const Buffer& from, const Buffer& to, Callback done);

 private:
  [[nodiscard]] const DriveModel& drive() const;
  void read_locally(RankId reader, const Buffer& from, const Buffer& to, Callback done);
  void read_remotely(const Buffer& from, const Buffer& to, Callback done);
  void command(DeviceId host, const Buffer& from, const Buffer& to, Callback completed);
  void signal(DeviceId from, DeviceId to, Bytes size, Callback arrived);

  HostThreads& threads_;
  Rdma& rdma_;
  Hardware& hardware_;
  std::uint8_t traffic_class_ = hardware_.traffic_class();
  StorageEnds ends_;
  bool staged_;
  RankId client_;
  RankId server_;
  std::optional<QueuePair> pair_;  ///< From the reader to the drive's node.
};

}  // namespace fabricast
