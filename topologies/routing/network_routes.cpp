#include "topologies/routing/network_routes.hpp"

#include <algorithm>

#include "models/spec/random.hpp"

namespace fabricast {
namespace {

/// The detours that adaptive routing weighs for a stream. A packet's router weighs one or two, but
/// draws again for every packet, and a stream draws only once.
constexpr int detours_weighed = 16;

bool meets_itself(const Machine& machine, const Route& way) {
  for (auto hop = way.begin(); hop != way.end(); ++hop) {
    const auto returns = [&](const Hop& later) {
      return machine.target(later.direction) == machine.source(hop->direction);
    };
    if (std::any_of(hop, way.end(), returns)) return true;
  }
  return false;
}

}  // namespace

NetworkRoutes::NetworkRoutes(const Machine& machine, const Router* router, const DownLinks& down,
                             std::uint64_t seed)
    : machine_(machine),
      router_(router),
      down_(down),
      seed_(seed),
      survivors_(&down),
      ways_(machine, down) {}

bool NetworkRoutes::reaches(DeviceId from, DeviceId to) {
  if (from == to) return true;
  if (router_ == nullptr || router_->fixed_choice(machine_, from, host(to)) == no_direction) {
    return false;
  }
  trial_.clear();
  return !down_.any() || walk(from, to, std::nullopt, trial_) || explore(from, to);
}

bool NetworkRoutes::append(Routing routing, DeviceId from, DeviceId to, std::uint64_t stream,
                           Route& route) {
  if (from == to) return true;
  if (router_ == nullptr) return false;
  const bool fixed = routing == Routing::fixed;
  if (fixed && walk(from, to, std::nullopt, route)) return true;
  const std::uint64_t hash =
      fixed ? spec::mix(to) : spec::mix(spec::mix(spec::mix(seed_, from), to), stream);
  if (routing == Routing::ecmp && walk(from, to, hash, route)) return true;

  if (!explore(from, to)) return false;
  if (routing == Routing::spray) {
    ways_.append_sprayed(route);
  } else if (routing == Routing::adaptive) {
    append_adaptive(from, to, hash, route);
  } else {
    ways_.append_cheapest({}, {.static_first = fixed, .hash = hash}, route);
  }
  return true;
}

bool NetworkRoutes::has_live_cable(DeviceId port) const {
  return std::ranges::any_of(machine_.leaving(port), [&](DirectionId direction) {
    return machine_.in_network(direction) && !down_.blocks(direction);
  });
}

/// The way of a network in which nothing has failed, if it is whole.
bool NetworkRoutes::walk(DeviceId from, DeviceId to, std::optional<std::uint64_t> hash,
                         Route& route) {
  const std::size_t before = route.size();
  for (DeviceId at = from; at != to;) {
    const DirectionId next =
        hash ? hashed_choice(at, host(to), *hash) : router_->fixed_choice(machine_, at, host(to));
    if (next == no_direction || down_.blocks(next)) {
      route.resize(before);
      return false;
    }
    route.emplace_back().direction = next;
    at = machine_.target(next);
  }
  return true;
}

DirectionId NetworkRoutes::hashed_choice(DeviceId at, HostId destination, std::uint64_t hash) {
  choices_.clear();
  router_->add_choices(machine_, at, destination, choices_);
  if (choices_.empty()) return no_direction;
  if (choices_.size() == 1) return choices_.front();
  return choices_[spec::mix(hash, at) % choices_.size()];
}

bool NetworkRoutes::explore(DeviceId from, DeviceId to) {
  const Goal goal{host(to), to};
  if (!down_.any()) return ways_.explore(*router_, from, goal);
  return has_live_cable(from) && has_live_cable(to) &&
         (ways_.explore(*router_, from, goal) || ways_.explore(survivors_, from, goal));
}

double NetworkRoutes::crowding(DirectionId direction) const {
  return (1 + (load_ ? load_(direction) : 0)) / machine_.capacity(direction).count();
}

double NetworkRoutes::worst_crowding(const Route& way) const {
  double worst = 0;
  for (const Hop& hop : way) worst = std::max(worst, crowding(hop.direction));
  return worst;
}

/// UGAL (Singh, 2005) with knowledge of the whole way: a detour wins when its queue times its hops
/// is less. The queue is that of the most crowded hop.
void NetworkRoutes::append_adaptive(DeviceId from, DeviceId to, std::uint64_t hash, Route& route) {
  best_.clear();
  append_least_loaded(hash, best_);
  const double queue = worst_crowding(best_);
  // No detour avoids the hosts' own cables.
  if (queue > std::max(crowding(best_.front().direction), crowding(best_.back().direction))) {
    double least = queue * static_cast<double>(best_.size());
    for (int draw = 0; draw < detours_weighed; ++draw) {
      if (!find_detour(from, to, spec::mix(hash, draw), trial_)) continue;
      const double delay = worst_crowding(trial_) * static_cast<double>(trial_.size());
      if (delay >= least) continue;
      least = delay;
      best_.swap(trial_);
    }
  }
  route.insert(route.end(), best_.begin(), best_.end());
}

void NetworkRoutes::append_least_loaded(std::uint64_t hash, Route& route) {
  ways_.append_cheapest([this](DirectionId direction) { return crowding(direction); },
                        {.static_first = true, .hash = hash}, route);
}

bool NetworkRoutes::find_detour(DeviceId from, DeviceId to, std::uint64_t lot, Route& way) {
  const std::optional<Goal> waypoint = router_->waypoint(host(from), host(to), lot);
  if (!waypoint || !ways_.explore(*router_, from, *waypoint)) return false;
  way.clear();
  append_least_loaded(lot, way);
  if (!ways_.explore(*router_, machine_.target(way.back().direction), {host(to), to})) return false;
  append_least_loaded(lot, way);
  return !meets_itself(machine_, way);
}

}  // namespace fabricast
