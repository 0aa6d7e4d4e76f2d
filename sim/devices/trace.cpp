#include "sim/devices/trace.hpp"

#include <fmt/core.h>

#include <cmath>
#include <map>

namespace fabricast {

std::string Trace::group_of(DeviceId device) const {
  const NodeId node = machine_.node_of(device);
  return node == no_node ? "network" : fmt::format("node{}", node);
}

viz::Timeline::Track Trace::named_track(DeviceId device, std::string_view role) {
  const std::string name = machine_.name(device);
  const std::size_t local = machine_.node_of(device) == no_node ? 0 : name.find('.') + 1;
  return timeline_.track(group_of(device), fmt::format("{} {}", name.substr(local), role));
}

/// Rows are shown in order of creation, which is otherwise that of their first slices.
void Trace::order_rows(NodeId node) {
  if (node == no_node || !ordered_.insert(node).second) return;
  for (const DeviceKind kind : {DeviceKind::cpu, DeviceKind::gpu, DeviceKind::nic}) {
    for (const DeviceId device : machine_.devices_of(node, kind)) {
      if (kind == DeviceKind::gpu) named_track(device, "stream");
      named_track(device, "send");
      named_track(device, "receive");
    }
  }
}

viz::Timeline::Track Trace::device_track(DeviceId device, std::string_view role) {
  order_rows(machine_.node_of(device));
  return named_track(device, role);
}

void Trace::reserve_row(DeviceId device, std::string_view row) {
  timeline_.track(group_of(device), row);
}

void Trace::span(DeviceId device, std::string_view row, std::string_view name, Time start, Time end,
                 std::optional<Bytes> size) {
  timeline_.slice(timeline_.track(group_of(device), row), name, start, end, size);
}

void Trace::device_span(DeviceId device, std::string_view role, std::string_view name, Time start,
                        Time end) {
  timeline_.slice(device_track(device, role), name, start, end);
}

void Trace::message(DeviceId sender, DeviceId receiver, Bytes size, Time start, Time drained,
                    Time arrived) {
  const auto sent = timeline_.slice(device_track(sender, "send"), "to " + machine_.name(receiver),
                                    start, drained, size);
  const auto received = timeline_.slice(device_track(receiver, "receive"),
                                        "from " + machine_.name(sender), drained, arrived, size);
  timeline_.arrow(sent, received);
}

void Trace::fold(std::string_view name, std::span<const Use> uses, double size, Time start,
                 Time end) {
  std::map<std::pair<DeviceId, std::string_view>, double> fractions;  // By NIC and role.
  for (const Use& use : uses) {
    if (use.resource >= first_memory(machine_) || !machine_.in_network(use.resource)) continue;
    fractions[{machine_.source(use.resource), "send"}] += use.fraction;
    fractions[{machine_.target(use.resource), "receive"}] += use.fraction;
  }
  for (const auto& [row, fraction] : fractions) {
    const auto& [device, role] = row;
    if (machine_.node_of(device) == no_node) continue;
    timeline_.slice(device_track(device, role), fmt::format("{}, folded", name), start, end,
                    Bytes::nearest(size * fraction));
  }
}

void Trace::link_load(DirectionId direction, Time time, Bandwidth load) {
  auto [entry, is_new] = counters_.try_emplace(direction);
  if (is_new)
    entry->second = timeline_.counter("links", machine_.direction_name(direction), "% busy");
  // Two decimals keep the solver's last digits out of the file.
  timeline_.set(entry->second, time, std::round(1e4 * (load / machine_.capacity(direction))) / 100);
}

}  // namespace fabricast
