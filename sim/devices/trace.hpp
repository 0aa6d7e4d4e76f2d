#pragma once

#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "sim/devices/path.hpp"
#include "viz/timeline.hpp"

namespace fabricast {

/// Draws what the machine does on a timeline: a group of rows for each node.
class Trace {
 public:
  Trace(viz::Timeline& timeline, const Machine& machine) : timeline_(timeline), machine_(machine) {}

  /// Puts a row of a device's node above those that come later.
  void reserve_row(DeviceId device, std::string_view row);
  /// A slice on the row called `row` of a device's node.
  void span(DeviceId device, std::string_view row, std::string_view name, Time start, Time end,
            std::optional<Bytes> size = {});
  /// A slice on the row "gpu0 `role`".
  void device_span(DeviceId device, std::string_view role, std::string_view name, Time start,
                   Time end);
  /// A slice while the message leaves, one while its tail is in flight, and an arrow between.
  void message(DeviceId sender, DeviceId receiver, Bytes size, Time start, Time drained,
               Time arrived);
  /// A slice on the rows of each NIC through which a folded flow of `size` bytes sends or receives.
  void fold(std::string_view name, std::span<const Use> uses, double size, Time start, Time end);
  void link_load(DirectionId direction, Time time, Bandwidth load);

 private:
  [[nodiscard]] std::string group_of(DeviceId device) const;
  viz::Timeline::Track named_track(DeviceId device, std::string_view role);
  void order_rows(NodeId node);
  viz::Timeline::Track device_track(DeviceId device, std::string_view role);

  viz::Timeline& timeline_;
  const Machine& machine_;
  std::unordered_set<NodeId> ordered_;
  std::unordered_map<DirectionId, viz::Timeline::Counter> counters_;
};

}  // namespace fabricast
