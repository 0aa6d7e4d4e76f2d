#include "sim/hardware/collisions.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fabricast {
namespace {

/// Collisions are named if the critical path spends this share of its time in contention for the
/// busiest class of link, and the cables beside the busiest one carry at most this share of its
/// load.
constexpr double least_collision_share = 0.1;
constexpr double most_load_beside = 0.85;

/// Counts the cables from a device to the nearest node, up to three.
int tier_of(const Machine& machine, DeviceId device, int most = 3) {
  if (machine.node_of(device) != no_node) return 0;
  int tier = most;
  for (const DirectionId each : machine.leaving(device)) {
    if (tier > 1) tier = std::min(tier, 1 + tier_of(machine, machine.target(each), tier - 1));
  }
  return tier;
}

/// The cable of a class that has carried most, or `no_direction` if the class is not the network's.
DirectionId busiest_cable(const Machine& machine, const Meter& meter, const Usage& usage) {
  DirectionId busiest = no_direction;
  double most = 0;
  for (DirectionId each = forward(machine.first_network_link()); is_link(machine, each); ++each) {
    const double load = meter.carried(each).wire / machine.capacity(each).count();
    if (load <= most) continue;
    const LinkClass& kind = machine.link_classes()[machine.links()[link_of(each)].link_class];
    if (kind.name != usage.name || kind.model.name != usage.technology) continue;
    most = load;
    busiest = each;
  }
  return busiest;
}

/// The mean load of a switch's cables of the same class as `cable`, as a share of that one's. They
/// are those that leave its source, or else those that enter its target.
double load_beside(const Machine& machine, const Meter& meter, DirectionId cable, bool at_source) {
  double wire = 0;
  Bandwidth capacity;
  for (const DirectionId each :
       machine.leaving(at_source ? machine.source(cable) : machine.target(cable))) {
    if (machine.links()[link_of(each)].link_class != machine.links()[link_of(cable)].link_class)
      continue;
    wire += meter.carried(at_source ? each : reverse(each)).wire;
    capacity += machine.capacity(each);
  }
  return wire / meter.carried(cable).wire * (machine.capacity(cable) / capacity);
}

}  // namespace

std::optional<Bottleneck> collision_bottleneck(Hardware& hardware, const Meter& meter) {
  const Machine& machine = hardware.machine();
  if (machine.first_network_switch() == std::ssize(machine.devices())) return std::nullopt;
  const Routing routing = hardware.routes().routing();
  if (routing != Routing::ecmp && routing != Routing::fixed) return std::nullopt;
  const std::vector<TimeShare> path = meter.critical_path();
  const auto waited = std::ranges::find(path, Cause::contention, &TimeShare::cause);
  if (waited == path.end() || waited->time < meter.elapsed() * least_collision_share)
    return std::nullopt;
  const Usage top = meter.classes().front();
  if (top.name != waited->link_class || top.technology != waited->technology) return std::nullopt;
  const DirectionId cable = busiest_cable(machine, meter, top);
  if (cable == no_direction) return std::nullopt;
  // Routes of equal length part at the lower switch of a tree's cable, and meet again there.
  const int source = tier_of(machine, machine.source(cable));
  const int target = tier_of(machine, machine.target(cable));
  if (source == target || std::min(source, target) == 0) return std::nullopt;
  const double beside = load_beside(machine, meter, cable, source < target);
  if (beside > most_load_beside) return std::nullopt;
  return Bottleneck{
      fmt::format("{} ({})", top.name, top.technology),
      fmt::format(
          "{} on {} links ({}), {:.0f}% busy at {}. The cables beside it are {:.0f}% busy on "
          "average, and adaptive routing would use them.",
          routing == Routing::ecmp ? "ECMP collisions" : "collisions of static routes", top.name,
          top.technology, 100 * top.utilization, machine.direction_name(cable),
          100 * top.utilization * beside)};
}

}  // namespace fabricast
