#pragma once

#include <cstdint>
#include <unordered_map>

#include "base/containers/fifo.hpp"
#include "sim/comm/host/rank_binding.hpp"
#include "sim/engine/engine.hpp"
#include "sim/hardware/memory.hpp"

namespace fabricast {

inline constexpr RankId any_source = -1;
inline constexpr int any_tag = -1;

/// What a receive selects by. Contexts keep communicators, and their collectives, apart.
struct Envelope {
  RankId source = any_source;
  std::int64_t tag = any_tag;
  std::int64_t context = 0;

  [[nodiscard]] bool accepts(const Envelope& message) const {
    return context == message.context && (source == any_source || source == message.source) &&
           (tag == any_tag || tag == message.tag);
  }
};

/// What a mailbox knows of a message. Its sender keeps it until it has been received.
struct Message {
  Envelope envelope;
  RankId target = 0;
  Buffer buffer;  ///< It is the sender's.

  // The mailbox uses these to match the messages of one source in the order of their sending.
  bool has_arrived = false;
  bool is_next = false;
  Message* follower = nullptr;
  Message** latest_of_source = nullptr;
};

struct Receive {
  Envelope wanted;
  Buffer buffer;
  Closure<const Message&> done;
  const void* owner = nullptr;  ///< Names it to `cancel`.
};

struct Match {
  Message* message = nullptr;
  Receive receive;
  bool expected = false;  ///< The receive was posted before the message came.
  int passed_over = 0;    ///< Queue entries that the search looked at in vain.
};

/// One rank's posted receives and unexpected messages, under MPI's ordering rules.
class Mailbox {
 public:
  using OnMatch = Closure<Match&&>;

  /// Notes a message as its sender issues it.
  void announce(Message& message);
  /// Messages may arrive in any order. Those of one source match in the order of `announce`.
  void arrive(Message& message, const OnMatch& on_match);
  void post(Receive receive, const OnMatch& on_match);
  /// Shows it the first message that it accepts and that no receive has taken, once there is one.
  void probe(Receive probe);
  /// Withdraws a receive or a probe. False if it has found its message.
  bool cancel(const void* owner);

 private:
  /// It repeats the envelope, so that a search reads only the queue.
  struct Unexpected {
    Envelope envelope;
    Message* message = nullptr;
  };

  void match(Message& message, const OnMatch& on_match);

  // The last message of each source, or null once that has had its turn to match.
  std::unordered_map<RankId, Message*> latest_;
  Fifo<Receive> posted_;
  Fifo<Receive> probes_;
  Fifo<Unexpected> unexpected_;
};

}  // namespace fabricast
