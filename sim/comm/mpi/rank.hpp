#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "sim/comm/mpi/job.hpp"

namespace fabricast {

/// What a receive or a probe found.
struct Status {
  int source = any_source;  ///< A rank of its communicator.
  int tag = any_tag;
  Bytes size;
};

/// Something that a rank has started and may wait for.
struct Pending {
  bool done = false;
  bool cancelled = false;
  Status status;  ///< Of a receive or a probe that is done.
  Time ended;
  Actor* waiter = nullptr;
  std::string_view name;               ///< For the timeline.
  std::function<std::string()> story;  ///< For a stall: "waits to receive tag 7 from rank 2".

  void finish(Time now);
};

using Request = std::shared_ptr<Pending>;

/// One process of a job, as its own program sees it. Peers are ranks of the communicator, which
/// is the whole job unless another is given.
class Rank {
 public:
  Rank(Job& job, RankId id, Actor& actor) : job_(job), id_(id), actor_(actor) {}

  [[nodiscard]] RankId id() const { return id_; }
  [[nodiscard]] Job& job() const { return job_; }
  [[nodiscard]] const RankBinding& binding() const { return job_.threads().binding(id_); }
  [[nodiscard]] Time now() const { return job_.hardware().engine().now(); }

  Request start_send(const Buffer& buffer, int peer, int tag = 0, Communicator* among = nullptr);
  /// Ends only when the sender has heard that a receive matched it.
  Request start_synchronous_send(const Buffer& buffer, int peer, int tag = 0,
                                 Communicator* among = nullptr);
  /// Takes `any_source` and `any_tag`. The message may be shorter than the buffer.
  Request start_receive(const Buffer& buffer, int peer, int tag = 0, Communicator* among = nullptr);
  /// Ends when such a receive would match, and leaves the message. The receive pays for the search.
  Request start_probe(int peer, int tag = 0, Communicator* among = nullptr);
  Request start_collective(Communicator& among, const Call& call, const MemberBuffers& buffers);
  /// Anything else that ends by calling back.
  Request start(std::string_view name, const std::function<void(Callback done)>& operation);

  void wait(const Request& request);
  void wait_all(std::span<const Request> requests);
  /// Waits until one of them is done, and returns the index of the first that is.
  std::size_t wait_any(std::span<const Request> requests);
  /// Ends a receive or a probe that has not matched. Otherwise it is false, and the request goes
  /// on.
  bool cancel(const Request& request);

  void send(const Buffer& buffer, int peer, int tag = 0) { wait(start_send(buffer, peer, tag)); }
  Status receive(const Buffer& buffer, int peer, int tag = 0) {
    return status_of(start_receive(buffer, peer, tag));
  }
  Status probe(int peer, int tag = 0) { return status_of(start_probe(peer, tag)); }
  void collective(Communicator& among, const Call& call, const MemberBuffers& buffers) {
    wait(start_collective(among, call, buffers));
  }
  void sleep(Duration duration) { actor_.sleep(duration); }

  /// Waits for all the job's ranks, at no cost, and the last one runs `action`. It is the
  /// experimenter's stopwatch, and no part of the simulated program.
  void meet(const std::function<void()>& action);

 private:
  Request start_sending(const Buffer& buffer, int peer, int tag, Communicator* among,
                        bool synchronous);
  /// Makes `request` wait for a message, and returns what the mailbox is to hold for it.
  Receive await_message(const Request& request, int peer, int tag, Communicator* among);
  /// Returns a callback that ends the request.
  [[nodiscard]] Callback finisher(Request request) const;
  Status status_of(const Request& request);
  [[nodiscard]] RankId rank_of(const Communicator& group, int peer) const;
  [[nodiscard]] std::string describe_peer(RankId peer) const;
  [[nodiscard]] std::string describe_wait(std::string_view verb, int tag, RankId source) const;
  void trace(std::string_view name, Time start) const;

  Job& job_;
  RankId id_;
  Actor& actor_;
};

}  // namespace fabricast
