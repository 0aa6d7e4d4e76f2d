#include "sim/network/packet/steady_state.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace fabricast::packet {

SteadyState::SteadyState(const Parameters& parameters, TimingWheel& wheel, Fabric& fabric,
                         Nics& nics, PacketCounts& counts)
    : wheel_(wheel),
      fabric_(fabric),
      nics_(nics),
      counts_(counts),
      max_payload_(parameters.max_payload),
      shortest_window_(std::max(microseconds(200), parameters.round_trip * 20)),
      window_(shortest_window_) {}

void SteadyState::disturb() {
  is_disturbed_ = true;
  if (!std::exchange(is_due_, true))
    wheel_.push({wheel_.now() + shortest_window_, 0, EventKind::review});
}

SteadyState::Snapshot SteadyState::snapshot() const {
  Snapshot taken{.counts = counts_};
  for (PieceId id = 0; id < nics_.pieces().size(); ++id)
    taken.missing.push_back(nics_.pieces()[id].missing);
  for (PortId id = 0; id < std::ssize(fabric_.ports()); ++id)
    taken.ports.push_back(
        {fabric_.ports()[id].payload, fabric_.ports()[id].wire, fabric_.paused(id)});
  return taken;
}

/// It is negative if the rates are not steady. A rate may drift too slowly to show, so a skip is
/// limited to a few times what was watched. That limit doubles for as long as the rates stay those
/// of the first skip. A skip leaves each message the bytes of one window.
double SteadyState::windows_to_skip(const Snapshot& now) {
  constexpr double tolerance = 0.003;
  constexpr double first_limit = 8 * watched;
  double windows = std::numeric_limits<double>::infinity();
  std::vector<double> means(now.missing.size());
  for (PieceId id = 0; id < now.missing.size(); ++id) {
    const Piece& piece = nics_.pieces()[id];
    if (piece.queue_pair == none) continue;
    const double mean = static_cast<double>(snapshots_[0].missing[id] - now.missing[id]) / watched;
    for (int window = 0; window < watched; ++window) {
      const Snapshot& end = window + 1 < watched ? snapshots_[window + 1] : now;
      const auto bytes = static_cast<double>(snapshots_[window].missing[id] - end.missing[id]);
      if (bytes <= 0 || std::abs(bytes - mean) > tolerance * mean) return -1;
    }
    means[id] = mean;
    const auto unsent =
        static_cast<double>(piece.end - nics_.queue_pairs()[piece.queue_pair].furthest);
    windows = std::min(windows, unsent / mean - 1);
  }
  const bool are_as_before = std::ranges::equal(means, first_means_, [](double mean, double first) {
    return std::abs(mean - first) <= tolerance * first;
  });
  limit_ = are_as_before ? 2 * limit_ : first_limit;
  if (!are_as_before) first_means_ = std::move(means);
  return std::clamp(windows, 0.0, limit_);
}

void SteadyState::skip(const Snapshot& now, double windows) {
  const Snapshot& before = snapshots_.front();
  const double factor = windows / watched;
  for (PieceId id = 0; id < now.missing.size(); ++id) {
    if (nics_.pieces()[id].queue_pair == none) continue;
    const double bytes = static_cast<double>(before.missing[id] - now.missing[id]) * factor;
    nics_.shorten(id, std::llround(bytes / static_cast<double>(max_payload_)) * max_payload_);
  }
  for (PortId id = 0; id < std::ssize(now.ports); ++id) {
    Port& port = fabric_.ports()[id];
    port.payload += (now.ports[id].payload - before.ports[id].payload) * factor;
    port.wire += (now.ports[id].wire - before.ports[id].wire) * factor;
    port.paused += (now.ports[id].paused - before.ports[id].paused) * factor;
  }
  counts_.combine(before.counts, [&](std::int64_t& count, std::int64_t earlier) {
    count += std::llround(static_cast<double>(count - earlier) * factor);
  });
}

Duration SteadyState::review(Duration room) {
  // If nothing moves, a review must not keep the wheel turning.
  is_due_ = counts_.hops != hops_before_;
  Duration skipped;
  if (std::exchange(is_disturbed_, false) || !is_due_) {
    snapshots_.clear();
    first_means_.clear();
    window_ = shortest_window_;
  } else if (Snapshot now = snapshot(); snapshots_.size() < watched) {
    snapshots_.push_back(std::move(now));
  } else {
    const double windows = std::min(windows_to_skip(now), room / window_);
    if (windows >= 1) {
      skip(now, windows);
      skipped = std::min(room, window_ * windows);
    }
    // Rates that swing may still be steady over a longer window.
    if (windows < 0) window_ = window_ * 2;
    snapshots_ = {snapshot()};
  }
  hops_before_ = counts_.hops;
  if (is_due_) wheel_.push({wheel_.now() + window_, 0, EventKind::review});
  return skipped;
}

}  // namespace fabricast::packet
