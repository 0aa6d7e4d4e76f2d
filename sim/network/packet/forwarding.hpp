#pragma once

#include <span>
#include <vector>

#include "sim/network/packet/packet.hpp"
#include "topologies/graph/down_links.hpp"
#include "topologies/routing/routes.hpp"
#include "topologies/routing/shortest_path_router.hpp"
#include "topologies/system.hpp"

namespace fabricast::packet {

/// The forwarding tables of the switches: the ports by which a packet may go on towards a host.
/// They are filled as they are asked, and leave out what leads only to a link that is down.
class Forwarding {
 public:
  explicit Forwarding(const System& system);

  [[nodiscard]] PortId port_of(DirectionId direction) const { return direction - first_direction_; }
  [[nodiscard]] DirectionId direction_of(PortId port) const { return port + first_direction_; }

  /// Learns which links are down now.
  void follow(const Routes& routes);
  /// The ports on minimal paths. The result holds until the next call.
  std::span<const PortId> minimal(DeviceId at, HostId to) {
    const Destination& destination = destinations_[to];
    if (at == destination.gateway) return last_hop(at, to);
    const std::vector<Entry>& table = tables_[row_of_[at]];
    if (table.empty() || table[destination.column].count < 0) return fill(at, to);
    return {ports_.data() + table[destination.column].first,
            static_cast<std::size_t>(table[destination.column].count)};
  }
  /// Where `minimal` will look, for a prefetch.
  [[nodiscard]] const void* place_of(DeviceId at, HostId to) const {
    const std::vector<Entry>& table = tables_[row_of_[at]];
    return table.empty() ? nullptr : &table[destinations_[to].column];
  }
  /// The ports on the shortest paths that are left, for a packet that has no minimal one.
  std::span<const PortId> surviving(DeviceId at, HostId to);
  /// The one among `ports` that static routing takes.
  PortId fixed(DeviceId at, HostId to, std::span<const PortId> ports) const;
  /// Where a packet's detour ends. It is empty if the network has none, or has a link down.
  [[nodiscard]] std::optional<Goal> waypoint(const Packet& packet) const;
  /// The first port towards there, or `no_port`.
  [[nodiscard]] PortId towards(DeviceId at, const Goal& goal, std::uint64_t entropy) const;

 private:
  /// Hosts that hang on one switch share a column, since only that switch tells them apart.
  struct Destination {
    DeviceId gateway = no_device;
    std::int32_t column = 0;
    PortId last_port = no_port;  ///< The gateway's port to it, if it has just one.
  };
  struct Entry {
    std::uint32_t first = 0;
    std::int32_t count = -1;  ///< It is negative until the entry is filled.
  };

  std::span<const PortId> last_hop(DeviceId at, HostId to);
  std::span<const PortId> fill(DeviceId at, HostId to);
  std::span<const PortId> open_among(const std::vector<DirectionId>& directions);

  const Machine& machine_;
  const Router& router_;
  DirectionId first_direction_;
  DownLinks down_;
  ShortestPathRouter survivors_{&down_};
  std::vector<Destination> destinations_;  // Each is under its host.
  std::int32_t columns_ = 0;
  std::vector<std::int32_t> row_of_;  // Each is under its device.
  std::vector<std::vector<Entry>> tables_;
  std::vector<PortId> ports_;  // The entries point into this.
  std::vector<PortId> latest_;
};

}  // namespace fabricast::packet
