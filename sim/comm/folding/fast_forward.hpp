#pragma once

#include <queue>
#include <span>
#include <tuple>

#include "sim/comm/collectives/rank_executor.hpp"
#include "sim/comm/folding/closed_form.hpp"

namespace fabricast {

/// Brings a folded schedule's messages to where they would be by now. Nothing has competed so far,
/// so each has run at the rate of the closed form, and none needs to be sent. From then on it
/// passes messages to the library's transport.
class FastForward final : public StepTransport {
 public:
  struct Start {
    int rank = 0;
    Time time;
  };

  FastForward(Engine& engine, const ClosedForm& form, StepTransport& transport)
      : engine_(engine), form_(form), transport_(transport) {}

  /// `starts` are in the order of their times.
  void catch_up(RankExecutor& executor, std::span<const Start> starts);
  void send(Executor& executor, const StepMessage& message, Payload payload) override;

 private:
  struct Past {
    Time time;
    std::uint64_t serial = 0;
    StepMessage message;
    bool arrived = false;  ///< Otherwise it was sent.

    bool operator>(const Past& other) const {
      return std::tie(time, serial) > std::tie(other.time, other.serial);
    }
  };

  void run_until(Executor& executor, Time time);

  Engine& engine_;
  const ClosedForm& form_;
  StepTransport& transport_;
  std::optional<Time> clock_;  // The time that it has reached, while that is in the past.
  std::uint64_t serial_ = 0;
  std::priority_queue<Past, std::vector<Past>, std::greater<>> past_;
};

}  // namespace fabricast
