#include "sim/network/flow/maxmin/finish_queue.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <map>
#include <random>
#include <vector>

namespace fabricast::maxmin {
namespace {

TEST_CASE("the queue of finishes yields the earliest, as flows come and go in any order") {
  constexpr FlowId flows = 40;
  std::mt19937 random(1);
  FinishQueue queue;
  std::vector<std::uint32_t> positions(flows);
  std::map<FlowId, Time> ends;
  for (int step = 0; step < 5000; ++step) {
    const FlowId flow = random() % flows;
    if (const auto running = ends.extract(flow)) {
      REQUIRE(queue.erase(flow, positions) == running.mapped());
    } else {
      ends[flow] = Time(Duration(step + static_cast<int>(random() % 8)));
      queue.push(flow, ends[flow], positions);
    }
    REQUIRE(queue.empty() == ends.empty());
    if (ends.empty()) continue;
    const Time earliest =
        std::ranges::min_element(ends, {}, [](auto each) { return each.second; })->second;
    REQUIRE(queue.top().key == earliest);
    REQUIRE(ends.at(queue.top().item) == earliest);
  }
}

}  // namespace
}  // namespace fabricast::maxmin
