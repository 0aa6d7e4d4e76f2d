#include "sim/network/network.hpp"

namespace fabricast {

void Network::cross(PathBuilder& builder, const Connection& connection) {
  route_.clear();
  routes_.append_across(connection.from_port, connection.to_port, connection.queue_pair, route_,
                        connection.queue_pairs);
  builder.cross(route_, connection);
}

void Network::prepare(PreparedMessage& message, const Path& path, Bytes size,
                      const Traffic& traffic) {
  message.path.weigh(path, size, traffic);
  message.size = size;
  message.sender = path.sender;
  message.receiver = path.receiver;
  message.find_again = path.find_again;
  message.traffic = traffic;
  if (path.max_rate < traffic.max_rate) {
    message.traffic.max_rate = path.max_rate;
    message.traffic.awaits_replies = true;
  }
  message.alone.flight.clear();
  add_flight(message.alone.flight, resources_.machine(), path, path.latency(size),
             path.latency(size) + traffic.overhead);
  time_alone(message.alone, resources_, message.path.uses, message.bytes(), message.traffic);
}

NetworkLoad* Network::planned_load(Rivals rivals) {
  if (!routes_.depends_on_load()) return nullptr;
  planned_rivals_ = rivals;
  if (!planned_load_) {
    planned_load_.emplace(resources_, routes_, [this](ResourceId cable) {
      return planned_rivals_ == Rivals::present ? demand(cable) : Bandwidth(0);
    });
  }
  return &*planned_load_;
}

std::span<const Carried> Network::carried() {
  if (Reservations* folded = reservations()) folded->count_so_far();
  return counters_.read();
}

}  // namespace fabricast
