#include "sim/devices/interconnect.hpp"

#include <algorithm>
#include <utility>

#include "sim/devices/causes.hpp"

namespace fabricast {
namespace {

void collect_uses(const Path& path, Bytes size, std::vector<Use>& uses) {
  uses.clear();
  for (const Leg& leg : path.legs) {
    if (const Use use = leg.use(size); use.weight > 0) uses.push_back(use);
  }
}

void add_flags(std::vector<Use>& uses, const Traffic& traffic) {
  if (traffic.payload_share == 1) return;
  for (Use& use : uses) use.weight /= traffic.payload_share;
}

/// An empty message runs as a flow of one byte.
double flow_size(Bytes size) { return std::max(size.as_double(), 1.0); }

template <class Item>
Item& slot_for(std::vector<Item>& items, Transfers::Ticket ticket) {
  if (ticket >= items.size()) items.resize(ticket + 1);
  return items[ticket];
}

}  // namespace

Interconnect::Interconnect(Engine& engine, const Machine& machine, Fidelity fidelity, Trace* trace)
    : engine_(engine),
      machine_(machine),
      fidelity_(fidelity),
      trace_(trace),
      resources_(resources_of(machine)),
      carried_(resources_.size()),
      loads_(trace != nullptr ? resources_.size() : 0),
      weights_(resources_.size()) {
  make_fabric();
  if (trace_ != nullptr) observe_transfers();
}

void Interconnect::make_fabric() {
  fabric_.reset();
  if (fidelity_ == Fidelity::simgrid) {
    fabric_ = make_simgrid_fabric(engine_, resources_);
  } else {
    std::vector<Resource> slowed = resources_;
    for (const auto& [resource, factor] : speeds_) {
      if (factor > 0) slowed[resource].capacity = slowed[resource].capacity * factor;
    }
    fabric_ = make_flow_fabric(engine_, slowed, {.tolerance = tolerance_});
  }
  fabric_->on_drain([this](Ticket ticket, ResourceId slowed_at) {
    transfers_.held_at(ticket, spot_of(machine_, slowed_at));
    transfers_.drained(ticket);
  });
  if (loads_.empty()) return;
  std::ranges::fill(loads_, Bandwidth(0));
  fabric_->observe([this](ResourceId resource, Bandwidth load) {
    loads_[resource] = load;
    show_load_of(resource);
  });
}

void Interconnect::show_load_of(ResourceId resource) {
  if (trace_ != nullptr && resource < first_memory(machine_))
    trace_->link_load(resource, engine_.now(), load(resource));
}

void Interconnect::show_loads(std::span<const Use> uses) {
  if (trace_ == nullptr) return;
  for (const Use& use : uses) show_load_of(use.resource);
}

Bandwidth Interconnect::room(ResourceId resource) const {
  return resources_[resource].capacity * speed(resource) - fabric_->demand(resource);
}

void Interconnect::observe_transfers() {
  transfers_.observe([this](Ticket ticket, std::optional<Time> arrival) {
    if (tracks_transfers()) add_streams(tracked_[ticket].uses, -tracked_[ticket].traffic.streams);
    if (trace_ == nullptr || !arrival) return;
    const auto& [sender, receiver, size, start] = traced_[ticket];
    trace_->message(sender, receiver, size, start, engine_.now(), *arrival);
  });
}

void Interconnect::track_transfers() {
  streams_.resize(resources_.size());
  transfers_.keep_apart();
  observe_transfers();
}

void Interconnect::tolerate(double drift) {
  tolerance_ = drift;
  make_fabric();
}

void Interconnect::watch_loads() {
  if (!loads_.empty()) return;
  loads_.resize(resources_.size());
  make_fabric();
}

double Interconnect::speed(ResourceId resource) const {
  if (speeds_.empty()) return 1;
  const auto found = speeds_.find(resource);
  return found == speeds_.end() ? 1 : found->second;
}

void Interconnect::prepare(Shipment& shipment, const Path& path, Bytes size, Duration latency,
                           const Traffic& traffic) {
  collect_uses(path, size, shipment.uses);
  add_flags(shipment.uses, traffic);
  shipment.size = size;
  shipment.sender = path.sender;
  shipment.receiver = path.receiver;
  shipment.traffic = traffic;
  if (path.max_rate < traffic.max_rate) {
    shipment.traffic.max_rate = path.max_rate;
    shipment.traffic.paced_by = no_resource;
    shipment.traffic.awaits_replies = true;
  }
  shipment.alone.flight.clear();
  if (latency > Duration(0))
    add_flight(shipment.alone.flight, machine_, path, path.latency(size), latency);
  time_alone(shipment.alone, shipment.uses, flow_size(size), shipment.traffic);
  shipment.find_again = nullptr;
  if (!path.find_again) return;
  shipment.find_again = [find = path.find_again, size, first = path.wire_latency] {
    const Path other = find();
    Way way{.detour = other.wire_latency - first};
    collect_uses(other, size, way.uses);
    return way;
  };
}

void Interconnect::send(const Path& path, Bytes size, Duration latency, const Traffic& traffic,
                        Callback sent, Callback arrived) {
  prepare(shipment_, path, size, latency, traffic);
  begin(transfers_.open(shipment_.alone, std::move(sent), std::move(arrived)), shipment_);
}

void Interconnect::send(const Shipment& shipment, TransferListener& listener,
                        TransferListener::Token token) {
  begin(transfers_.open(shipment.alone, listener, token), shipment);
}

void Interconnect::send_stream(std::span<const Use> uses, const WayFinder& find_again, double size,
                               const Traffic& traffic, Callback drained) {
  shipment_.uses.assign(uses.begin(), uses.end());
  add_flags(shipment_.uses, traffic);
  shipment_.traffic = traffic;
  shipment_.find_again = tracks_transfers() ? find_again : nullptr;
  shipment_.alone.flight.clear();
  time_alone(shipment_.alone, shipment_.uses, size, traffic);
  begin(transfers_.open(shipment_.alone, std::move(drained), {}), shipment_, size, size);
}

void Interconnect::begin(Ticket ticket, const Shipment& shipment) {
  if (trace_ != nullptr)
    slot_for(traced_, ticket) = {shipment.sender, shipment.receiver, shipment.size, engine_.now()};
  begin(ticket, shipment, flow_size(shipment.size), shipment.size.as_double());
}

void Interconnect::begin(Ticket ticket, const Shipment& shipment, double size, double payload) {
  const Waiting whole{ticket, size};
  if (!tracks_transfers()) {
    count(shipment.uses, size, payload);
    return drain(whole, shipment.uses, shipment.traffic);
  }
  slot_for(tracked_, ticket) = {shipment.uses, shipment.find_again, shipment.traffic,
                                size > 0 ? payload / size : 0};
  add_streams(shipment.uses, shipment.traffic.streams);
  if (!routes_by_load_) return launch(whole, false);
  if (unrouted_.empty()) engine_.after(Duration(0), [this] { route_all(); });
  unrouted_.push_back(whole);
}

void Interconnect::route_by_load() {
  track_transfers();
  routes_by_load_ = true;
}

bool Interconnect::is_chosen_by_load(ResourceId resource) const {
  return routes_by_load_ && resource < first_memory(machine_) && machine_.in_network(resource);
}

bool Interconnect::is_chosen_by_load(std::span<const Use> uses) const {
  return routes_by_load_ && std::ranges::any_of(uses, [this](const Use& use) {
           return is_chosen_by_load(use.resource);
         });
}

/// Each sees all the others, on their first ways or on those they have chosen. If it saw only the
/// earlier ones, the first part of an all-to-all would look like a hot spot.
void Interconnect::route_all() {
  const auto chooses = [this](const Waiting& transfer) {
    return is_chosen_by_load(tracked_[transfer.ticket].uses);
  };
  if (bookings_.any_routed_by_load() && std::ranges::any_of(unrouted_, chooses))
    bookings_.evict_routed_by_load();
  for (const Waiting& transfer : std::exchange(unrouted_, {})) launch(transfer, true);
}

void Interconnect::launch(const Waiting& transfer, bool reroute) {
  LoneTime& alone = transfers_.alone(transfer.ticket);
  Tracked& tracked = tracked_[transfer.ticket];
  if (reroute && tracked.find_again) {
    add_streams(tracked.uses, -tracked.traffic.streams);
    show_load(true);
    Way way = tracked.find_again();
    show_load(false);
    tracked.uses = std::move(way.uses);
    add_flags(tracked.uses, tracked.traffic);
    add_streams(tracked.uses, tracked.traffic.streams);
    alone.detour = std::max(way.detour, Duration(0));
  }
  tracked.bytes = transfer.bytes;
  time_alone(alone, tracked.uses, transfer.bytes, tracked.traffic);
  count(tracked.uses, transfer.bytes, transfer.bytes * tracked.payload_per_byte);
  drain(transfer, tracked.uses, tracked.traffic);
}

void Interconnect::time_alone(LoneTime& alone, std::span<const Use> uses, double size,
                              const Traffic& traffic) {
  for (const Use& use : uses) weights_[use.resource] += use.weight;
  double slowest = 0;  // Seconds a byte.
  ResourceId narrowest = no_resource;
  for (const Use& use : uses) {
    const double factor = speed(use.resource);
    const double cost = std::exchange(weights_[use.resource], 0) /
                        (resources_[use.resource].capacity.count() * (factor > 0 ? factor : 1));
    if (cost <= slowest) continue;
    slowest = cost;
    narrowest = use.resource;
  }
  alone.serialising = seconds(size * slowest);
  alone.held_back =
      std::max(Duration(0), seconds(size / traffic.max_rate.count()) - alone.serialising);
  alone.awaits_replies = traffic.awaits_replies;
  if (traffic.paced_by != no_resource && alone.held_back > Duration(0)) {
    narrowest = traffic.paced_by;
    alone.serialising += std::exchange(alone.held_back, {});
  }
  alone.narrowest = spot_of(machine_, narrowest);
}

void Interconnect::count(std::span<const Use> uses, double size, double payload) {
  for (const Use& use : uses) {
    const double factor = speed(use.resource);
    const double wire = use.weight * size;
    carried_[use.resource].payload += use.fraction * payload;
    carried_[use.resource].wire += factor > 0 && factor != 1 ? wire / factor : wire;
  }
}

void Interconnect::add_streams(std::span<const Use> uses, double streams) {
  constexpr double rounding = 1e-9;
  for (const Use& use : uses) {
    double& total = streams_[use.resource];
    total += use.fraction * streams;
    if (total < rounding) total = 0;
  }
}

void Interconnect::drain(const Waiting& transfer, std::span<const Use> uses,
                         const Traffic& traffic) {
  const auto dead =
      speeds_.empty() ? uses.end() : std::find_if(uses.begin(), uses.end(), [&](const Use& use) {
        return speed(use.resource) == 0;
      });
  if (dead != uses.end()) {
    transfers_.held_at(transfer.ticket, spot_of(machine_, dead->resource));
    parked_.push_back(transfer);
    engine_.await_background(true);
    return;
  }
  const double share = fidelity_ == Fidelity::flow ? traffic.streams : 1;  // S4U has no shares.
  fabric_->start({uses, Bytes::nearest(transfer.bytes), share, traffic.max_rate, transfer.ticket});
  bookings_.make_room(uses);
}

/// Accounts for what the transfer has done, and takes back what it has not.
void Interconnect::stop(const Waiting& transfer) {
  const Tracked& tracked = tracked_[transfer.ticket];
  transfers_.interrupt(transfer.ticket,
                       tracked.bytes > 0 ? std::max(0.0, 1 - transfer.bytes / tracked.bytes) : 0);
  count(tracked.uses, -transfer.bytes, -transfer.bytes * tracked.payload_per_byte);
  for (const Use& use : tracked.uses) {
    if (trace_ != nullptr && use.resource < first_memory(machine_))
      trace_->link_load(use.resource, engine_.now(), bookings_.load(use.resource));
  }
}

void Interconnect::change(std::span<const std::pair<ResourceId, double>> speeds, bool reroute) {
  std::vector<Waiting> stopped;
  for (const auto& [ticket, bytes_per_share] : fabric_->surrender())
    stopped.push_back({ticket, bytes_per_share * tracked_[ticket].traffic.streams});
  stopped.insert(stopped.end(), parked_.begin(), parked_.end());
  parked_.clear();
  engine_.await_background(false);
  for (const Waiting& transfer : stopped) stop(transfer);
  for (const auto& [resource, factor] : speeds) speeds_[resource] = factor;
  make_fabric();
  for (const Waiting& transfer : stopped) launch(transfer, reroute);
}

}  // namespace fabricast
