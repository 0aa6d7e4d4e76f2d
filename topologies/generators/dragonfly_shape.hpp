#pragma once

#include <optional>

#include "topologies/generators/site.hpp"
#include "topologies/routing/dragonfly_router.hpp"

namespace fabricast {

/// The keys of a dragonfly or a dragonfly+, and the sizes that follow from them.
///
/// Sizes that are left out are balanced, so that uniform traffic loads all cables alike. With p
/// hosts on a switch, a dragonfly's group has 2p switches of p global cables each (Kim et al., ISCA
/// 2008), and that of a dragonfly+ has p leaves and p such spines (Shpiner et al., HiPINEB 2017).
class DragonflyShape {
 public:
  explicit DragonflyShape(bool plus) : plus_(plus) {}

  void describe(spec::Fields& fields);
  /// Fills in the counts alone, and makes room for them. Fails when they cannot be cabled.
  DragonflyLayout plan(Site& site) const;

 private:
  [[nodiscard]] int leaves_per_host() const { return plus_ ? 1 : 2; }
  [[nodiscard]] int radix() const { return radix_.value_or(64); }
  [[nodiscard]] int choose_hosts_per_leaf(int hosts) const;
  [[nodiscard]] DragonflyLayout size_groups(const Site& site) const;
  /// The ports of a gateway that stay in its group.
  [[nodiscard]] int local_ports(const DragonflyLayout& layout) const;
  [[nodiscard]] int choose_global_links(const Site& site, const DragonflyLayout& layout) const;
  void check_radix(const Site& site, const DragonflyLayout& layout, int global_links) const;

  bool plus_;
  std::optional<int> radix_;
  std::optional<int> groups_;
  std::optional<int> leaves_;
  std::optional<int> spines_;
  std::optional<int> hosts_per_leaf_;
  std::optional<int> global_links_;
};

}  // namespace fabricast
