#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "sim/comm/mpi/job.hpp"
#include "sim/comm/nccl/p2p.hpp"
#include "sim/ops/grouped_send.hpp"

namespace fabricast::ops {

/// Send and receive operations without payloads, by the job's library. Each call reports back from
/// a later event.
class Messages {
 public:
  /// It is told the size of the message and, if that is buffered, when its send began.
  using Received = Closure<Bytes, Time>;

  /// With `buffered`, which NCCL requires, a send never waits for its receive. Otherwise it is
  /// MPI's standard send.
  Messages(Job& job, bool buffered);

  /// `done` runs when the last byte has left.
  void send(const Envelope& envelope, RankId target, Bytes size, Callback done);
  /// It takes a message of any size, though it expects one of `size`.
  void receive(RankId rank, const Envelope& wanted, Bytes size, Received done);

  /// These two do the same for `width` consecutive ranks that keep in step, each with its own peer
  /// among as many others. They report when all are done. Sends must be buffered.
  void send_each(const Envelope& envelope, RankId target, int width, Bytes size, Callback done);
  void receive_each(RankId rank, const Envelope& wanted, int width, Bytes size, Received done);

 private:
  struct TimedMessage : Message {
    Time start;
  };

  [[nodiscard]] Buffer buffer_of(RankId rank, Bytes size) const;
  [[nodiscard]] P2pSend nccl_send(RankId source, RankId target, Bytes size) const;
  GroupedSend* grouped(RankId source, RankId target, int width, Bytes size);
  Callback announce(const Envelope& envelope, RankId target, Bytes size);
  void post(RankId rank, const Envelope& wanted, Callback end_kernel, Received done);
  void transmit(RankId source, RankId target, Bytes size, Callback sent, Callback arrived);
  void deliver(const Match& match);

  Job& job_;
  Engine& engine_;
  std::optional<P2p> nccl_;
  std::map<std::tuple<RankId, RankId, int, Bytes>, GroupedSend> grouped_sends_;
  std::vector<Mailbox> mailboxes_;  // There are none unless sends are buffered.
  StablePool<TimedMessage> in_flight_;
};

}  // namespace fabricast::ops
