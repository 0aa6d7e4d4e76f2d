#include "sim/comm/mpi/point_to_point.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"

namespace fabricast {

PointToPoint::PointToPoint(HostThreads& threads, Rdma& rdma, MpiModel model, bool gpudirect)
    : threads_(threads),
      hardware_(threads.hardware()),
      rdma_(rdma),
      model_(std::move(model)),
      gpudirect_(gpudirect),
      mailboxes_(threads.bindings().size()) {}

bool PointToPoint::same_node(RankId a, RankId b) const {
  return threads_.binding(a).node == threads_.binding(b).node;
}

bool PointToPoint::on_gpu(const Buffer& buffer) const {
  return hardware_.machine().model(buffer.place).kind == DeviceKind::gpu;
}

Buffer PointToPoint::host_buffer(RankId rank, Bytes size, const Payload& memory) const {
  return {threads_.binding(rank).host, size, memory.get()};
}

bool PointToPoint::nic_matches(RankId rank, RankId peer) {
  if (model_.tag_matching == TagMatching::host || same_node(rank, peer)) return false;
  return model_.tag_matching == TagMatching::nic ||
         rdma_.nic(rdma_.connect(rank, peer)).matches_tags;
}

int PointToPoint::rails_for(const InFlight& message) {
  const RankId source = message.envelope.source;
  if (on_gpu(message.buffer) || on_gpu(message.destination) ||
      message.buffer.size < model_.rail_threshold || nic_matches(message.target, source))
    return 1;
  return std::min({model_.rails, rdma_.rails_of(message.target), rdma_.rails_of(source)});
}

Duration PointToPoint::bounce_copy(RankId rank, const Message& message) const {
  const CpuModel& cpu = threads_.cpu(rank);
  // The lines of a shared queue have to move from one core's cache to the other's.
  return message.buffer.size / (same_node(message.envelope.source, message.target)
                                    ? std::min(cpu.copy_bandwidth, model_.shared_memory_bandwidth)
                                    : cpu.cache_bandwidth.value_or(cpu.copy_bandwidth));
}

void PointToPoint::send(const Envelope& envelope, RankId target, const Buffer& buffer,
                        Callback sent, bool synchronous) {
  const RankId source = envelope.source;
  // Between the GPUs of a node, one copy by the GPU beats two by the hosts at any size.
  const bool peer_to_peer = on_gpu(buffer) && same_node(source, target) && source != target;
  const bool eager =
      threads_.is_ideal(source) || (buffer.size <= model_.eager_limit && !peer_to_peer);
  InFlight& message = in_flight_.acquire();
  message.envelope = envelope;
  message.target = target;
  message.buffer = buffer;
  message.eager = eager;
  message.sent = std::move(sent);
  mailboxes_[target].announce(message);
  if (eager) {
    if (synchronous) message.acknowledged = std::exchange(message.sent, [] {});
    send_eager(message);
  } else {
    notify(source, target, arrival(message));
  }
}

void PointToPoint::receive(RankId rank, Receive receive) {
  const RankId source = receive.wanted.source;
  // The NIC learns of a receive from a work request. The host keeps those with no named source.
  if (source != any_source && nic_matches(rank, source))
    threads_.spend(rank, rdma_.bare_post_cost(rdma_.connect(rank, source)), [] {});
  mailboxes_[rank].post(std::move(receive), [this](Match&& match) { matched(std::move(match)); });
}

Callback PointToPoint::arrival(InFlight& message) {
  return [this, &message] {
    mailboxes_[message.target].arrive(message,
                                      [this](Match&& match) { matched(std::move(match)); });
  };
}

Callback PointToPoint::completion(InFlight& message) {
  return [this, &message] {
    message.received(message);
    in_flight_.release(message);
  };
}

void PointToPoint::send_eager(InFlight& message) {
  const RankId source = message.envelope.source;
  const Buffer& buffer = message.buffer;
  message.bounce = make_payload(buffer.size, buffer.space != nullptr);
  const Buffer copy = host_buffer(source, buffer.size, message.bounce);
  Duration cost = model_.send_overhead;
  if (!same_node(source, message.target)) {
    const QueuePair pair = rdma_.connect(source, message.target);
    cost += rdma_.bare_post_cost(pair);
    const bool in_place = on_gpu(buffer)
                              ? gpudirect_
                              : threads_.is_ideal(source) || nic_matches(source, message.target);
    if (in_place) {
      threads_.spend(source, cost,
                     [this, &message] { transmit_eager(message, message.buffer, message.sent); });
      return;
    }
    if (!rdma_.goes_inline(pair, copy)) cost += model_.bounce_overhead;
  }
  // The bytes are first copied to registered host memory, which frees the user's buffer.
  const Callback transmit =
      both([this, &message, copy] { transmit_eager(message, copy, {}); }, message.sent);
  if (on_gpu(buffer)) {
    threads_.copy_blocking(source, buffer, copy, [this, source, cost, transmit] {
      threads_.spend(source, cost, transmit);
    });
  } else {
    // Within a node this copy is the transfer.
    copy.write(same_node(source, message.target) ? hardware_.carry(buffer) : buffer.read());
    threads_.spend(source, cost + bounce_copy(source, message), transmit);
  }
}

void PointToPoint::transmit_eager(InFlight& message, const Buffer& from, Callback sent) {
  const RankId source = message.envelope.source;
  const RankId target = message.target;
  if (same_node(source, target)) {
    share_memory(source, target, from.size, arrival(message));
  } else {
    rdma_.put(rdma_.connect(source, target), from, host_buffer(target, from.size, message.bounce),
              std::move(sent), arrival(message));
  }
}

void PointToPoint::notify(RankId from, RankId to, Callback arrived) {
  if (same_node(from, to)) {
    threads_.spend(from, model_.send_overhead, [this, from, to, arrived = std::move(arrived)] {
      share_memory(from, to, Bytes(0), arrived);
    });
    return;
  }
  const QueuePair pair = rdma_.connect(from, to);
  threads_.spend(from, model_.send_overhead + rdma_.bare_post_cost(pair),
                 [this, pair, arrived = std::move(arrived)] { rdma_.notify(pair, arrived); });
}

void PointToPoint::share_memory(RankId from, RankId to, Bytes size, Callback arrived) {
  const Path path = hardware_.path(threads_.binding(from).host, threads_.binding(to).host);
  const Duration queue = threads_.is_ideal(from) ? Duration(0) : model_.shared_memory_latency;
  hardware_.network().send(path, size, {.overhead = queue}, {}, std::move(arrived));
}

void PointToPoint::matched(Match&& match) {
  auto& message = static_cast<InFlight&>(*match.message);
  Receive& receive = match.receive;
  const RankId source = message.envelope.source;
  const RankId target = message.target;
  if (message.buffer.size > receive.buffer.size) {
    throw SimulationError(fmt::format(
        "rank {} has room for {} bytes, but rank {} sent it {} with tag {}", target,
        receive.buffer.size.count(), source, message.buffer.size.count(), message.envelope.tag));
  }
  message.destination = receive.buffer.slice(Bytes(0), message.buffer.size);
  message.received = std::move(receive.done);
  message.offloaded =
      match.expected && receive.wanted.source != any_source && nic_matches(target, source);
  const Duration search = message.offloaded ? Duration(0) : model_.match_cost * match.passed_over;
  if (message.eager) {
    deliver_eager(message, search);
    if (message.acknowledged) notify(target, source, std::move(message.acknowledged));
  } else {
    rendezvous(message, search);
  }
}

void PointToPoint::deliver_eager(InFlight& message, Duration search) {
  const RankId rank = message.target;
  const Buffer& to = message.destination;
  Callback done = completion(message);
  const Duration cost = search + model_.receive_overhead;
  const bool placed_by_nic = message.offloaded && (!on_gpu(to) || gpudirect_);
  if (on_gpu(to) && !placed_by_nic && !(gpudirect_ && model_.gdrcopy)) {
    threads_.spend(rank, cost, [this, rank, &message, done = std::move(done)] {
      const Buffer& buffer = message.destination;
      const Buffer bounce = host_buffer(rank, buffer.size, message.bounce);
      if (model_.waits_for_upload) return threads_.copy_blocking(rank, bounce, buffer, done);
      // The GPU runs its later work after the copy, so the bytes count as there once it is queued.
      buffer.write(message.bounce);
      threads_.spend(rank, hardware_.machine().model(buffer.place).gpu.launch_cost, done);
    });
    return;
  }
  to.write(message.bounce);
  if (placed_by_nic) {
    threads_.spend(rank, cost, std::move(done));
  } else if (on_gpu(to)) {
    // GDRCopy's stores are posted writes: the receive ends while the last of them still travel.
    const Duration stores = to.size / hardware_.machine().model(to.place).gpu.mapped_bandwidth;
    threads_.spend(rank, cost + model_.gdrcopy_overhead + stores, std::move(done));
  } else {
    threads_.spend(rank, cost + bounce_copy(rank, message), std::move(done));
  }
}

void PointToPoint::rendezvous(InFlight& message, Duration search) {
  if (message.offloaded) return fetch(message);
  const RankId source = message.envelope.source;
  const RankId target = message.target;
  Duration reply = search + model_.receive_overhead + model_.rendezvous_overhead;
  if (!same_node(source, target))
    reply += rdma_.bare_post_cost(rdma_.connect(target, source)) * rails_for(message);
  threads_.spend(target, reply, [this, &message] { fetch(message); });
}

void PointToPoint::end_fetch(InFlight& message) {
  const RankId source = message.envelope.source;
  const RankId target = message.target;
  threads_.spend(target, model_.receive_overhead, completion(message));
  if (message.offloaded) {
    rdma_.notify(rdma_.connect(target, source), std::move(message.sent));
  } else {
    notify(target, source, std::move(message.sent));
  }
}

void PointToPoint::fetch(InFlight& message) {
  Callback done = [this, &message] { end_fetch(message); };
  const Buffer& to = message.destination;
  const bool by_gpu = on_gpu(message.buffer) || on_gpu(to);
  if (!same_node(message.envelope.source, message.target)) {
    if (by_gpu && !gpudirect_) {
      fetch_staged(message, std::move(done));
    } else {
      fetch_direct(message, std::move(done));
    }
  } else if (by_gpu) {
    threads_.copy_in_stream(message.target, message.buffer, to, model_.peer_copy_overhead,
                            std::move(done));
  } else {
    threads_.copy_blocking(message.target, message.buffer, to, std::move(done));
  }
}

void PointToPoint::fetch_direct(const InFlight& message, Callback done) {
  const Buffer& from = message.buffer;
  const Buffer& to = message.destination;
  const int rails = rails_for(message);
  const Callback part_done = after_all(rails, std::move(done));
  for (int rail = 0; rail < rails; ++rail) {
    const Bytes start(from.size.count() * rail / rails);
    const Bytes length = Bytes(from.size.count() * (rail + 1) / rails) - start;
    const QueuePair pair = rdma_.connect(message.target, message.envelope.source, rail);
    rdma_.get(pair, from.slice(start, length), to.slice(start, length), part_done);
  }
}

void PointToPoint::fetch_staged(const InFlight& message, Callback done) {
  const Callback chunk_done =
      after_all(ceil_div(message.buffer.size, model_.staging_chunk), std::move(done));
  notify(message.target, message.envelope.source,
         [this, &message, chunk_done] { stage_chunk(message, Bytes(0), chunk_done); });
}

/// Copies one chunk out of the GPU, and sends it on while the next is copied.
void PointToPoint::stage_chunk(const InFlight& message, Bytes offset, const Callback& chunk_done) {
  if (offset >= message.buffer.size) return;
  const RankId source = message.envelope.source;
  const RankId target = message.target;
  const Bytes size = std::min(model_.staging_chunk, message.buffer.size - offset);
  const Payload memory = make_payload(size, message.buffer.space != nullptr);
  const Buffer near = host_buffer(source, size, memory);
  const Buffer far = host_buffer(target, size, memory);
  const Callback copy_in = [this, target, far, memory, to = message.destination.slice(offset, size),
                            chunk_done] {
    threads_.copy_blocking(target, far, to, [memory, chunk_done] { chunk_done(); });
  };
  threads_.copy_blocking(source, message.buffer.slice(offset, size), near, [=, this, &message] {
    rdma_.put(rdma_.connect(source, target), near, far, {}, copy_in);
    stage_chunk(message, offset + size, chunk_done);
  });
}

}  // namespace fabricast
