#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "topologies/graph/machine.hpp"
#include "topologies/routing/route.hpp"

namespace fabricast {

class CableGroups;
class InsideRoutes;
class NetworkRoutes;
struct System;
enum class Routing;

/// The links that a route may take.
enum class RouteScope { node, network, machine };

/// How a device gets to the network.
struct Exit {
  DeviceId port = no_device;
  /// A GPU beside the port, to which the bytes first cross by NVLink (NCCL's PXN); or `no_device`.
  DeviceId relay = no_device;
};

/// The exits of a sender and of its receiver.
struct Crossing {
  Exit from;
  Exit to;
};

/// Finds routes on demand. The `append` functions add hops to `route`. When there is no way they
/// leave it as it was, and throw an InputError that names the pair; or, if there would be one with
/// all links up, a SimulationError that names the pair and the down links that part it.
///
/// A caller may keep a route for as long as `version` stays the same.
class Routes {
 public:
  /// `system` must stay where it is for as long as this object lives.
  Routes(const System& system, std::uint64_t seed);
  Routes(Routes&& other) noexcept;
  Routes& operator=(Routes&& other) noexcept;
  ~Routes();

  /// Any two devices: inside their node, or by their `crossing` and the network. ECMP hashes
  /// `stream` with the two ends, as it would a queue pair.
  void append(DeviceId from, DeviceId to, std::uint64_t stream, Route& route);
  /// Two devices of one node: striped over all the shortest ways of NVLink alone where there is
  /// one, else along the way of fewest hops, the widest among equals.
  void append_inside(DeviceId from, DeviceId to, Route& route);
  /// From one NIC or endpoint to another, over the network. It never changes ports, so a caller
  /// that chooses its own asks `reaches` first, and falls back on `crossing`. Between the CXL
  /// ports of two hosts, the way goes into the memory of a pool and out again. With several
  /// `streams`, which ECMP hashes apart, each is a subflow.
  void append_across(DeviceId from_port, DeviceId to_port, std::uint64_t stream, Route& route,
                     int streams = 1);
  /// The same by static routing, whatever the system's is: one plain path, whatever the load.
  /// A tree of reducing switches needs that.
  void append_static(DeviceId from_port, DeviceId to_port, Route& route);

  /// Whether two accelerators that are their own ports talk over the network. Those of one node do
  /// so too, and not through their CPU, unless NVLink joins them.
  bool cabled_directly(DeviceId from, DeviceId to);
  [[nodiscard]] Routing routing() const;
  /// The sides of the grid that the hosts form, if they form one.
  [[nodiscard]] const std::vector<int>& dims() const;
  /// The number of cables over which a NIC stripes each stream.
  [[nodiscard]] int ports_per_nic() const;

  /// Whether the network alone joins two NICs or endpoints now. It does not when they are on
  /// different rails or planes, or when failures have parted them.
  bool reaches(DeviceId from_port, DeviceId to_port);
  /// The ports by which two devices talk over the network: their own where those reach each other.
  /// Between planes, or after a failure, the sender changes port, and if need be the receiver too.
  /// Throws as `append` does.
  Crossing crossing(DeviceId from, DeviceId to);

  /// Until this is called with null, adaptive routing divides each stream that it is asked about
  /// among the paths that have room. Without a load it answers for an idle network.
  void set_load(const StreamLoad* load);
  /// Whether the same question may get another route under load. On a healthy fat tree it does not,
  /// because all of a stream's paths lie in the same groups of cables.
  bool depends_on_load();
  /// The cables that act as one at present. Routes name only their leaders.
  const std::shared_ptr<const CableGroups>& cable_groups();
  /// The capacity of a cable of the network, as routing knows it at present.
  [[nodiscard]] Bandwidth capacity(DirectionId direction) const;

  /// Whether routes may change with the speed of this link, so that `set_link_speed` matters.
  [[nodiscard]] bool sees_speed_of(LinkId link) const;
  /// `speed` is a part of the link's rate. Zero is a failure of which routing has yet to learn.
  void set_link_speed(LinkId link, double speed);
  /// Fails or restores a link, of the network or inside a node, in both directions. Routes that do
  /// not cross a down link stay as they were; the others take the ways that are left.
  void set_link_up(LinkId link, bool up);
  [[nodiscard]] bool is_link_up(LinkId link) const;
  /// Starts at 0, and rises whenever a change to a link may have changed a route.
  [[nodiscard]] std::uint64_t version() const { return version_; }

  /// Hops of the route inside a node, or -1 when there is none now.
  int distance(DeviceId from, DeviceId to);
  /// Whether NVLink alone joins the two now, directly or through NVSwitches.
  bool over_nvlink(DeviceId from, DeviceId to);

  // Failures do not change these three, so ranks keep their places.

  /// The NICs at the least distance from a device, and among those behind the fewest CPUs; a NIC or
  /// an endpoint is its own. Empty when none.
  std::vector<DeviceId> nearest_ports(DeviceId device);
  /// The one of those that the device uses, so that a node's GPUs spread evenly; or `no_device`.
  DeviceId port_of(DeviceId device);
  /// The nearest CPU; an endpoint is its own. `no_device` when there is none.
  DeviceId host_of(DeviceId device);

 private:
  /// With all of the node's links up.
  InsideRoutes& inside(const Node& node);
  /// With the links that are up now.
  InsideRoutes& inside_now(const Node& node);
  /// The first of those two that has a whole way between the devices, or else the second.
  InsideRoutes& inside_for(const Node& node, DeviceId from, DeviceId to);
  /// The node of both devices, or null when they share none.
  [[nodiscard]] const Node* common_node(DeviceId from, DeviceId to) const;
  bool try_inside(DeviceId from, DeviceId to, Route& route);
  void pass_inside(DeviceId from, DeviceId relay, DeviceId to, Route& route);
  void append_routed(DeviceId from_port, DeviceId to_port, std::uint64_t stream, Route& route);
  void append_hashed(DeviceId from_port, DeviceId to_port, std::uint64_t stream, int streams,
                     Route& route);
  void append_pooled(DeviceId from_port, DeviceId to_port, std::uint64_t stream, Route& route);
  [[nodiscard]] bool is_pool_client(DeviceId port);
  std::optional<Crossing> find_crossing(DeviceId from, DeviceId to);
  std::vector<Exit> exits_of(DeviceId device);

  // In refusals.cpp.
  [[noreturn]] void refuse(DeviceId from, DeviceId to, RouteScope scope);
  [[nodiscard]] std::string why_no_route(DeviceId from, DeviceId to, RouteScope scope);
  [[nodiscard]] std::string network_gap(DeviceId from_port, DeviceId to_port) const;

  const System* system_;
  const Machine* machine_;
  std::unique_ptr<DownLinks> down_;
  std::unique_ptr<NetworkRoutes> network_;
  std::vector<std::unique_ptr<InsideRoutes>> inside_;  ///< For each group, from its first use.
  /// For nodes with a link down, by their first device.
  std::map<DeviceId, std::unique_ptr<InsideRoutes>> damaged_;
  std::vector<DeviceId> pools_;  ///< CXL memories in nodes with no processor, from their first use.
  std::uint64_t version_ = 0;
};

}  // namespace fabricast
