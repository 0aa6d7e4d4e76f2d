#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "sim/comm/host/host_threads.hpp"

namespace fabricast {

/// A reliable connection between two ranks on different nodes, over one NIC of each.
struct QueuePair {
  RankId local = 0;
  RankId remote = 0;
  DeviceId local_port = no_device;
  DeviceId remote_port = no_device;
  std::uint8_t traffic_class = 0;

  [[nodiscard]] QueuePair reversed() const {
    return {remote, local, remote_port, local_port, traffic_class};
  }
  [[nodiscard]] Connection connection() const;
  auto operator<=>(const QueuePair&) const = default;
};

/// The verbs of one job: it gives ranks their NICs and queue pairs, and posts their work requests.
/// Each call starts once the host has paid for posting it.
class Rdma {
 public:
  explicit Rdma(HostThreads& threads)
      : threads_(threads),
        hardware_(threads.hardware()),
        own_ports_(threads.bindings().size(), no_device) {}

  /// Over each rank's own NIC. `rail` counts on from there through the other NICs of its node.
  QueuePair connect(RankId local, RankId remote, int rail = 0);
  int rails_of(RankId rank);
  /// The local NIC.
  [[nodiscard]] const NicModel& nic(const QueuePair& pair) const;
  /// Host time to write one work request and ring the doorbell.
  [[nodiscard]] Duration bare_post_cost(const QueuePair& pair) const;
  /// The same through the NIC's verbs driver.
  [[nodiscard]] Duration post_cost(const QueuePair& pair) const;
  /// Whether these bytes would ride in the work request.
  [[nodiscard]] bool goes_inline(const QueuePair& pair, const Buffer& from) const;

  /// Writes a local buffer into a remote one. `sent` may be empty.
  void put(const QueuePair& pair, const Buffer& from, const Buffer& to, Callback sent,
           Callback arrived);
  /// Reads a remote buffer into a local one.
  void get(const QueuePair& pair, const Buffer& from, const Buffer& to, Callback arrived);
  /// A message of headers alone, to the remote host.
  void notify(const QueuePair& pair, Callback arrived);
  /// The remote NIC tells `origin`, the local device that issued a put, that it has landed.
  void acknowledge(const QueuePair& pair, DeviceId origin, Callback arrived);

  /// Takes the operands of an atomic to the remote NIC.
  void request_atomic(const QueuePair& pair, DeviceId origin, Bytes size, Callback arrived);
  /// The remote NIC reads the word, makes the `change`, and replies.
  void execute_atomic(const QueuePair& pair, const Buffer& word, DeviceId origin, Callback change,
                      Callback replied);

 private:
  struct PairHash {
    std::size_t operator()(const QueuePair& pair) const noexcept;
  };

  DeviceId own_port(RankId rank) {
    if (own_ports_[rank] == no_device) own_ports_[rank] = choose_port(rank);
    return own_ports_[rank];
  }
  DeviceId choose_port(RankId rank);
  const std::vector<DeviceId>& rails(RankId rank);
  DirectionId root_port(DeviceId host, DeviceId nic);
  Nic& local_nic(const QueuePair& pair) const { return hardware_.nic(pair.local_port); }
  [[nodiscard]] DeviceId host(RankId rank) const { return threads_.binding(rank).host; }

  HostThreads& threads_;
  Hardware& hardware_;
  std::vector<DeviceId> own_ports_;
  std::unordered_map<QueuePair, SendQueue, PairHash> send_queues_;
  std::map<RankId, std::vector<DeviceId>> rails_;
};

}  // namespace fabricast
