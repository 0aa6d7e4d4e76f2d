#include "sim/study/run/time_left.hpp"

#include <algorithm>

namespace fabricast {

/// The pace is steady if it was about the same in the second and the last third of the time so far.
/// The first third does not count, since most work starts slowly.
std::optional<TimeLeft::Seconds> TimeLeft::after(Seconds taken, double fraction) {
  constexpr Seconds least_taken{0.5};
  constexpr double steady_ratio = 1.3;
  samples_.push_back({taken, fraction});
  while (samples_.size() > 1 && samples_[1].taken <= taken / 3) samples_.pop_front();
  const Sample first = samples_.front();
  const Sample middle = *std::ranges::lower_bound(samples_, taken * 2 / 3, {}, &Sample::taken);
  const Sample last = samples_.back();
  if (taken < least_taken || fraction >= 1 || middle.taken == first.taken ||
      middle.taken == last.taken)
    return std::nullopt;
  const auto pace = [](const Sample& from, const Sample& to) {
    return (to.fraction - from.fraction) / (to.taken - from.taken).count();
  };
  const auto [slower, faster] = std::minmax({pace(first, middle), pace(middle, last)});
  if (slower <= 0 || faster > slower * steady_ratio) return std::nullopt;
  return Seconds((1 - fraction) / pace(first, last));
}

}  // namespace fabricast
