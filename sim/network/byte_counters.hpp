#pragma once

#include <memory>
#include <span>
#include <vector>

#include "sim/network/resources.hpp"
#include "topologies/routing/cable_groups.hpp"

namespace fabricast {

/// What one resource has carried so far.
struct Carried {
  double payload = 0;  ///< Bytes. Striping makes them fractional.
  double wire = 0;     ///< Bytes of its usual capacity, with headers.
};

/// Counts the bytes on every resource. A route names only the leader of a group of cables, so what
/// a leader has gathered is shared out among its group before anyone reads the counters.
class ByteCounters {
 public:
  explicit ByteCounters(const Resources& resources)
      : resources_(resources), carried_(resources.all().size()) {}

  /// A resource that has been slowed is busy for longer with the same bytes.
  void add(std::span<const Use> uses, double bytes, double payload) {
    for (const Use& use : uses) {
      carried_[use.resource].payload += use.fraction * payload;
      carried_[use.resource].wire += use.weight * bytes / resources_.running_speed(use.resource);
    }
    is_shared_out_ = false;
  }
  void add(ResourceId resource, Carried more) {
    carried_[resource].payload += more.payload;
    carried_[resource].wire += more.wire;
  }
  [[nodiscard]] std::size_t size() const { return carried_.size(); }
  std::span<const Carried> read() {
    if (!is_shared_out_) share_out();
    return carried_;
  }

  [[nodiscard]] const CableGroups& groups() const { return *groups_; }
  /// Bytes that are added from now on follow routes over these groups.
  void regroup(std::shared_ptr<const CableGroups> groups);

 private:
  void share_out();

  const Resources& resources_;
  std::vector<Carried> carried_;
  std::shared_ptr<const CableGroups> groups_;
  std::vector<Carried> leaders_before_;  // What each group's leader had when last shared out.
  bool is_shared_out_ = true;
};

}  // namespace fabricast
