#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "models/devices/device_model.hpp"
#include "models/links/link_model.hpp"

namespace fabricast {

using DeviceId = std::int32_t;
using LinkId = std::int32_t;
using NodeId = std::int32_t;
/// One way along a link: 2 × link from its `a` to its `b`, and one more for the way back.
using DirectionId = std::int32_t;

inline constexpr DeviceId no_device = -1;
inline constexpr NodeId no_node = -1;

constexpr LinkId link_of(DirectionId direction) { return direction / 2; }
constexpr DirectionId reverse(DirectionId direction) { return direction ^ 1; }

struct Device {
  const DeviceModel* model = nullptr;
  NodeId node = no_node;  ///< `no_node` for the network's switches.
};

/// All the links of one technology in one role.
struct LinkClass {
  std::string name;  ///< The role: "NIC to leaf", "GPU to NVSwitch".
  LinkModel model;
};

/// `count` equal cables that act as one wider link, as NVLinks do.
struct Link {
  DeviceId a = no_device;
  DeviceId b = no_device;
  std::int32_t link_class = 0;
  std::int32_t count = 1;
};

/// A server. Its devices, and the links among them, have consecutive ids, in the same order in
/// every node of its group.
struct Node {
  std::int32_t group = 0;
  DeviceId first_device = 0;
  std::int32_t device_count = 0;
  LinkId first_link = 0;
  std::int32_t link_count = 0;
};

/// Consecutive nodes built from one template.
struct NodeGroup {
  std::string name;       ///< The key under `groups`; empty when there are no groups.
  std::string node_name;  ///< "dgx-h100"
  NodeId first_node = 0;
  std::int32_t node_count = 0;
};

/// The whole machine as one graph: devices and links, inside nodes and between them.
class Machine {
 public:
  [[nodiscard]] std::span<const Device> devices() const;
  [[nodiscard]] std::span<const Link> links() const;
  [[nodiscard]] std::span<const LinkClass> link_classes() const;
  [[nodiscard]] std::span<const Node> nodes() const;
  [[nodiscard]] std::span<const NodeGroup> groups() const;

  [[nodiscard]] const DeviceModel& model(DeviceId device) const;
  [[nodiscard]] NodeId node_of(DeviceId device) const;
  /// In the order of their numbers.
  [[nodiscard]] std::vector<DeviceId> devices_of(NodeId node, DeviceKind kind) const;

  [[nodiscard]] std::span<const DirectionId> leaving(DeviceId device) const;
  [[nodiscard]] DeviceId source(DirectionId direction) const;
  [[nodiscard]] DeviceId target(DirectionId direction) const;
  [[nodiscard]] const LinkModel& link_model(DirectionId direction) const;
  /// The packet rate of all the link's cables together.
  [[nodiscard]] Bandwidth capacity(DirectionId direction) const;

  /// "node3.gpu2", "leaf0".
  [[nodiscard]] std::string name(DeviceId device) const;
  /// "node0.nic1:leaf0"; the second of parallel cables is "leaf0:spine1#1".
  [[nodiscard]] std::string direction_name(DirectionId direction) const;
  /// "gpu1" means node 0's, and "node3" its first GPU, CPU or endpoint. An unknown name throws an
  /// InputError with cause and remedy, to which the caller adds the place.
  [[nodiscard]] DeviceId find(std::string_view name) const;
};

}  // namespace fabricast
