#include "sim/runtime/rdma.hpp"

#include <algorithm>

#include "models/spec/random.hpp"

namespace fabricast {

QueuePair Rdma::connect(RankId local, RankId remote, int rail) {
  const QueuePair pair{local, remote, port_of(local, rail), port_of(remote, rail)};
  if (pair.local_port == no_device || pair.remote_port == no_device) {
    hardware_.path(threads_.seat(local).device(),
                   threads_.seat(remote).device());  // Throws, naming both.
  }
  return pair;
}

DeviceId Rdma::port_of(RankId rank, int rail) {
  Routes& routes = hardware_.routes();
  const Seat& seat = threads_.seat(rank);
  const DeviceId own = routes.port_of(seat.device());
  if (own == no_device || (rail == 0 && seat.gpu != no_device)) return own;
  // Ranks with no GPU to go by take turns among their socket's NICs.
  const int turn = rail + (seat.gpu == no_device ? seat.place_on_host : 0);
  if (turn == 0) return own;
  const std::vector<DeviceId> ports = routes.nearest_ports(seat.host);
  return ports[(std::find(ports.begin(), ports.end(), own) - ports.begin() + turn) % ports.size()];
}

int Rdma::rails_of(RankId rank) {
  return static_cast<int>(hardware_.routes().nearest_ports(threads_.seat(rank).host).size());
}

Duration Rdma::post_cost(const QueuePair& pair) const {
  return hardware_.machine().model(pair.local_port).nic.post_cost;
}

std::uint64_t Rdma::stream_id(const QueuePair& pair) { return spec::mix(pair.local, pair.remote); }

Duration Rdma::doorbell(const QueuePair& pair) {
  return hardware_.path(threads_.seat(pair.local).host, pair.local_port).wire_latency;
}

void Rdma::put(const QueuePair& pair, const Buffer& from, const Buffer& to, Callback sent,
               Callback arrived) {
  const NicModel& nic = hardware_.machine().model(pair.local_port).nic;
  const bool is_inline =
      from.place == threads_.seat(pair.local).host && from.size <= nic.inline_limit;
  // Inline bytes travel with the doorbell. Otherwise the NIC is told, and then asks memory for
  // them.
  const Duration fetch =
      is_inline ? Duration(0)
                : doorbell(pair) + hardware_.path(pair.local_port, from.place).latency();
  const Duration delay = fetch + hardware_.admit_message(pair.local_port, hardware_.engine().now());
  hardware_.engine().after(
      delay, [this, pair, from, to, sent = std::move(sent), arrived = std::move(arrived)] {
        stream(pair, from, to, sent, arrived);
      });
}

void Rdma::get(const QueuePair& pair, const Buffer& from, const Buffer& to, Callback arrived) {
  const Path request = hardware_.path(threads_.seat(pair.local).host, pair.local_port,
                                      pair.remote_port, from.place, stream_id(pair));
  const Duration delay =
      request.latency() + hardware_.admit_message(pair.local_port, hardware_.engine().now());
  hardware_.engine().after(delay, [this, pair, from, to, arrived = std::move(arrived)] {
    stream(pair.reversed(), from, to, {}, arrived);
  });
}

void Rdma::notify(const QueuePair& pair, Callback arrived) {
  const Duration wait = hardware_.admit_message(pair.local_port, hardware_.engine().now());
  const Path path =
      hardware_.path(threads_.seat(pair.local).host, pair.local_port, pair.remote_port,
                     threads_.seat(pair.remote).host, stream_id(pair));
  hardware_.interconnect().send(path, Bytes(0), wait + path.latency(), {}, {}, std::move(arrived));
}

void Rdma::stream(const QueuePair& pair, const Buffer& from, const Buffer& to, Callback sent,
                  Callback arrived) {
  send_queues_[pair].push([this, pair, from, to, sent = std::move(sent),
                           arrived = std::move(arrived)](Callback release) {
    const Path path =
        hardware_.path(from.place, pair.local_port, pair.remote_port, to.place, stream_id(pair));
    hardware_.interconnect().send(path, from.size, path.latency(from.size), {},
                                  sent ? both(std::move(release), sent) : std::move(release),
                                  [to, payload = from.read(), arrived] {
                                    to.write(payload);
                                    arrived();
                                  });
  });
}

}  // namespace fabricast
