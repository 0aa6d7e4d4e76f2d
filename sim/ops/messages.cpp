#include "sim/ops/messages.hpp"

#include <utility>

namespace fabricast::ops {
namespace {

/// No communicator's own messages have this context.
constexpr std::int64_t transport_context = -1;

}  // namespace

Messages::Messages(Job& job, bool buffered)
    : job_(job), engine_(job.hardware().engine()), mailboxes_(buffered ? job.size() : 0) {
  // Each pair of ranks is taken to have an NCCL communicator of its own.
  if (job.options().library.family == LibraryFamily::nccl)
    nccl_.emplace(job.hardware(), job.options().library.nccl);
}

Buffer Messages::buffer_of(RankId rank, Bytes size) const {
  return {job_.threads().binding(rank).place(job_.options().memory), size};
}

P2pSend Messages::nccl_send(RankId source, RankId target, Bytes size) const {
  return {job_.threads().binding(source).gpu, job_.threads().binding(target).gpu, size};
}

void Messages::send(const Envelope& envelope, RankId target, Bytes size, Callback done) {
  if (mailboxes_.empty())
    return job_.point_to_point().send(envelope, target, buffer_of(envelope.source, size),
                                      std::move(done));
  transmit(envelope.source, target, size, std::move(done), announce(envelope, target, size));
}

/// Tells the target's mailbox of a message, and returns what tells it of the arrival.
Callback Messages::announce(const Envelope& envelope, RankId target, Bytes size) {
  TimedMessage& message = in_flight_.acquire();
  message = {{envelope, target, {no_device, size}}, engine_.now()};
  mailboxes_[target].announce(message);
  return [this, &message] {
    mailboxes_[message.target].arrive(message, [this](const Match& match) { deliver(match); });
  };
}

/// Sends are grouped where a collective of as many messages would run as bulk flows.
GroupedSend* Messages::grouped(RankId source, RankId target, int width, Bytes size) {
  const auto known = grouped_sends_.find({source, target, width, size});
  if (known != grouped_sends_.end()) return &known->second;
  Hardware& hardware = job_.hardware();
  const Folding& folding = job_.options().folding;
  if (!nccl_ || width == 1 || !folding.folds(width) || width <= folding.messages ||
      hardware.network().bulk_flows() == nullptr)
    return nullptr;
  std::vector<DeviceId> gpus;
  for (const RankId first : {source, target}) {
    for (RankId rank = first; rank < first + width; ++rank)
      gpus.push_back(job_.threads().binding(rank).gpu);
  }
  if (!nccl_->has_closed_form(gpus)) return nullptr;
  return &grouped_sends_
              .try_emplace({source, target, width, size}, hardware, *nccl_, std::move(gpus), size)
              .first->second;
}

void Messages::send_each(const Envelope& envelope, RankId target, int width, Bytes size,
                         Callback done) {
  if (GroupedSend* all = grouped(envelope.source, target, width, size))
    return all->send(std::move(done), announce(envelope, target, size));
  const Callback one_done = after_all(width, std::move(done));
  for (int i = 0; i < width; ++i)
    send({envelope.source + i, envelope.tag}, target + i, size, one_done);
}

void Messages::receive_each(RankId rank, const Envelope& wanted, int width, Bytes size,
                            Received done) {
  if (GroupedSend* all = grouped(wanted.source, rank, width, size)) {
    all->begin_receiving();
    return post(
        rank, wanted, [all] { all->end_receiving(); }, std::move(done));
  }
  const Received one_done = [left = width, done = std::move(done)](Bytes got, Time sent) mutable {
    if (--left == 0) done(got, sent);
  };
  for (int i = 0; i < width; ++i)
    receive(rank + i, {wanted.source + i, wanted.tag}, size, one_done);
}

void Messages::transmit(RankId source, RankId target, Bytes size, Callback sent, Callback arrived) {
  if (source == target) return engine_.after({}, both(std::move(arrived), std::move(sent)));
  if (nccl_) {
    const P2pSend send = nccl_send(source, target, size);
    return engine_.after(nccl_->kernel_start(send.from),
                         [this, send, sent = nccl_->hold_channels(send.from, send, std::move(sent)),
                          arrived = std::move(arrived)]() mutable {
                           nccl_->send(send, std::move(sent), std::move(arrived));
                         });
  }
  const Envelope envelope{source, 0, transport_context};
  job_.point_to_point().send(envelope, target, buffer_of(source, size), std::move(sent));
  job_.point_to_point().receive(
      target, {envelope, buffer_of(target, size),
               [arrived = std::move(arrived)](const Message& /*message*/) { arrived(); }});
}

void Messages::receive(RankId rank, const Envelope& wanted, Bytes size, Received done) {
  if (mailboxes_.empty()) {
    return job_.point_to_point().receive(rank, {wanted, buffer_of(rank, Bytes(INT64_MAX)),
                                                [done = std::move(done)](const Message& message) {
                                                  done(message.buffer.size, {});
                                                }});
  }
  Callback end_kernel = [] {};
  if (nccl_) {
    const P2pSend send = nccl_send(wanted.source == any_source ? rank : wanted.source, rank, size);
    end_kernel = nccl_->hold_channels(send.to, send, end_kernel);
  }
  post(rank, wanted, std::move(end_kernel), std::move(done));
}

void Messages::post(RankId rank, const Envelope& wanted, Callback end_kernel, Received done) {
  auto received = [end_kernel = std::move(end_kernel),
                   done = std::move(done)](const Message& message) {
    end_kernel();
    done(message.buffer.size, static_cast<const TimedMessage&>(message).start);
  };
  mailboxes_[rank].post({wanted, {}, std::move(received)},
                        [this](const Match& match) { deliver(match); });
}

void Messages::deliver(const Match& match) {
  engine_.after({}, [this, match] {
    match.receive.done(*match.message);
    in_flight_.release(static_cast<TimedMessage&>(*match.message));
  });
}

}  // namespace fabricast::ops
