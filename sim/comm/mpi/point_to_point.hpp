#pragma once

#include <vector>

#include "base/containers/pool.hpp"
#include "models/libraries/library_model.hpp"
#include "sim/comm/mpi/mailbox.hpp"
#include "sim/comm/verbs/rdma.hpp"

namespace fabricast {

/// Tagged messages, as an MPI library sends them.
///
/// A small message is eager: it goes at once to a bounce buffer of the receiver's host, which
/// copies it out when it matches. A large one sends only its envelope; when that matches, the
/// receiver fetches the bytes and tells the sender. The places of the two buffers decide how.
class PointToPoint {
 public:
  PointToPoint(HostThreads& threads, Rdma& rdma, MpiModel model, bool gpudirect);

  /// `sent` runs when the buffer may be reused and, if `synchronous`, a receive has matched.
  void send(const Envelope& envelope, RankId target, const Buffer& buffer, Callback sent,
            bool synchronous = false);
  void receive(RankId rank, Receive receive);
  Mailbox& mailbox(RankId rank) { return mailboxes_[rank]; }

 private:
  /// A message from its send to the end of its receive.
  struct InFlight : Message {
    bool eager = false;
    bool offloaded = false;  ///< Whether the NIC matched it, and not the host.
    Callback sent;
    Buffer destination;  ///< This and `received` come from the receive that it matches.
    Closure<const Message&> received;
    Payload bounce;         ///< An eager message's bytes, in the receiver's host memory.
    Callback acknowledged;  ///< It runs when a synchronous eager sender learns of the match.
  };

  void send_eager(InFlight& message);
  void transmit_eager(InFlight& message, const Buffer& from, Callback sent);
  /// These two return callbacks. The first hands the message to its mailbox, and the second ends
  /// its receive.
  Callback arrival(InFlight& message);
  Callback completion(InFlight& message);
  void matched(Match&& match);
  void deliver_eager(InFlight& message, Duration search);
  void rendezvous(InFlight& message, Duration search);
  void fetch(InFlight& message);
  void end_fetch(InFlight& message);
  void fetch_direct(const InFlight& message, Callback done);
  void fetch_staged(const InFlight& message, Callback done);
  void stage_chunk(const InFlight& message, Bytes offset, const Callback& chunk_done);
  /// An empty message, by shared memory or the network.
  void notify(RankId from, RankId to, Callback arrived);
  void share_memory(RankId from, RankId to, Bytes size, Callback arrived);

  /// Whether the rank's NIC matches the messages that come from `peer`.
  bool nic_matches(RankId rank, RankId peer);
  /// The NICs that the receiver reads a message through.
  int rails_for(const InFlight& message);
  /// One core's copy into or out of the bounce buffer of an eager message.
  [[nodiscard]] Duration bounce_copy(RankId rank, const Message& message) const;
  [[nodiscard]] bool same_node(RankId a, RankId b) const;
  [[nodiscard]] bool on_gpu(const Buffer& buffer) const;
  [[nodiscard]] Buffer host_buffer(RankId rank, Bytes size, const Payload& memory) const;

  HostThreads& threads_;
  Hardware& hardware_;
  Rdma& rdma_;
  MpiModel model_;
  bool gpudirect_;
  std::vector<Mailbox> mailboxes_;
  StablePool<InFlight> in_flight_;
};

}  // namespace fabricast
