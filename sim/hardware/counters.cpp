#include "sim/hardware/counters.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "sim/hardware/collisions.hpp"

namespace fabricast {
namespace {

/// Totals one class and remembers its busiest member.
struct ClassTotal {
  double payload = 0;
  double utilization = 0;
  ResourceId busiest = -1;

  void add(ResourceId resource, double bytes, double busy) {
    payload += bytes;
    if (busy > utilization) {
      utilization = busy;
      busiest = resource;
    }
  }
};

std::string describe_class(const Usage& usage) {
  return fmt::format("{}{} ({})", usage.name, usage.is_memory ? "" : " links", usage.technology);
}

/// The class, of those in order of use, in which a critical path drained longest. Time in a class
/// that is mostly idle counts for less, since the same bytes also wait for the busy ones.
std::size_t culprit(std::span<const Usage> classes, std::span<const TimeShare> path) {
  std::vector<Duration> waited(classes.size());
  for (const TimeShare& share : path) {
    if (share.cause != Cause::serialisation && share.cause != Cause::contention) continue;
    const auto owner = std::find_if(classes.begin(), classes.end(), [&](const Usage& usage) {
      return usage.is_memory
                 ? share.technology.empty()
                 : usage.name == share.link_class && usage.technology == share.technology;
    });
    if (owner != classes.end()) waited[owner - classes.begin()] += share.time * owner->utilization;
  }
  return std::max_element(waited.begin(), waited.end()) - waited.begin();
}

Bottleneck blame(std::span<const Usage> classes, std::size_t index) {
  const Usage& top = classes[index];
  std::string story = fmt::format("{}, {:.0f}% busy at {}.", describe_class(top),
                                  100 * top.utilization, top.busiest);
  if (const std::size_t next = index == 0 ? 1 : 0;
      next < classes.size() && classes[next].utilization >= 0.005) {
    story += fmt::format(" Next: {}, {:.0f}%.", describe_class(classes[next]),
                         100 * classes[next].utilization);
  }
  return {fmt::format("{} ({})", top.name, top.technology), story};
}

/// The few ports with the longest queues, and those that were paused longest. Such a port may have
/// carried little, and so be none of the busiest.
std::vector<DirectionId> most_congested(Network& network) {
  constexpr std::size_t each = 10;
  std::vector<std::pair<std::int64_t, DirectionId>> queues;
  std::vector<std::pair<std::int64_t, DirectionId>> pauses;
  for (DirectionId direction = 0; is_link(network.resources().machine(), direction); ++direction) {
    const auto [queue, paused] = network.port_counts(direction);
    if (queue > Bytes(0)) queues.emplace_back(-queue.count(), direction);
    if (paused > Duration(0)) pauses.emplace_back(-paused.count(), direction);
  }
  std::vector<DirectionId> found;
  for (auto* ports : {&queues, &pauses}) {
    std::ranges::sort(*ports);
    for (const auto& port : std::span(*ports).first(std::min(each, ports->size())))
      found.push_back(port.second);
  }
  return found;
}

}  // namespace

Meter::Meter(Hardware& hardware)
    : hardware_(&hardware),
      start_(hardware.engine().now()),
      critical_path_(hardware.engine().critical_path()) {
  const auto carried = hardware.network().carried();
  const auto is_unused = [](const Carried& each) { return each.payload == 0 && each.wire == 0; };
  // On a large machine the copy is large, and at the start of a run it is not needed.
  if (!std::ranges::all_of(carried, is_unused)) before_.assign(carried.begin(), carried.end());
}

Carried Meter::carried(ResourceId resource) const {
  const Carried& now = hardware_->network().carried()[resource];
  if (before_.empty()) return now;
  return {now.payload - before_[resource].payload, now.wire - before_[resource].wire};
}

double Meter::utilization(ResourceId resource) const {
  const double wire = carried(resource).wire;
  if (wire <= 0) return 0;
  const double possible =
      hardware_->network().resources()[resource].capacity.count() * in_seconds(elapsed());
  // Rounded, so that links in symmetric positions tie and keep the order of their names.
  return wire >= possible ? 1 : std::round(wire / possible * 1e9) / 1e9;
}

std::vector<Usage> Meter::link_classes() const {
  const Machine& machine = hardware_->machine();
  std::vector<ClassTotal> totals(machine.link_classes().size());
  for (DirectionId direction = 0; is_link(machine, direction); ++direction) {
    totals[machine.links()[link_of(direction)].link_class].add(
        direction, carried(direction).payload, utilization(direction));
  }
  std::vector<Usage> result;
  for (std::size_t i = 0; i < totals.size(); ++i) {
    const LinkClass& link_class = machine.link_classes()[i];
    const ClassTotal& total = totals[i];
    result.push_back({link_class.name, link_class.model.name, Bytes::nearest(total.payload),
                      total.utilization,
                      total.busiest < 0 ? "" : machine.direction_name(total.busiest)});
  }
  return result;
}

std::vector<Usage> Meter::memory_classes() const {
  const Machine& machine = hardware_->machine();
  std::map<DeviceKind, ClassTotal> totals;
  for (DeviceId device = 0; device < std::ssize(machine.devices()); ++device) {
    const ResourceId memory = memory_of(machine, device);
    if (const double busy = utilization(memory); busy > 0) {
      totals[machine.model(device).kind].add(device, carried(memory).payload, busy);
    }
  }
  std::vector<Usage> result;
  for (const auto& [kind, total] : totals) {
    const char* name = "host memory";
    if (kind == DeviceKind::gpu) name = "GPU memory";
    if (kind == DeviceKind::cxl_memory) name = "CXL memory";
    if (kind == DeviceKind::accelerator) name = "accelerator memory";
    if (kind == DeviceKind::nvme) name = "flash channels";
    if (kind == DeviceKind::nic) name = "address translation";
    result.push_back({name, machine.model(total.busiest).name, Bytes::nearest(total.payload),
                      total.utilization, machine.name(total.busiest), true});
  }
  std::map<std::string, ClassTotal> slots;
  const auto resources = std::ssize(hardware_->network().resources().all());
  for (DeviceId device = 0; slots_of(machine, device) < resources; ++device) {
    const bool walks = machine.model(device).kind == DeviceKind::cpu;
    if (const double busy = utilization(slots_of(machine, device)); busy > 0)
      slots[walks ? "IOMMU page walks" : "read tags"].add(device, 0, busy);
  }
  for (const auto& [name, total] : slots) {
    result.push_back({name, machine.model(total.busiest).name, Bytes(0), total.utilization,
                      machine.name(total.busiest), true});
  }
  return result;
}

std::vector<Usage> Meter::classes() const {
  std::vector<Usage> result = link_classes();
  for (Usage& memory : memory_classes()) result.push_back(std::move(memory));
  std::stable_sort(result.begin(), result.end(),
                   [](const Usage& a, const Usage& b) { return a.utilization > b.utilization; });
  return result;
}

std::set<LinkFamily> Meter::network_families() const {
  const Machine& machine = hardware_->machine();
  std::set<LinkFamily> families;
  for (DirectionId direction = forward(machine.first_network_link()); is_link(machine, direction);
       ++direction) {
    if (carried(direction).wire > 0) families.insert(machine.link_model(direction).family);
  }
  return families;
}

std::vector<TimeShare> Meter::critical_path() const {
  return shares_between(hardware_->machine(), critical_path_, hardware_->engine().critical_path());
}

std::vector<Usage> Meter::links(std::size_t limit, bool has_packets) const {
  const Machine& machine = hardware_->machine();
  std::vector<std::pair<double, DirectionId>> ranked;  // A heap, with the least busy on top.
  for (DirectionId direction = 0; is_link(machine, direction); ++direction) {
    if (carried(direction).wire <= 0) continue;
    const std::pair entry(-utilization(direction), direction);
    if (ranked.size() == limit) {
      if (limit == 0 || entry > ranked.front()) continue;
      std::ranges::pop_heap(ranked);
      ranked.pop_back();
    }
    ranked.push_back(entry);
    std::ranges::push_heap(ranked);
  }
  if (has_packets && limit > 0) {
    for (const DirectionId direction : most_congested(hardware_->network()))
      ranked.emplace_back(-utilization(direction), direction);
  }
  std::ranges::sort(ranked);
  ranked.erase(std::ranges::unique(ranked).begin(), ranked.end());
  std::vector<Usage> result;
  result.reserve(ranked.size());
  for (const auto& [order, direction] : ranked) {
    result.push_back({machine.direction_name(direction), machine.link_model(direction).name,
                      Bytes::nearest(carried(direction).payload), utilization(direction)});
    if (has_packets) result.back().port = hardware_->network().port_counts(direction);
  }
  return result;
}

Bottleneck Meter::bottleneck() const {
  const std::vector<Usage> used = classes();
  const std::vector<TimeShare> path = critical_path();
  std::map<Cause, Duration> spent;
  for (const TimeShare& share : path) spent[share.cause] += share.time;
  const Duration draining = spent[Cause::serialisation] + spent[Cause::contention];
  const Duration overheads = spent[Cause::latency] + spent[Cause::software];
  if (spent[Cause::compute] > std::max(draining, overheads))
    return {"compute", "compute. " + busiest_story(used)};
  if (auto collisions = collision_bottleneck(*hardware_, *this)) return std::move(*collisions);
  if (draining <= overheads || used.empty())
    return {"latency", "latency and overheads. " + busiest_story(used)};
  return blame(used, culprit(used, path));
}

std::string busiest_story(std::span<const Usage> classes) {
  if (classes.empty() || classes[0].utilization == 0) return "No link carried anything.";
  return fmt::format("Busiest: {}, {:.0f}%.", describe_class(classes[0]),
                     100 * classes[0].utilization);
}

}  // namespace fabricast
