#include "viz/rows.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <random>

namespace fabricast::viz {
namespace {

TEST_CASE("intervals in order of start take as many rows as overlap at the busiest moment") {
  std::mt19937 random(1);
  Rows rows;
  std::vector<int> load(3000);
  for (int start = 0; start < 2000; ++start) {
    const int end = start + 1 + static_cast<int>(random() % 200);
    rows.place(start, end);
    for (int t = start; t < end; ++t) ++load[t];
  }
  CHECK(rows.count() == std::ranges::max(load));
}

TEST_CASE("disjoint intervals in reverse order share one row") {
  Rows rows;
  for (int i = 1000; i >= 0; --i) rows.place(10 * i, 10 * i + 7);
  CHECK(rows.count() == 1);
}

TEST_CASE("the lowest free row is taken, among very many") {
  constexpr int count = 100'000;
  Rows rows;
  for (int i = 0; i < count; ++i) rows.place(0, 2 * count - i);
  CHECK(rows.count() == count);
  CHECK(rows.place(2 * count - 500, 3 * count) == 500);
  CHECK(rows.place(2 * count, 3 * count) == 0);
}

}  // namespace
}  // namespace fabricast::viz
