#include "topologies/routing/shortest_path_router.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "topologies/graph/down_links.hpp"

namespace fabricast {
namespace {

/// Distances that are kept, over all searches: 128 MiB.
constexpr std::size_t most_kept_distances = std::size_t{1} << 25;

/// Climbs from the hosts, a level at a time. A level's place value is that of the level below
/// times the most parents that a device has there.
std::vector<int> digit_place_values(const Machine& machine) {
  std::vector<int> values(machine.devices().size(), 0);
  std::vector<DeviceId> level(machine.hosts().begin(), machine.hosts().end());
  std::int64_t value = 1;
  while (!level.empty()) {
    for (const DeviceId device : level) values[device] = static_cast<int>(value);
    std::set<DeviceId> above;
    std::int64_t most_parents = 1;
    for (const DeviceId device : level) {
      std::set<DeviceId> parents;
      for (const DirectionId direction : machine.leaving(device)) {
        const DeviceId next = machine.target(direction);
        if (machine.in_network(direction) && values[next] == 0) parents.insert(next);
      }
      most_parents = std::max<std::int64_t>(most_parents, std::ssize(parents));
      above.merge(parents);
    }
    // Past the last digit every destination would choose alike, so the digits start again.
    value = value * most_parents < std::ssize(machine.hosts()) ? value * most_parents : 1;
    level.assign(above.begin(), above.end());
  }
  return values;
}

}  // namespace

DirectionId ShortestPathRouter::fixed_choice(const Machine& machine, DeviceId at,
                                             HostId destination) const {
  scratch_.clear();
  add_choices(machine, at, destination, scratch_);
  if (scratch_.empty()) return no_direction;
  if (scratch_.size() == 1) return scratch_.front();
  if (place_values_.empty()) place_values_ = digit_place_values(machine);

  // The low part of the digit picks the neighbour, and the rest one of the cables to it.
  const auto neighbour = [&](DirectionId direction) { return machine.target(direction); };
  std::ranges::sort(scratch_, {}, [&](DirectionId d) { return std::pair(neighbour(d), d); });
  std::vector<DeviceId> neighbours(scratch_.size());
  std::ranges::transform(scratch_, neighbours.begin(), neighbour);
  neighbours.erase(std::unique(neighbours.begin(), neighbours.end()), neighbours.end());
  const auto digit = static_cast<std::size_t>(destination / place_values_[at]);
  const auto cables =
      std::ranges::equal_range(scratch_, neighbours[digit % neighbours.size()], {}, neighbour);
  return cables[static_cast<std::ptrdiff_t>(digit / neighbours.size() % cables.size())];
}

void ShortestPathRouter::add_choices(const Machine& machine, DeviceId at, HostId destination,
                                     std::vector<DirectionId>& choices) const {
  // Hosts behind one gateway share its search.
  const DeviceId host = machine.hosts()[destination];
  const DeviceId gateway = machine.sole_gateway(host);
  if (at == gateway) {
    for (const DirectionId direction : machine.leaving(host)) {
      if (is_open(machine, direction)) choices.push_back(reverse(direction));
    }
    return;
  }
  const std::vector<int>& hops = hops_to(machine, gateway == no_device ? host : gateway);
  if (hops[at] == unreachable) return;
  for (const DirectionId direction : machine.leaving(at)) {
    const DeviceId next = machine.target(direction);
    if (is_open(machine, direction) && hops[next] == hops[at] - 1 &&
        (next == host || machine.model(next).forwards)) {
      choices.push_back(direction);
    }
  }
}

bool ShortestPathRouter::is_open(const Machine& machine, DirectionId direction) const {
  return machine.in_network(direction) && (down_ == nullptr || !down_->blocks(direction));
}

const std::vector<int>& ShortestPathRouter::hops_to(const Machine& machine, DeviceId goal) const {
  if (const auto kept = hops_.find(goal); kept != hops_.end()) return kept->second;
  if ((hops_.size() + 1) * machine.devices().size() > most_kept_distances) {
    hops_.erase(oldest_first_.front());
    oldest_first_.pop_front();
  }
  oldest_first_.push_back(goal);
  return hops_[goal] = machine.network_hops(goal, down_);
}

}  // namespace fabricast
