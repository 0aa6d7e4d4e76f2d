#include "sim/comm/folding/fast_forward.hpp"

#include <algorithm>
#include <utility>

namespace fabricast {

void FastForward::catch_up(RankExecutor& executor, std::span<const Start> starts) {
  for (const auto& [rank, time] : starts) {
    run_until(executor.thread_blocks(), time);
    clock_ = time;
    executor.start(rank);
  }
  run_until(executor.thread_blocks(), engine_.now());
  clock_.reset();
}

void FastForward::run_until(Executor& executor, Time time) {
  while (!past_.empty() && past_.top().time <= time) {
    const Past next = past_.top();
    past_.pop();
    clock_ = next.time;
    if (next.arrived) {
      executor.delivered(next.message, nullptr);
    } else {
      executor.sent(next.message.from);
    }
  }
}

void FastForward::send(Executor& executor, const StepMessage& message, Payload payload) {
  const Time now = engine_.now();
  if (!clock_ || *clock_ == now) return transport_.send(executor, message, std::move(payload));
  const ClosedForm::MessageTimes times = form_.times_of(message);
  const Time drained = *clock_ + times.sending;
  if (drained > now) {
    StepMessage rest = message;
    rest.size = message.size * ((drained - now) / (drained - *clock_));
    transport_.skip(message, message.size - rest.size);
    return transport_.send(executor, rest, nullptr);
  }
  past_.push({drained, serial_++, message});
  transport_.skip(message, message.size);
  const Time arrival = *clock_ + times.arrival;
  if (arrival <= now) return past_.push({arrival, serial_++, message, true});
  engine_.at(engine_.critical_path().stretched_to(arrival, form_.totals().causes),
             [&executor, message] { executor.delivered(message, nullptr); });
}

}  // namespace fabricast
