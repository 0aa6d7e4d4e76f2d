#include "sim/network/packet/port_sampler.hpp"

#include <algorithm>
#include <cmath>

namespace fabricast::packet {

void PortSampler::begin(Time now) {
  if (!is_due_) await_sample(now);
}

/// The intervals grow with the run, so that a long one has not many more samples than a short one.
void PortSampler::await_sample(Time now) {
  constexpr double part_of_run = 0.01;
  is_due_ = true;
  since_ = now;
  wheel_.push({wheel_.now() + std::max(microseconds(2), now.since_start() * part_of_run), 0,
               EventKind::sample});
}

void PortSampler::sample(Time now) {
  const Duration interval = now - since_;
  if (interval <= Duration(0)) return;
  for (PortId id = 0; id < std::ssize(before_); ++id) {
    const Port& port = fabric_.ports()[id];
    if (port.wire == 0) continue;
    const Totals before =
        std::exchange(before_[id], {port.wire, fabric_.paused(id), port.marked, port.lost});
    const DirectionId direction = fabric_.forwarding().direction_of(id);
    const Bandwidth load((port.wire - before.wire) / port.slowdown / in_seconds(interval));
    trace_.link_load(direction, since_, std::min(load, fabric_.machine().capacity(direction)));
    using enum PortGauge;
    const bool is_own_queue = fabric_.machine().devices()[port.source].host != no_host;
    trace_.port_gauge(direction, queue, since_,
                      is_own_queue ? 0 : std::floor(static_cast<double>(port.backlog) / 1024));
    trace_.port_gauge(
        direction, paused, since_,
        std::round(100 * std::min(1.0, (before_[id].paused - before.paused) / interval)));
    trace_.port_gauge(direction, marks, since_, static_cast<double>(port.marked - before.marked));
    trace_.port_gauge(direction, losses, since_, static_cast<double>(port.lost - before.lost));
  }
  since_ = now;
  is_due_ = false;
  if (std::exchange(hops_before_, counts_.hops) != counts_.hops) await_sample(now);
}

}  // namespace fabricast::packet
