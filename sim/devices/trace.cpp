#include "sim/devices/trace.hpp"

#include <fmt/core.h>

namespace fabricast {

std::string Trace::group_of(DeviceId device) const {
  const NodeId node = machine_.node_of(device);
  return node == no_node ? "network" : fmt::format("node{}", node);
}

viz::Timeline::Track Trace::device_track(DeviceId device, std::string_view role) {
  const std::string name = machine_.name(device);
  const std::size_t local = machine_.node_of(device) == no_node ? 0 : name.find('.') + 1;
  return timeline_.track(group_of(device), fmt::format("{} {}", name.substr(local), role));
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

void Trace::link_load(DirectionId direction, Time time, Bandwidth load) {
  auto [entry, is_new] = counters_.try_emplace(direction);
  if (is_new)
    entry->second = timeline_.counter("links", machine_.direction_name(direction), "% busy");
  timeline_.set(entry->second, time, 100 * (load / machine_.capacity(direction)));
}

}  // namespace fabricast
