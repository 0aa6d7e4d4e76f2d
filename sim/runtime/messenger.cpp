#include "sim/runtime/messenger.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "models/spec/error.hpp"

namespace fabricast {

Messenger::Messenger(HostThreads& threads, Rdma& rdma, MpiModel model, bool gpudirect)
    : threads_(threads),
      hardware_(threads.hardware()),
      rdma_(rdma),
      model_(std::move(model)),
      gpudirect_(gpudirect),
      mailboxes_(threads.seats().size()) {}

bool Messenger::same_node(RankId a, RankId b) const {
  return threads_.seat(a).node == threads_.seat(b).node;
}

bool Messenger::on_gpu(const Buffer& buffer) const {
  return hardware_.machine().model(buffer.place).kind == DeviceKind::gpu;
}

Buffer Messenger::host_buffer(RankId rank, Bytes size, const Payload& memory) const {
  return {threads_.seat(rank).host, size, memory.get()};
}

void Messenger::send(const Envelope& envelope, RankId target, const Buffer& buffer, Callback sent) {
  const RankId source = envelope.source;
  // Between the GPUs of a node, one copy by the GPU beats two by the hosts at any size.
  const bool peer_to_peer = on_gpu(buffer) && same_node(source, target) && source != target;
  const bool eager =
      threads_.is_ideal(source) || (buffer.size <= model_.eager_limit && !peer_to_peer);
  const auto message =
      std::make_shared<Message>(Message{envelope, target, buffer, std::move(sent), eager, nullptr,
                                        mailboxes_[target].next_sequence(source)});
  if (eager) {
    send_eager(message);
  } else {
    notify(source, target, [this, message] { arrive(message); });
  }
}

void Messenger::receive(RankId rank, Receive receive) {
  mailboxes_[rank].post(std::move(receive), [this](Match found) { matched(std::move(found)); });
}

void Messenger::arrive(const MessagePointer& message) {
  mailboxes_[message->target].arrive(message, [this](Match found) { matched(std::move(found)); });
}

void Messenger::send_eager(const MessagePointer& message) {
  const RankId source = message->envelope.source;
  const Buffer& buffer = message->buffer;
  const bool remote = !same_node(source, message->target);
  const Duration cost =
      model_.send_overhead +
      (remote ? rdma_.post_cost(rdma_.connect(source, message->target)) : Duration(0));
  message->bounce = make_payload(buffer.size, buffer.space != nullptr);

  if (remote && (threads_.is_ideal(source) || (on_gpu(buffer) && gpudirect_))) {
    threads_.spend(source, cost,
                   [this, message] { transmit_eager(message, message->buffer, message->sent); });
    return;
  }
  // The bytes are first copied to registered host memory, which frees the user's buffer.
  const Buffer copy = host_buffer(source, buffer.size, message->bounce);
  const Callback transmit =
      both([this, message, copy] { transmit_eager(message, copy, {}); }, message->sent);
  if (on_gpu(buffer)) {
    threads_.copy_blocking(source, buffer, copy, [this, source, cost, transmit] {
      threads_.spend(source, cost, transmit);
    });
  } else {
    copy.write(buffer.read());
    threads_.spend(source, cost + buffer.size / threads_.cpu(source).copy_bandwidth, transmit);
  }
}

void Messenger::transmit_eager(const MessagePointer& message, const Buffer& from, Callback sent) {
  const RankId source = message->envelope.source;
  const RankId target = message->target;
  const Callback arrived = [this, message] { arrive(message); };
  if (same_node(source, target)) {
    share_memory(source, target, from.size, arrived);
  } else {
    rdma_.put(rdma_.connect(source, target), from, host_buffer(target, from.size, message->bounce),
              std::move(sent), arrived);
  }
}

void Messenger::notify(RankId from, RankId to, Callback arrived) {
  if (same_node(from, to)) {
    threads_.spend(from, model_.send_overhead, [this, from, to, arrived = std::move(arrived)] {
      share_memory(from, to, Bytes(0), arrived);
    });
    return;
  }
  const QueuePair pair = rdma_.connect(from, to);
  threads_.spend(from, model_.send_overhead + rdma_.post_cost(pair),
                 [this, pair, arrived = std::move(arrived)] { rdma_.notify(pair, arrived); });
}

void Messenger::share_memory(RankId from, RankId to, Bytes size, Callback arrived) {
  const Path path = hardware_.path(threads_.seat(from).host, threads_.seat(to).host);
  const Duration queue = threads_.is_ideal(from) ? Duration(0) : model_.shared_memory_latency;
  hardware_.interconnect().send(path, size, path.latency() + queue, {}, {}, std::move(arrived));
}

void Messenger::matched(Match found) {
  const auto match = std::make_shared<Match>(std::move(found));
  const Message& message = *match->message;
  const RankId source = message.envelope.source;
  const RankId target = message.target;
  if (message.buffer.size > match->receive.buffer.size) {
    throw SimulationError(
        fmt::format("rank {} has room for {} bytes, but rank {} sent it {} with tag {}", target,
                    match->receive.buffer.size.count(), source, message.buffer.size.count(),
                    message.envelope.tag));
  }
  match->receive.buffer.size = message.buffer.size;
  match->offloaded =
      match->expected && model_.tag_matching == TagMatching::nic && !same_node(source, target);
  const Duration search = match->offloaded ? Duration(0) : model_.match_cost * match->passed_over;
  const Callback done = [match] { match->receive.done(*match->message); };
  if (message.eager) {
    deliver_eager(match, search, done);
    return;
  }
  const Callback fetched = [this, match, source, target, done] {
    threads_.spend(target, model_.receive_overhead, done);
    notify(target, source, match->message->sent);
  };
  const Duration reply = match->offloaded
                             ? Duration(0)
                             : search + model_.receive_overhead + model_.rendezvous_overhead;
  threads_.spend(target, reply, [this, match, fetched] { fetch(match, fetched); });
}

void Messenger::deliver_eager(const MatchPointer& match, Duration search, Callback done) {
  const RankId rank = match->message->target;
  const Buffer& to = match->receive.buffer;
  const Duration cost = search + model_.receive_overhead;
  const bool placed_by_nic = match->offloaded && (!on_gpu(to) || gpudirect_);
  if (on_gpu(to) && !placed_by_nic && !(gpudirect_ && model_.gdrcopy)) {
    threads_.spend(rank, cost, [this, rank, match, done = std::move(done)] {
      const Buffer& buffer = match->receive.buffer;
      threads_.copy_blocking(rank, host_buffer(rank, buffer.size, match->message->bounce), buffer,
                             done);
    });
    return;
  }
  Duration copy;
  if (!placed_by_nic && on_gpu(to)) {
    // GDRCopy: the core stores through a mapping of the GPU's memory.
    copy = hardware_.path(threads_.seat(rank).host, to.place).latency() +
           to.size / hardware_.machine().model(to.place).gpu.mapped_bandwidth;
  } else if (!placed_by_nic) {
    copy = to.size / threads_.cpu(rank).copy_bandwidth;
  }
  to.write(match->message->bounce);
  threads_.spend(rank, cost + copy, std::move(done));
}

void Messenger::fetch(const MatchPointer& match, Callback done) {
  const Message& message = *match->message;
  const Buffer& to = match->receive.buffer;
  if (same_node(message.envelope.source, message.target)) {
    threads_.copy_blocking(message.target, message.buffer, to, std::move(done));
  } else if (!gpudirect_ && (on_gpu(message.buffer) || on_gpu(to))) {
    fetch_staged(match, std::move(done));
  } else {
    fetch_direct(match, std::move(done));
  }
}

void Messenger::fetch_direct(const MatchPointer& match, Callback done) {
  const Message& message = *match->message;
  const Buffer& from = message.buffer;
  const Buffer& to = match->receive.buffer;
  const bool striped = !on_gpu(from) && !on_gpu(to) && from.size >= model_.rail_threshold;
  const int rails = striped ? std::min({model_.rails, rdma_.rails_of(message.target),
                                        rdma_.rails_of(message.envelope.source)})
                            : 1;
  const Callback part_done = after_all(rails, std::move(done));
  for (int rail = 0; rail < rails; ++rail) {
    const Bytes start(from.size.count() * rail / rails);
    const Bytes length = Bytes(from.size.count() * (rail + 1) / rails) - start;
    const QueuePair pair = rdma_.connect(message.target, message.envelope.source, rail);
    rdma_.get(pair, from.slice(start, length), to.slice(start, length), part_done);
  }
}

void Messenger::fetch_staged(const MatchPointer& match, Callback done) {
  const Message& message = *match->message;
  const Callback chunk_done =
      after_all(ceil_div(message.buffer.size, model_.staging_chunk), std::move(done));
  notify(message.target, message.envelope.source,
         [this, match, chunk_done] { stage_chunk(match, Bytes(0), chunk_done); });
}

/// Copies one chunk out of the GPU, and sends it on while the next is copied.
void Messenger::stage_chunk(const MatchPointer& match, Bytes offset, const Callback& chunk_done) {
  const Message& message = *match->message;
  if (offset >= message.buffer.size) return;
  const RankId source = message.envelope.source;
  const RankId target = message.target;
  const Bytes size = std::min(model_.staging_chunk, message.buffer.size - offset);
  const Payload memory = make_payload(size, message.buffer.space != nullptr);
  const Buffer near = host_buffer(source, size, memory);
  const Buffer far = host_buffer(target, size, memory);
  const Callback copy_in = [this, target, far, memory,
                            to = match->receive.buffer.slice(offset, size), chunk_done] {
    threads_.copy_blocking(target, far, to, [memory, chunk_done] { chunk_done(); });
  };
  threads_.copy_blocking(source, message.buffer.slice(offset, size), near, [=, this] {
    rdma_.put(rdma_.connect(source, target), near, far, {}, copy_in);
    stage_chunk(match, offset + size, chunk_done);
  });
}

}  // namespace fabricast
