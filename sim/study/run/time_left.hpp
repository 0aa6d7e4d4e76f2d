#pragma once

#include <chrono>
#include <deque>
#include <optional>

namespace fabricast {

/// Estimates how long some work will still take. It does so only while the work goes at a steady
/// pace, since a share that moves in jumps, or ever faster or slower, would give a wrong time.
class TimeLeft {
 public:
  using Seconds = std::chrono::duration<double>;

  /// Takes note that `fraction` of the work is done after the time `taken`, which must not fall.
  std::optional<Seconds> after(Seconds taken, double fraction);

 private:
  struct Sample {
    Seconds taken{};
    double fraction = 0;
  };

  std::deque<Sample> samples_;  // These go back to about a third of the time taken.
};

}  // namespace fabricast
