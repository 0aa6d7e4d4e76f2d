#pragma once

#include <unordered_map>

#include "sim/comm/nccl/graph_rates.hpp"

namespace fabricast {

/// The arguments of one ncclSend.
struct P2pSend {
  DeviceId from = no_device;
  DeviceId to = no_device;
  Bytes size;
  /// The number of sends that the same kernel makes, which divide its channels among them.
  int group_size = 1;
  /// With `automatic`, the size decides between LL and Simple. Between nodes it is always Simple.
  Protocol protocol = Protocol::automatic;
};

/// The channels that a communicator divides among the peers of each GPU.
struct P2pChannels {
  int ranks = 2;
  int total = 64;
  bool spans_nodes = false;

  /// Describes a communicator of just the two ends of each send.
  P2pChannels() = default;
  explicit P2pChannels(const GraphRates& rates);
};

/// NCCL's point-to-point sends within one communicator. A send is limited by the channels that it
/// is given. Between nodes it also waits for its GPU's proxy thread, and inside a node the receiver
/// has to copy the last slot of the channel's buffer. Matching it to a receive is left to the
/// caller.
class P2p {
 public:
  struct Transfer {
    Path path;
    Traffic traffic;
    bool by_proxy = false;
  };

  P2p(Hardware& hardware, const NcclModel& model, P2pChannels channels = {});

  /// The time from the launch of a kernel of sends and receives on this GPU until it can send.
  [[nodiscard]] Duration kernel_start(DeviceId gpu) const;
  [[nodiscard]] Protocol protocol_of(const P2pSend& send) const;
  /// This is a fraction where several sends share a channel.
  [[nodiscard]] double channels_of(const P2pSend& send) const;

  /// Makes one end of a send that is no part of a collective hold its channels' multiprocessors on
  /// `gpu`. The result releases them, and then runs `then`.
  Callback hold_channels(DeviceId gpu, const P2pSend& send, Callback then);

  /// Sends that pass through pooled memory have no closed form, since their paths do not fall into
  /// the same pieces as others.
  [[nodiscard]] bool has_closed_form(std::span<const DeviceId> gpus) const;
  /// The path of a send and what NCCL adds to it, but for the wait for the proxy thread.
  Transfer transfer(const P2pSend& send);
  /// What each send that a GPU's proxy thread has yet to post adds to that wait.
  [[nodiscard]] Duration peer_cost() const { return model_.peer_cost; }
  std::uint64_t queue_pair(DeviceId from, DeviceId to) { return transport_.queue_pair({from, to}); }

  /// Starts a send now. `sent`, which may be empty, runs when the last byte has left, and `arrived`
  /// when it is in the receiver's buffer.
  void send(const P2pSend& send, Callback sent, Callback arrived);
  /// Does the same without allocating callbacks, for callers that make millions of sends. Only
  /// the bytes that are `left` of it travel.
  void send(const P2pSend& send, Bytes left, TransferListener& listener,
            TransferListener::Token token);

 private:
  Transfer begin(const P2pSend& send);
  [[nodiscard]] bool is_remote(const P2pSend& send) const;
  [[nodiscard]] Bytes slot_of(const P2pSend& send) const;
  [[nodiscard]] int channels_per_peer(const P2pSend& send) const;
  Duration wait_for_proxy(Time& free);

  Hardware& hardware_;
  const NcclModel& model_;
  Transport transport_;
  P2pChannels channels_;
  /// When each GPU's proxy thread can turn to its next send, and to its next receive.
  std::unordered_map<DeviceId, Time> next_send_;
  std::unordered_map<DeviceId, Time> next_receive_;

  /// The channels that each GPU's sends and receives need. Beyond `max_channels`, they share them.
  std::unordered_map<DeviceId, int> channels_needed_;
  PreparedMessage prepared_;
};

}  // namespace fabricast
