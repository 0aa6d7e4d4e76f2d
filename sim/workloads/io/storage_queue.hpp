#pragma once

#include <list>
#include <map>
#include <optional>
#include <queue>
#include <vector>

#include "sim/comm/verbs/rdma.hpp"
#include "sim/workloads/io/storage_ends.hpp"

namespace fabricast {

enum class StorageOperation { read, write };

/// How the queues of a workload use their drives.
struct StorageAccess {
  StorageOperation operation = StorageOperation::read;
  /// Without it, a GPU's bytes rest in its host's memory, and the GPU copies them.
  bool gpudirect = true;
  Bytes block_size = kibibytes(128);  ///< Of one read or write.

  [[nodiscard]] bool writes() const { return operation == StorageOperation::write; }
};

/// How many queues of a job copy their blocks between a host and a GPU, by what they share.
struct StagedQueues {
  std::map<DeviceId, int> on_gpu;
  std::map<ResourceId, int> on_link;
};

inline constexpr int default_queue_depth = 32;

/// One host thread's queue of reads from one drive, or of writes to it. A drive in another node is
/// reached as in NVMe over Fabrics: a thread there keeps each block in its own memory, and moves it
/// to or from the client by RDMA.
class StorageQueue {
 public:
  /// `number` is its place among the queues of `StorageQueues`. It adds itself to `staged`.
  StorageQueue(HostThreads& threads, Rdma& rdma, StagedQueues& staged, StorageEnds ends, int number,
               StorageAccess access);

  [[nodiscard]] const StorageEnds& ends() const { return ends_; }
  [[nodiscard]] DeviceId source() const { return access_.writes() ? ends_.client : ends_.drive; }
  [[nodiscard]] DeviceId target() const { return access_.writes() ? ends_.drive : ends_.client; }
  [[nodiscard]] bool is_remote() const { return pair_.has_value(); }
  /// What the client's thread spends on each block.
  [[nodiscard]] Duration host_cost() const;

  /// Moves one block by commands. `done` runs when the client knows that the bytes are in `to`.
  void transfer(const Buffer& from, const Buffer& to, Callback done);
  /// Moves many blocks as one flow, which meets the limits that their commands would. The queue
  /// keeps `in_flight` bytes under way, which allows it `max_rate`.
  void stream(const Buffer& from, const Buffer& to, Bytes in_flight, Bandwidth max_rate,
              Callback done);
  /// The part of the drive that limits such a flow, and the rate that it allows.
  [[nodiscard]] spec::Named<Bandwidth> drive_limit() const;

 private:
  /// The bytes of a block for which the drive has no command yet.
  struct WaitingBlock {
    DeviceId host;
    Buffer from;
    Buffer to;
    Callback command_completed;
    Bytes issued;
  };

  [[nodiscard]] const DriveModel& drive() const;
  [[nodiscard]] DeviceId host(RankId thread) const { return threads_.binding(thread).host; }
  void submit(const Buffer& from, const Buffer& to, Callback done);
  void submit_locally(RankId thread, const Buffer& from, const Buffer& to, Callback done);
  void submit_remotely(const Buffer& from, const Buffer& to, Callback done);
  void issue_commands();
  void command(DeviceId host, const Buffer& from, const Buffer& to, const Callback& completed);
  void signal(DeviceId from, DeviceId to, Bytes size, Callback arrived);
  Path local_path(DeviceId memory);
  Path remote_path(const MemoryRegion& server);
  Path drive_path();
  Path copy_path();
  Path copy_path_with_gaps();
  Path with_copy(Path path);
  [[nodiscard]] Path slowed_to(Bandwidth rate, Path path) const;

  HostThreads& threads_;
  Rdma& rdma_;
  Hardware& hardware_;
  std::uint8_t traffic_class_ = hardware_.traffic_class();
  const StagedQueues& staged_queues_;
  StorageEnds ends_;
  StorageAccess access_;
  bool staged_;
  RankId client_;
  RankId server_;
  std::optional<QueuePair> pair_;  ///< From the client to the drive's node.
  std::queue<WaitingBlock, std::list<WaitingBlock>> waiting_;
  int commands_in_flight_ = 0;
};

/// The queues of one job, with their threads.
class StorageQueues {
 public:
  StorageQueues(Hardware& hardware, const std::vector<StorageEnds>& ends, StorageAccess access);
  StorageQueues(const StorageQueues&) = delete;
  StorageQueues& operator=(const StorageQueues&) = delete;

  [[nodiscard]] std::vector<StorageQueue>& all() { return queues_; }
  [[nodiscard]] const std::vector<StorageQueue>& all() const { return queues_; }

 private:
  HostThreads threads_;
  Rdma rdma_{threads_};
  StagedQueues staged_;
  std::vector<StorageQueue> queues_;
};

}  // namespace fabricast
