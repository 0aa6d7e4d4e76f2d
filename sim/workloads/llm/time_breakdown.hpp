#pragma once

#include <array>
#include <string>
#include <string_view>

#include "base/units.hpp"

namespace fabricast::llm {

/// Where the time of some GPUs has gone, as a mean over them.
struct TimeBreakdown {
  Duration compute;
  Duration tensor;
  Duration context;
  Duration expert;
  Duration pipeline;
  Duration data;
  Duration other;    ///< What a server's kernels lose to transfers of caches, or to other jobs.
  Duration bubble;   ///< Waiting for another stage's work.
  Duration waiting;  ///< Waiting for slower GPUs that do the same work.
  Duration host;     ///< Waiting for the host to launch the next kernel.

  [[nodiscard]] Duration communication() const {
    return tensor + context + expert + pipeline + data + other;
  }
  TimeBreakdown& operator+=(const TimeBreakdown& more);
  friend TimeBreakdown operator-(TimeBreakdown all, const TimeBreakdown& some);
};

/// A weighted sum of such times, which may be longer than the clock can count.
class TimeBreakdownSum {
 public:
  void add(const TimeBreakdown& more, double weight = 1);
  [[nodiscard]] TimeBreakdown over(double divisor) const;

 private:
  std::array<double, sizeof(TimeBreakdown) / sizeof(Duration)> picoseconds_{};
};

/// The name of the part that has taken longest.
std::string_view largest_part(const TimeBreakdown& breakdown);
/// "compute, 61.2% of the step. Then the pipeline bubble, 18.1%."
std::string breakdown_text(const TimeBreakdown& breakdown, std::string_view whole);
/// The same after "Bottleneck: ".
std::string bottleneck_summary(const TimeBreakdown& breakdown, std::string_view whole);

}  // namespace fabricast::llm
