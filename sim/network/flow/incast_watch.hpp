#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/containers/large_vector.hpp"
#include "sim/network/message.hpp"

namespace fabricast {

/// The note on a heavy incast starts with these words, by which a sweep finds it in a result.
inline constexpr std::string_view incast_note_opening = "Heavy incast";

/// Finds heavy incast, where fair sharing is a poor model. A flow slows to its share at once,
/// whereas a real sender goes on at the rate of its own link until the switch's buffer is full.
///
/// Each port integrates over time the number of messages that it sends, and the number that it
/// receives. So a message's mean share of its two end links is known when it ends, at a constant
/// cost. It is part of an incast if its sender could have sent it several times as fast as its
/// receiver could take it. In an even all-to-all the two shares are equal.
class IncastWatch {
 public:
  explicit IncastWatch(const Machine& machine) : machine_(machine) {}

  void start(Transfers::Ticket ticket, const PreparedMessage& message, Time now);
  void end(Transfers::Ticket ticket, Time now);

  /// Describes the heaviest incast so far, if any would have filled a buffer.
  [[nodiscard]] std::optional<std::string> note() const;

 private:
  /// One direction of a port's link, which its messages share equally.
  struct SharedLink {
    double message_seconds = 0;  ///< The integral of `messages` over time.
    Time updated;
    std::int32_t messages = 0;

    /// Changes the number of messages, and returns the integral so far.
    double add(std::int32_t more, Time now);
  };
  /// Messages that were all on their way to one port at one instant.
  struct Incast {
    Time instant;
    double backlog_bytes = 0;  ///< What would queue in the switches if no sender slowed down.
  };
  struct Port {
    SharedLink out;
    SharedLink in;
    Bandwidth rate;
    Incast latest;
  };
  struct Message {
    HostId from = no_host;  ///< It is `no_host` for a message that stays in its node.
    HostId to = no_host;
    float bytes = 0;
    float seconds_alone = 0;
    Time start;
    double out_start = 0;  ///< These two are the integrals of its end links at its start.
    double in_start = 0;
  };

  const Machine& machine_;
  std::vector<Port> ports_;        // Each is under its host, from the first message on.
  LargeVector<Message> messages_;  // Each is under its ticket.
  Incast heaviest_;
  HostId heaviest_at_ = no_host;
};

}  // namespace fabricast
