#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "topologies/graph/machine.hpp"

namespace fabricast {

class InsideRoutes;
struct System;

/// One link of a route. Where traffic is striped, each plain path that it takes is a strand.
struct Hop {
  static constexpr std::int32_t every_strand = -1;

  DirectionId direction = 0;
  std::int32_t strand = every_strand;  ///< From 0. A strand's hops stand together, in order.
  double fraction = 1;                 ///< The part of the bytes that goes this way.
};

using Route = std::vector<Hop>;

/// Finds routes on demand. The `append_` functions add hops to `route`, and throw an InputError
/// that names the pair when there is no way.
class Routes {
 public:
  /// `system` must stay where it is for as long as this object lives.
  Routes(const System& system, std::uint64_t seed);
  Routes(Routes&& other) noexcept;
  Routes& operator=(Routes&& other) noexcept;
  ~Routes();

  /// Any two devices: inside their node, or by each one's own NIC and the network. ECMP hashes
  /// `stream` with the two ends, as it would a queue pair.
  void append(DeviceId from, DeviceId to, std::uint64_t stream, Route& route);
  /// Two devices of one node: striped over all the shortest ways of NVLink alone where there is
  /// one, else along the way of fewest hops, the widest among equals.
  void append_inside(DeviceId from, DeviceId to, Route& route);
  /// From one NIC or endpoint to another, over the network.
  void append_across(DeviceId from_port, DeviceId to_port, std::uint64_t stream, Route& route);

  /// Hops of the route inside a node, or -1 when there is none.
  int distance(DeviceId from, DeviceId to);
  /// Whether NVLink alone joins the two, directly or through NVSwitches.
  bool over_nvlink(DeviceId from, DeviceId to);
  /// The NICs at the least distance from a device, and among those behind the fewest CPUs; a NIC or
  /// an endpoint is its own. Empty when none.
  std::vector<DeviceId> nearest_ports(DeviceId device);
  /// The one of those that the device uses, so that a node's GPUs spread evenly; or `no_device`.
  DeviceId port_of(DeviceId device);
  /// The nearest CPU; an endpoint is its own. `no_device` when there is none.
  DeviceId host_of(DeviceId device);

 private:
  InsideRoutes& inside(const Node& node);
  /// The node of both devices, or null when they share none.
  [[nodiscard]] const Node* common_node(DeviceId from, DeviceId to) const;
  bool try_inside(DeviceId from, DeviceId to, Route& route);
  bool try_across(DeviceId from_port, DeviceId to_port, std::uint64_t stream, Route& route);
  DirectionId hashed_choice(DeviceId at, HostId destination, std::uint64_t flow);
  [[noreturn]] void refuse(DeviceId from, DeviceId to, std::string_view reason) const;
  [[noreturn]] void refuse_inside(DeviceId from, DeviceId to) const;
  [[noreturn]] void refuse_portless(DeviceId from, DeviceId to, DeviceId portless) const;
  [[nodiscard]] std::string network_gap(DeviceId from_port, DeviceId to_port) const;

  const System* system_;
  const Machine* machine_;
  std::uint64_t seed_;
  std::vector<std::unique_ptr<InsideRoutes>> inside_;  ///< For each group, from its first use.
  std::vector<DirectionId> choices_;
};

}  // namespace fabricast
