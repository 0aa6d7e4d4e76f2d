#pragma once

#include <vector>

#include "topologies/routing/router.hpp"

namespace fabricast {

/// One dimension of a HyperX. Switches are numbered with the first dimension fastest.
struct HyperAxis {
  int size = 1;
  int stride = 1;         ///< Between the numbers of neighbours.
  LinkId first_link = 0;  ///< Each line of switches along the axis is a clique.

  [[nodiscard]] int coordinate(int point) const { return point / stride % size; }
  [[nodiscard]] int line(int point) const {
    return point / stride / size * stride + point % stride;
  }
  [[nodiscard]] int point(int line, int coordinate) const {
    return (line / stride * size + coordinate) * stride + line % stride;
  }
};

struct HyperGrid {
  std::vector<HyperAxis> axes;
  int hosts_per_switch = 1;
  DeviceId first_switch = 0;
  LinkId first_host_link = 0;  ///< They run forward to the switches, in the hosts' order.
};

/// One hop sets one coordinate right. Static routes take the dimensions in order. A detour passes
/// through a switch drawn from the dimensions in which the two ends differ.
class HyperXRouter final : public Router {
 public:
  explicit HyperXRouter(HyperGrid grid);

  [[nodiscard]] DirectionId fixed_choice(const Machine& machine, DeviceId at,
                                         HostId destination) const override;
  void add_choices(const Machine& machine, DeviceId at, HostId destination,
                   std::vector<DirectionId>& choices) const override;
  [[nodiscard]] std::optional<Goal> waypoint(HostId from, HostId to,
                                             std::uint64_t lot) const override;

 private:
  /// `no_direction` when the switch is in line with the destination already.
  [[nodiscard]] DirectionId step(const HyperAxis& axis, DeviceId at, HostId destination) const;

  HyperGrid grid_;
};

}  // namespace fabricast
