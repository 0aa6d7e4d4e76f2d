#include "sim/network/flow/active_flows.hpp"

#include <algorithm>
#include <utility>

namespace fabricast {

ActiveFlows::ActiveFlows(Engine& engine, Network& network, Resources& resources,
                         Transfers& transfers, FlowSolver& solver, MaxMinSolver* maxmin)
    : engine_(engine),
      network_(network),
      resources_(resources),
      transfers_(transfers),
      solver_(solver),
      maxmin_(maxmin) {}

void ActiveFlows::start(Ticket ticket, const PreparedMessage& message) {
  network_.count(message.path.uses, message.bytes(), message.payload());
  drain(ticket, message.path.uses, message.bytes(), message.traffic);
}

std::optional<FlowSolver::Handle> ActiveFlows::drain(Ticket ticket, std::span<const Use> uses,
                                                     double bytes, const Traffic& traffic) {
  // A user of SimGrid could not give a flow several shares, so the cross-check does not.
  const double share = maxmin_ != nullptr ? traffic.streams : 1;
  const auto handle = solver_.start({uses, Bytes::nearest(bytes), share, traffic.max_rate, ticket});
  if (Reservations* folded = network_.reservations()) folded->make_room(uses);
  return handle;
}

void ActiveFlows::keep(Ticket ticket, const PreparedMessage& message) {
  if (ticket >= kept_.size()) kept_.resize(ticket + 1);
  kept_[ticket] = {message.path, message.find_again,        message.traffic,
                   message.size, message.path.wire_latency, message.bytes()};
}

void ActiveFlows::launch(Ticket ticket) {
  Kept& kept = kept_[ticket];
  time_alone(transfers_.alone(ticket), resources_, kept.path.uses, kept.bytes, kept.traffic);
  count(kept, kept.bytes);
  if (const ResourceId failed = resources_.first_failed(kept.path.uses); failed != no_resource) {
    transfers_.held_at(ticket, resource_class_of(resources_.machine(), failed));
    return set_parked(kept, true);
  }
  kept.handle = drain(ticket, kept.path.uses, kept.bytes, kept.traffic);
}

void ActiveFlows::count(const Kept& kept, double bytes) {
  network_.count(kept.path.uses, bytes, kept.size > Bytes(0) ? bytes : 0);
}

void ActiveFlows::set_parked(Kept& kept, bool is_parked) {
  kept.is_parked = is_parked;
  count_parked(is_parked ? 1 : -1);
}

void ActiveFlows::count_parked(int more) {
  parked_ += more;
  engine_.await_background(parked_ > 0);
}

void ActiveFlows::stop(std::span<const Ticket> tickets) {
  std::vector<FlowSolver::Handle> handles;
  for (const Ticket ticket : tickets) {
    if (const auto& handle = kept_[ticket].handle) handles.push_back(*handle);
  }
  const std::vector<double> remainders = maxmin_->stop(handles);
  auto remainder = remainders.begin();
  for (const Ticket ticket : tickets) {
    Kept& kept = kept_[ticket];
    const double left = kept.is_parked ? kept.bytes : *remainder++ * kept.traffic.streams;
    transfers_.interrupt(ticket, kept.bytes > 0 ? std::max(0.0, 1 - left / kept.bytes) : 0);
    count(kept, -left);
    kept.bytes = left;
    kept.handle.reset();
    if (kept.is_parked) set_parked(kept, false);
  }
}

std::vector<ActiveFlows::Ticket> ActiveFlows::stop_if(
    const std::function<bool(const Kept&)>& concerns) {
  std::vector<Ticket> tickets;
  for (Ticket ticket = 0; ticket < kept_.size(); ++ticket) {
    const Kept& kept = kept_[ticket];
    if ((kept.handle || kept.is_parked) && concerns(kept)) tickets.push_back(ticket);
  }
  stop(tickets);
  return tickets;
}

WeightedPath ActiveFlows::route_again(Ticket ticket) const {
  const Kept& kept = kept_[ticket];
  const Connection& connection = kept.path.network->connection;
  PathBuilder builder(resources_.machine(), connection.from_port);
  network_.cross(builder, connection);
  WeightedPath across;
  across.weigh(builder.end_at(connection.to_port, std::nullopt), kept.size, kept.traffic);
  return kept.path.with_cables_of(across);
}

void ActiveFlows::move(Ticket ticket, WeightedPath path) {
  Kept& kept = kept_[ticket];
  kept.path = std::move(path);
  transfers_.alone(ticket).detour =
      std::max(kept.path.wire_latency - kept.first_latency, Duration(0));
}

void ActiveFlows::find_again(Ticket ticket) {
  const Kept& kept = kept_[ticket];
  if (!kept.find_again) return;
  WeightedPath path;
  path.weigh(kept.find_again(), kept.size, kept.traffic);
  move(ticket, std::move(path));
}

}  // namespace fabricast
