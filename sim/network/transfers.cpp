#include "sim/network/transfers.hpp"

#include <algorithm>
#include <utility>

namespace fabricast {

std::uint32_t Transfers::new_record(const UnloadedTime& alone, TransferListener* listener) {
  const std::uint32_t index = records_.acquire();
  Record& record = records_[index];
  record.alone = alone;
  record.critical_path = engine_.critical_path();
  record.listener = listener;
  record.transfers = 1;
  return index;
}

Transfers::Ticket Transfers::open(const UnloadedTime& alone, Callback sent, Callback arrived) {
  const std::uint32_t index = new_record(alone, nullptr);
  records_[index].sent = std::move(sent);
  records_[index].arrived = std::move(arrived);
  return transfers_.put({.record = index});
}

Transfers::Ticket Transfers::open(const UnloadedTime& alone, TransferListener& listener,
                                  TransferListener::Token token, bool may_share) {
  Record* latest = latest_record_ == none ? nullptr : &records_[latest_record_];
  if (latest != nullptr && may_share && latest->critical_path.is(engine_.critical_path()) &&
      latest->listener == &listener && latest->alone == alone) {
    ++latest->transfers;
  } else {
    latest_record_ = new_record(alone, &listener);
  }
  return transfers_.put({.record = latest_record_, .token = token});
}

/// Returns false if the transfer heads a new batch, whose event the caller schedules next.
bool Transfers::join(Batch& batch, Ticket ticket) {
  transfers_[ticket].next = none;
  if (batch.first == none || batch.events_scheduled != engine_.events_scheduled()) {
    batch = {ticket, ticket, engine_.events_scheduled() + 1};
    return false;
  }
  transfers_[std::exchange(batch.last, ticket)].next = ticket;
  return true;
}

void Transfers::drained(Ticket ticket) {
  const Record& record = records_[transfers_[ticket].record];
  record.critical_path.prefetch();
  __builtin_prefetch(record.alone.flight.data());
  if (join(draining_, ticket)) return;
  engine_.at_once([this, first = ticket] {
    if (draining_.first == first) draining_.first = none;
    for (Ticket each = first; each != none;) finish(std::exchange(each, transfers_[each].next));
  });
}

void Transfers::finish(Ticket ticket) {
  ++ended_;
  const Transfer transfer = transfers_[ticket];
  Record& record = records_[transfer.record];
  account_for(transfer);
  engine_.adopt(ending_.drained);
  const bool awaited = record.listener != nullptr || record.arrived;
  if (observer_ && awaited) observer_(ticket, ending_.arrived.end());
  if (record.listener != nullptr) {
    if (!join(arriving_, ticket)) engine_.at(ending_.arrived, [this, ticket] { arrive(ticket); });
    record.listener->sent(transfer.token);
    return;
  }
  if (awaited) engine_.at(std::move(ending_.arrived), std::exchange(record.arrived, nullptr));
  const Callback sent = std::exchange(record.sent, nullptr);
  close(ticket);
  if (sent) sent();
}

void Transfers::leave(Ticket ticket) {
  const Transfer transfer = transfers_[ticket];
  Record& record = records_[transfer.record];
  add_drain(record.critical_path, record.alone, transfer.held_at);
  engine_.adopt(record.critical_path);
  if (record.listener != nullptr) return record.listener->sent(transfer.token);
  if (const Callback sent = std::exchange(record.sent, nullptr)) sent();
}

/// Whatever its flight took beyond its time alone was spent in queues.
void Transfers::land(Ticket ticket, Time arrival) {
  ++ended_;
  Transfer& transfer = transfers_[ticket];
  Record& record = records_[transfer.record];
  CriticalPath path = record.critical_path.with(record.alone.flight);
  if (path.end() > arrival) path = record.critical_path.stretched_to(arrival, record.alone.flight);
  const bool was_held = transfer.held_at != no_resource_class;
  path.add({category_at(was_held ? Cause::contention : Cause::latency,
                        was_held ? transfer.held_at : record.alone.narrowest),
            arrival - path.end()});
  transfer.next = none;
  if (record.listener != nullptr)
    return engine_.at(std::move(path), [this, ticket] { arrive(ticket); });
  if (record.arrived) engine_.at(std::move(path), std::exchange(record.arrived, nullptr));
  close(ticket);
}

void Transfers::account_for(const Transfer& transfer) {
  if (ending_.record == transfer.record && ending_.held_at == transfer.held_at &&
      ending_.drained.end() == engine_.now())
    return;
  Record& record = records_[transfer.record];
  const UnloadedTime& alone = record.alone;
  arriving_.first = none;
  ending_.record = transfer.record;
  ending_.held_at = transfer.held_at;
  // A path that has one owner grows in place.
  ending_.drained = record.transfers == 1 ? std::move(record.critical_path) : record.critical_path;
  add_drain(ending_.drained, alone, transfer.held_at);
  ending_.arrived = ending_.drained.with(alone.flight);
  if (alone.detour > Duration(0) && alone.narrowest != no_resource_class)
    ending_.arrived.add({category_at(Cause::latency, alone.narrowest), alone.detour});
}

/// Whatever a transfer took beyond its time alone is contention.
void Transfers::add_drain(CriticalPath& critical_path, const UnloadedTime& alone,
                          ResourceClass held_at) const {
  const Duration taken = engine_.now() - critical_path.end();
  const Duration serialising = std::min(taken, alone.serialising);
  const Duration held_back = std::min(taken - serialising, alone.held_back);
  const Duration beyond = taken - serialising - held_back;
  // Sizes round to whole bytes and times to picoseconds, which is no contention.
  const bool contended = beyond > nanoseconds(1);
  critical_path.add({category_at(Cause::serialisation, alone.narrowest), serialising});
  critical_path.add({alone.awaits_replies ? categories::devices : categories::software, held_back});
  critical_path.add(
      {category_at(contended ? Cause::contention : Cause::serialisation,
                   contended && held_at != no_resource_class ? held_at : alone.narrowest),
       beyond});
}

void Transfers::arrive(Ticket first) {
  if (arriving_.first == first) arriving_.first = none;
  const CriticalPath critical_path = engine_.critical_path();
  for (Ticket ticket = first; ticket != none;) {
    const Transfer transfer = transfers_[ticket];
    TransferListener& listener = *records_[transfer.record].listener;
    close(std::exchange(ticket, transfer.next));
    engine_.adopt(critical_path);
    listener.arrived(transfer.token);
  }
}

void Transfers::close(Ticket ticket) {
  const std::uint32_t index = transfers_[ticket].record;
  transfers_.release(ticket);
  if (--records_[index].transfers > 0) return;
  records_[index].critical_path = {};
  records_.release(index);
  if (latest_record_ == index) latest_record_ = none;
  if (ending_.record == index) ending_.record = none;
}

void Transfers::interrupt(Ticket ticket, double done) {
  Record& record = records_[transfers_[ticket].record];
  record.alone.serialising = record.alone.serialising * done;
  record.alone.held_back = record.alone.held_back * done;
  add_drain(record.critical_path, record.alone,
            std::exchange(transfers_[ticket].held_at, no_resource_class));
}

}  // namespace fabricast
