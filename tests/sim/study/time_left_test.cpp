#include "sim/study/run/time_left.hpp"

#include <doctest/doctest.h>

#include <cmath>
#include <functional>
#include <vector>

namespace fabricast {
namespace {

/// Follows work of 100 s, whose share that is done is a function of the share of that time. Returns
/// each estimate over the time that was really left.
std::vector<double> estimates_over_truth(const std::function<double(double)>& done) {
  TimeLeft time_left;
  std::vector<double> ratios;
  for (int tenths = 1; tenths < 900; ++tenths) {
    const double taken = tenths / 10.0;
    if (const auto left = time_left.after(TimeLeft::Seconds(taken), done(taken / 100)))
      ratios.push_back(left->count() / (100 - taken));
  }
  return ratios;
}

TEST_CASE("steady work gets the right time left, also after a slow start") {
  const std::vector<double> steady = estimates_over_truth([](double time) { return time; });
  CHECK(steady.size() > 890);
  for (const double ratio : steady) CHECK(ratio == doctest::Approx(1));
  const std::vector<double> late =
      estimates_over_truth([](double time) { return std::max(0.0, (time - 0.1) / 0.9); });
  CHECK(late.size() > 600);
  for (const double ratio : late) CHECK(ratio == doctest::Approx(1).epsilon(0.1));
}

TEST_CASE("work that stalls or gathers speed gets no time left") {
  CHECK(estimates_over_truth([](double /*time*/) { return 1e-5; }).empty());
  CHECK(estimates_over_truth([](double time) { return std::pow(time, 3); }).empty());
}

}  // namespace
}  // namespace fabricast
