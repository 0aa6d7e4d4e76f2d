#include "sim/engine/critical_path.hpp"

#include <algorithm>
#include <memory>
#include <new>

#include "base/containers/small_blocks.hpp"

namespace fabricast {

void CriticalPath::Totals::destroy(Totals* totals) {
  free_small(totals, sizeof(Totals) + totals->categories * sizeof(Duration));
}

Duration CriticalPath::total(TimeCategory category) const {
  return totals_ != nullptr && category < totals_->categories ? totals_->amounts()[category]
                                                              : Duration(0);
}

void CriticalPath::own_totals(TimeCategory categories) {
  const TimeCategory known = totals_ == nullptr ? 0 : totals_->categories;
  const TimeCategory size = std::max(known, categories);
  auto* own = new (allocate_small(sizeof(Totals) + size * sizeof(Duration))) Totals{0, size};
  if (totals_ != nullptr) std::uninitialized_copy_n(totals_->amounts(), known, own->amounts());
  std::uninitialized_fill_n(own->amounts() + known, size - known, Duration(0));
  totals_ = own;
}

CriticalPath CriticalPath::with(std::span<const Segment> segments) const {
  CriticalPath longer = *this;
  for (const Segment& segment : segments) longer.add(segment);
  return longer;
}

CriticalPath CriticalPath::stretched_to(Time end, std::span<const Segment> segments) const {
  Duration weights;
  for (const Segment& segment : segments) weights += segment.amount;
  CriticalPath longer = *this;
  for (const auto& [category, amount] : segments) {
    if (amount == Duration(0)) continue;
    const Duration left = end - longer.end_;
    longer.add({category, std::min(left, left * (amount / weights))});
    weights -= amount;
  }
  longer.add({categories::software, end - longer.end_});
  return longer;
}

}  // namespace fabricast
