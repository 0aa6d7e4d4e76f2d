#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "topologies/graph/machine.hpp"

namespace fabricast {

/// The directions of the links come first, under their own ids. The functions below find the rest.
using ResourceId = std::int32_t;
inline constexpr ResourceId no_resource = -1;

/// Something that messages share: one direction of a link, a memory's channels, or a set of slots.
struct Resource {
  Bandwidth capacity;  ///< It is finite and positive wherever a message uses it.
  /// What a payload byte of a long message consumes here. Only a solver without weights needs it.
  double usual_weight = 1;
};

/// A message's claim on one resource. A resource may appear more than once in a message.
struct Use {
  static constexpr std::int32_t every_subflow = -1;

  ResourceId resource = 0;
  std::int32_t subflow = every_subflow;  ///< Which plain path of a striped flow this lies on.
  double weight = 1;    ///< What one byte of the message consumes here: `fraction` × framing.
  double fraction = 1;  ///< The part of the message's bytes that passes here.
};

inline ResourceId direction_count(const Machine& machine) {
  return static_cast<ResourceId>(2 * machine.links().size());
}
inline bool is_link(const Machine& machine, ResourceId resource) {
  return resource < direction_count(machine);
}
/// A device's memory. For a NIC it is the firmware that translates addresses.
inline ResourceId memory_of(const Machine& machine, DeviceId device) {
  return direction_count(machine) + device;
}
/// The page walkers of a socket, or the read tags of any other device.
inline ResourceId slots_of(const Machine& machine, DeviceId device) {
  return memory_of(machine, static_cast<DeviceId>(machine.devices().size())) + device;
}
inline bool is_slots(const Machine& machine, ResourceId resource) {
  return resource >= slots_of(machine, 0);
}

/// Slots are a resource like any other: each serves one request of this weight in this time, and a
/// path stretches that to the time for which its own requests hold one.
inline constexpr Bytes slot_weight = kibibytes(4);
inline constexpr Duration slot_time = nanoseconds(1);

/// A resource's new part of its capacity. Zero is a failure.
struct SpeedChange {
  ResourceId resource = 0;
  double speed = 1;
};

/// All the resources of a machine, as it was built and as faults have slowed it. There are slots
/// only where some device has any.
class Resources {
 public:
  /// The resource that holds a lone message back, and the time that each byte takes there.
  struct Narrowest {
    ResourceId resource = no_resource;
    double seconds_per_byte = 0;
  };

  explicit Resources(const Machine& machine);

  [[nodiscard]] const Machine& machine() const { return machine_; }
  [[nodiscard]] std::span<const Resource> all() const { return built_; }
  [[nodiscard]] const Resource& operator[](ResourceId resource) const { return built_[resource]; }

  void set(const SpeedChange& change) { speeds_[change.resource] = change.speed; }
  [[nodiscard]] double speed(ResourceId resource) const {
    if (speeds_.empty()) return 1;
    const auto found = speeds_.find(resource);
    return found == speeds_.end() ? 1 : found->second;
  }
  /// The speed at which a message passes once it does, which after a failure is the full one.
  [[nodiscard]] double running_speed(ResourceId resource) const {
    const double now = speed(resource);
    return now > 0 ? now : 1;
  }
  /// Returns `no_resource` if none of these has failed.
  [[nodiscard]] ResourceId first_failed(std::span<const Use> uses) const;
  Narrowest narrowest(std::span<const Use> uses);
  /// The time that a byte takes on the narrowest of these as it was built, whatever has failed.
  [[nodiscard]] double seconds_per_byte(std::span<const Use> uses) const;

 private:
  const Machine& machine_;
  std::vector<Resource> built_;
  std::unordered_map<ResourceId, double> speeds_;
  std::vector<double> weights_;  // These are zero except inside `narrowest`.
};

}  // namespace fabricast
