#include "sim/network/cable_load.hpp"

#include <algorithm>
#include <unordered_map>

#include "topologies/routing/router.hpp"

namespace fabricast {

/// The only cable of a port that has one to a switch, or `no_direction`.
DirectionId CableLoad::access_cable(DeviceId port) const {
  const std::span<const DirectionId> all = machine_.leaving(port);
  const bool has_one = !all.empty() && machine_.in_network(all.back()) &&
                       (all.size() == 1 || !machine_.in_network(all[all.size() - 2]));
  return has_one && machine_.node_of(machine_.target(all.back())) == no_node ? all.back()
                                                                             : no_direction;
}

std::vector<Use> CableLoad::before_switches(const WeightedPath& path) const {
  const auto& [connection, latency, first, end] = *path.network;
  std::vector<Use> uses(path.uses.begin(), path.uses.begin() + first);
  const DirectionId access = access_cable(connection.from_port);
  for (int i = first; i < end; ++i) {
    if (path.uses[i].resource == access) uses.push_back(path.uses[i]);
  }
  return uses;
}

std::vector<Use> CableLoad::after_switches(const WeightedPath& path) const {
  const auto& [connection, latency, first, end] = *path.network;
  std::vector<Use> uses(path.uses.begin() + end, path.uses.end());
  const DirectionId access = access_cable(connection.to_port);
  for (int i = first; i < end && access != no_direction; ++i) {
    if (path.uses[i].resource == reverse(access)) uses.push_back(path.uses[i]);
  }
  return uses;
}

CableLoad::Groups CableLoad::group(std::span<const End> ends, bool by_switch) const {
  Groups groups;
  std::unordered_map<DeviceId, std::size_t> numbers;
  for (const End& end : ends) {
    const DirectionId access = by_switch ? access_cable(end.port) : no_direction;
    const DeviceId key = access == no_direction ? end.port : machine_.target(access);
    const auto [known, is_new] = numbers.try_emplace(key, groups.all.size());
    if (is_new) groups.all.push_back({end});
    ++groups.all[known->second].count;
    groups.of_end.push_back(known->second);
  }
  return groups;
}

void CableLoad::take_after(const PreparedMessage& typical) {
  connection_ = typical.path.network->connection;
  size_ = typical.size;
  payload_share_ = typical.traffic.payload_share;
}

void CableLoad::add(const PreparedMessage& message) {
  take_after(message);
  add_pair({.port = connection_.from_port}, {.port = connection_.to_port}, connection_.queue_pair,
           1);
}

bool CableLoad::add(std::span<const End> senders, std::span<const End> receivers,
                    const PreparedMessage& typical, const QueuePairs& queue_pairs) {
  take_after(typical);
  if (routes_.routing() == Routing::ecmp) {
    for (const End& from : senders) {
      for (const End& to : receivers) {
        if (from.node != to.node && !add_pair(from, to, queue_pairs(from.number, to.number), 1))
          return false;
      }
    }
    return true;
  }
  const Groups from = group(senders, true);
  const Groups to = group(receivers, spreads_packets(routes_.routing()));
  std::unordered_multimap<NodeId, std::size_t> receiving;
  for (std::size_t i = 0; i < receivers.size(); ++i)
    receiving.emplace(receivers[i].node, to.of_end[i]);
  std::map<std::pair<std::size_t, std::size_t>, int> in_one_node;
  for (std::size_t i = 0; i < senders.size(); ++i) {
    for (auto [each, end] = receiving.equal_range(senders[i].node); each != end; ++each)
      ++in_one_node[{from.of_end[i], each->second}];
  }
  for (std::size_t a = 0; a < from.all.size(); ++a) {
    for (std::size_t b = 0; b < to.all.size(); ++b) {
      const auto own = in_one_node.find({a, b});
      const double messages =
          from.all[a].count * to.all[b].count - (own == in_one_node.end() ? 0 : own->second);
      if (messages > 0 && !add_pair(from.all[a].first, to.all[b].first, 0, messages)) return false;
    }
  }
  return true;
}

bool CableLoad::add_pair(const End& from, const End& to, std::uint64_t queue_pair,
                         double messages) {
  if (from.port == to.port) return true;
  if (routes_.version() > 0 && !routes_.reaches(from.port, to.port)) return false;
  const Connection connection{from.port, to.port, queue_pair, connection_.efficiency,
                              connection_.queue_pairs};
  Stream* stream = load_ == nullptr ? nullptr : &streams_[{from.port, to.port}];
  if (stream == nullptr || stream->messages == 0) {
    const std::span<const Use> uses = uses_between(connection);
    if (stream == nullptr) totals_.add(uses, messages);
    if (stream != nullptr) *stream = {connection, 0, {uses.begin(), uses.end()}};
    if (route_latency_ > most_latency_ && from.node != to.node) {
      most_latency_ = route_latency_;
      farthest_pair_ = {from.number, to.number};
    }
  }
  if (stream != nullptr) stream->messages += messages;
  return true;
}

std::span<const Use> CableLoad::uses_between(const Connection& connection) {
  route_.clear();
  routes_.append_across(connection.from_port, connection.to_port, connection.queue_pair, route_,
                        connection.queue_pairs);
  if (use_by_class_.empty()) {
    for (const LinkClass& each : machine_.link_classes())
      use_by_class_.push_back(Leg{.framing = each.model.framing}.use(size_));
  }
  const DirectionId first = access_cable(connection.from_port);
  const DirectionId last = access_cable(connection.to_port);
  uses_.clear();
  route_latency_ = {};
  for (const auto& [direction, subflow, fraction, cable_share] : route_) {
    const DeviceModel& source = machine_.model(machine_.source(direction));
    route_latency_ += (machine_.link_model(direction).latency + source.latency) * fraction;
    if (direction == first || reverse(direction) == last) continue;
    const double efficiency = source.kind == DeviceKind::nic ? connection.efficiency : 1;
    const double weight = use_by_class_[machine_.links()[link_of(direction)].link_class].weight;
    uses_.push_back({direction, Use::every_subflow,
                     weight * fraction * cable_share / efficiency / payload_share_, fraction});
  }
  return uses_;
}

void CableLoad::add_to(UseTotals& totals) {
  if (!streams_.empty()) {
    // Each message asks for the rate that the rest of the machine leaves it.
    double seconds_per_byte = resources_.seconds_per_byte(totals.uses());
    for (const auto& [ports, stream] : streams_) {
      if (seconds_per_byte > 0) break;
      seconds_per_byte = stream.messages / load_->demand_of(stream.uses, 1).count();
    }
    steer(Bandwidth(1 / seconds_per_byte));
    for (const auto& [ports, stream] : streams_) totals.add(stream.uses, stream.messages);
  }
  totals.add(totals_.uses(), 1);
}

void CableLoad::steer(Bandwidth rate) {
  std::vector<Stream*> streams;
  for (auto& [ports, stream] : streams_) {
    streams.push_back(&stream);
    load_->add_demand(stream.uses, rate * stream.messages);
  }
  load_->settle(
      streams.size(), [&](std::size_t i) { return std::span(streams[i]->uses); },
      [&](std::size_t i) {
        Stream& stream = *streams[i];
        const Bandwidth demand = rate * stream.messages;
        load_->remove_demand(stream.uses, demand);
        load_->steer(demand / payload_share_, [&] {
          const std::span<const Use> uses = uses_between(stream.connection);
          stream.uses.assign(uses.begin(), uses.end());
        });
        load_->add_demand(stream.uses, demand);
      });
  for (const Stream* stream : streams) load_->remove_demand(stream->uses, rate * stream->messages);
}

}  // namespace fabricast
