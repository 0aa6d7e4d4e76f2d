#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sim/network/path.hpp"
#include "viz/timeline.hpp"

namespace fabricast {

/// What a timeline shows of a port that has packets, besides its load.
enum class PortGauge { queue, paused, marks, losses };

/// Draws what the machine does on a timeline: a group of rows for each node. What the timeline does
/// not want costs one comparison.
class Trace {
 public:
  /// Throws an InputError if the timeline selects a node that the machine lacks.
  Trace(viz::Timeline& timeline, const Machine& machine);

  /// For a caller that has work to do before it can draw what lies between these times.
  [[nodiscard]] bool wants(Time start, Time end) const { return timeline_.wants(start, end); }
  /// Once this is false it stays so, and the solver need not work out its loads.
  [[nodiscard]] bool wants_loads(Time now) const {
    return takes_links_ && timeline_.wants(now, timeline_opens_);
  }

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
               Time arrived) {
    if (takes_messages_ && wants(start, arrived))
      draw_message(sender, receiver, size, start, drained, arrived);
  }
  /// A slice on the rows of each NIC through which a folded flow of `size` bytes sends or receives.
  void fold(std::string_view name, std::span<const Use> uses, double size, Time start, Time end);
  void link_load(DirectionId direction, Time time, Bandwidth load) {
    if (wants_loads(time)) draw_load(direction, time, load);
  }
  /// Such a counter appears when it first leaves zero.
  void port_gauge(DirectionId direction, PortGauge gauge, Time time, double value);

 private:
  using Track = viz::Timeline::Track;
  using TracksByName = std::map<std::string, Track, std::less<>>;

  /// In place of a track or a counter that nothing would keep, and of one not yet asked for.
  static constexpr std::int32_t unwanted = -1;
  static constexpr std::int32_t unknown = -2;

  /// What has been worked out for a device, so that a slice takes no formatting.
  struct DeviceRows {
    Track send = unknown;
    Track receive = unknown;
    std::string to;  ///< The name of a slice of a message to it.
    std::string from;
    TracksByName rows;
    TracksByName roles;
  };
  struct Gauge {
    viz::Timeline::Counter counter = unknown;
    Bandwidth capacity;
  };

  [[nodiscard]] bool takes(viz::TrackKind kind) const;
  Track new_track(DeviceId device, std::string_view row, viz::TrackKind kind);
  Track role_track(DeviceId device, std::string_view role, viz::TrackKind kind);
  Track row_track(DeviceId device, std::string_view row);
  void order_rows(NodeId node);
  DeviceRows& rows_of(DeviceId device);
  const DeviceRows& message_rows(DeviceId device);
  Gauge new_gauge(DirectionId direction, std::string_view group = "links",
                  std::string_view unit = "% busy");
  void draw_message(DeviceId sender, DeviceId receiver, Bytes size, Time start, Time drained,
                    Time arrived);
  void draw_load(DirectionId direction, Time time, Bandwidth load);

  viz::Timeline& timeline_;
  const Machine& machine_;
  Time timeline_opens_;
  bool takes_messages_;
  bool takes_links_;
  std::vector<bool> ordered_;  // By node.
  std::vector<std::unique_ptr<DeviceRows>> devices_;
  std::vector<Gauge> gauges_;  // By direction.
  std::map<std::pair<DirectionId, PortGauge>, Gauge> port_gauges_;
};

}  // namespace fabricast
