#include "sim/comm/mpi/mailbox.hpp"

#include <algorithm>
#include <utility>

namespace fabricast {

void Mailbox::announce(Message& message) {
  Message*& latest = latest_[message.envelope.source];
  message.is_next = latest == nullptr;
  if (latest != nullptr) latest->follower = &message;
  latest = &message;
  message.latest_of_source = &latest;
}

void Mailbox::arrive(Message& message, const OnMatch& on_match) {
  message.has_arrived = true;
  for (Message* next = &message; next != nullptr && next->is_next && next->has_arrived;) {
    Message& due = *std::exchange(next, next->follower);
    if (next == nullptr) {
      *due.latest_of_source = nullptr;
    } else {
      next->is_next = true;
    }
    match(due, on_match);
  }
}

void Mailbox::match(Message& message, const OnMatch& on_match) {
  const auto found = std::ranges::find_if(
      posted_, [&](const Receive& receive) { return receive.wanted.accepts(message.envelope); });
  if (found != posted_.end()) {
    const auto passed_over = static_cast<int>(found - posted_.begin());
    return on_match({&message, posted_.take(found), true, passed_over});
  }
  unexpected_.push({message.envelope, &message});
  for (Receive& waiting : std::exchange(probes_, {})) probe(std::move(waiting));
}

void Mailbox::probe(Receive probe) {
  for (const auto& [envelope, message] : unexpected_)
    if (probe.wanted.accepts(envelope)) return probe.done(*message);
  probes_.push(std::move(probe));
}

bool Mailbox::cancel(const void* owner) {
  for (Fifo<Receive>* queue : {&posted_, &probes_}) {
    const auto owned = std::ranges::find(*queue, owner, &Receive::owner);
    if (owned == queue->end()) continue;
    queue->take(owned);
    return true;
  }
  return false;
}

void Mailbox::post(Receive receive, const OnMatch& on_match) {
  const auto found = std::ranges::find_if(
      unexpected_, [&](const Unexpected& each) { return receive.wanted.accepts(each.envelope); });
  if (found == unexpected_.end()) return posted_.push(std::move(receive));
  const auto passed_over = static_cast<int>(found - unexpected_.begin());
  on_match({unexpected_.take(found).message, std::move(receive), false, passed_over});
}

}  // namespace fabricast
