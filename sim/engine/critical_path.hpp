#pragma once

#include <boost/smart_ptr/intrusive_ptr.hpp>

#include <span>

#include "base/units.hpp"

namespace fabricast {

/// A reason for time to pass. Those from `first_free` on are for the layers above to define.
using TimeCategory = int;

namespace categories {
inline constexpr TimeCategory software = 0;
inline constexpr TimeCategory compute = 1;
inline constexpr TimeCategory idle = 2;  ///< Waiting for a time that the scenario set.
inline constexpr TimeCategory first_free = 3;
}  // namespace categories

struct Segment {
  TimeCategory category = categories::software;
  Duration amount;

  bool operator==(const Segment&) const = default;
};

/// Where the time went along one chain of causes, from the start of the run to `end`.
///
/// Every event inherits the critical path of the event that scheduled it. Whatever waits for
/// several things is set off by the last of them, so what a moment inherits is its critical path.
class CriticalPath {
 public:
  /// It is the sum of all categories.
  [[nodiscard]] Time end() const { return end_; }
  [[nodiscard]] Duration total(TimeCategory category) const;
  /// Whether one is an unchanged copy of the other.
  [[nodiscard]] bool is(const CriticalPath& other) const { return totals_ == other.totals_; }
  /// Starts to load its totals into the cache.
  void prefetch() const { __builtin_prefetch(totals_.get()); }

  void add(const Segment& segment) {
    if (segment.amount == Duration(0)) return;
    if (totals_ == nullptr || totals_->owners > 1 || segment.category >= totals_->categories)
      own_totals(segment.category + 1);
    totals_->amounts()[segment.category] += segment.amount;
    end_ = end_ + segment.amount;
  }
  /// A longer chain. This one stays as it is.
  [[nodiscard]] CriticalPath with(std::span<const Segment> segments) const;
  /// The same, with the segments scaled so that it ends at `end`.
  [[nodiscard]] CriticalPath stretched_to(Time end, std::span<const Segment> segments) const;

 private:
  /// Heads one block with the amounts. Each event copies a critical path, so copies share the block
  /// until one changes; unlike a shared_ptr's, its count is not atomic.
  struct alignas(Duration) Totals {
    int owners;
    TimeCategory categories;

    friend void intrusive_ptr_add_ref(Totals* totals) { ++totals->owners; }
    friend void intrusive_ptr_release(Totals* totals) {
      if (--totals->owners == 0) destroy(totals);
    }
    static void destroy(Totals* totals);
    Duration* amounts() { return reinterpret_cast<Duration*>(this + 1); }
    [[nodiscard]] const Duration* amounts() const {
      return reinterpret_cast<const Duration*>(this + 1);
    }
  };

  void own_totals(TimeCategory categories);

  Time end_;
  boost::intrusive_ptr<Totals> totals_;
};

}  // namespace fabricast
