#include <doctest/doctest.h>

#include <algorithm>

#include "base/error.hpp"
#include "tests/sim/network/trial.hpp"

namespace fabricast::testing {
namespace {

/// At 1 GB/s a byte takes a nanosecond.
constexpr Bandwidth one_gb = gigabytes_per_second(1);

std::vector<Resource> unit_links(std::size_t count) { return {count, Resource{one_gb}}; }

std::vector<Duration> in_nanoseconds(std::initializer_list<double> counts) {
  std::vector<Duration> times(counts.size());
  std::ranges::transform(counts, times.begin(), nanoseconds);
  return times;
}

void check_on_both(const Trial& trial, const std::vector<Duration>& ends) {
  CHECK(run_on_maxmin_solver(trial).ends == ends);
  CHECK(run_on(make_simgrid_solver, trial).ends == ends);
}

TEST_CASE("a lone flow takes its size times its weight over the tightest capacity") {
  const std::vector<Resource> resources{{one_gb, 1.1}, {one_gb * 2, 1.05}};
  check_on_both({resources, {{{{.resource = 0, .weight = 1.5}, {.resource = 1}}, Bytes(7)}}},
                in_nanoseconds({10.5}));
  check_on_both({resources, {{{{.resource = 0}, {.resource = 1, .weight = 9}}, Bytes(1000)}}},
                in_nanoseconds({4500}));
}

TEST_CASE("a resource that a flow crosses twice carries it twice") {
  check_on_both({unit_links(1), {{{{0}, {0}}, Bytes(100)}}}, in_nanoseconds({200}));
}

TEST_CASE("a striped flow runs at the sum of its strands, up to their common link") {
  const std::vector<Use> uses{{0}, {1, 0, 0.25, 0.25}, {2, 1, 0.75, 0.75}};
  check_on_both({{{one_gb * 10}, {one_gb}, {one_gb}}, {{uses, Bytes(1000)}}},
                in_nanoseconds({750}));
  check_on_both({unit_links(3), {{uses, Bytes(1000)}, {{{0}}, Bytes(500)}}},
                in_nanoseconds({1500, 1000}));
}

TEST_CASE("an empty message among contending flows takes its share, and costs them its headers") {
  const TrialFlow payload{{{0}}, Bytes(1000)};
  const TrialFlow empty{
      .uses = {{.resource = 0, .weight = 30}}, .size = Bytes(1), .start = nanoseconds(100)};
  // Its one byte runs at 1/32 of the link's rate, and the link carries 2,030 bytes in all.
  CHECK(run_on_maxmin_solver({unit_links(1), {payload, payload, empty}}).ends ==
        in_nanoseconds({2030, 2030, 132}));
  // Those that come together queue, and the last ends when fair sharing would end them all.
  CHECK(run_on_maxmin_solver({unit_links(1), {payload, payload, empty, empty, empty}}).ends ==
        in_nanoseconds({2090, 2090, 132, 162, 192}));
}

TEST_CASE("flows on one link share it as a processor is shared") {
  check_on_both({unit_links(1), {{{{0}}, Bytes(100)}, {{{0}}, Bytes(200)}, {{{0}}, Bytes(400)}}},
                in_nanoseconds({300, 500, 700}));
}

TEST_CASE("a late flow slows an early one only while both run") {
  check_on_both(
      {unit_links(1),
       {{{{0}}, Bytes(1000)}, {.uses = {{0}}, .size = Bytes(100), .start = Duration(5000)}}},
      in_nanoseconds({1100, 205}));
}

TEST_CASE("a share of three runs three times as fast as a share of one") {
  check_on_both({unit_links(1), {{{{0}}, Bytes(300), 3}, {{{0}}, Bytes(300)}}},
                in_nanoseconds({400, 600}));
}

TEST_CASE("what a capped flow leaves goes to the others") {
  check_on_both({unit_links(1), {{{{0}}, Bytes(400), 1, one_gb / 5}, {{{0}}, Bytes(400)}}},
                in_nanoseconds({2000, 500}));
}

TEST_CASE("what a flow limited elsewhere leaves goes to the others") {
  check_on_both({{{one_gb}, {one_gb / 2}},
                 {{{{0}}, Bytes(750)}, {{{0}, {1}}, Bytes(250)}, {{{1}}, Bytes(250)}}},
                in_nanoseconds({1000, 1000, 1000}));
}

TEST_CASE("a flow with no bytes or no limit drains at once, and a cap alone is a limit") {
  check_on_both({unit_links(1), {{{{0}}, Bytes(0)}, {{}, Bytes(50)}, {{}, Bytes(50), 4, one_gb}}},
                in_nanoseconds({0, 0, 50}));
}

TEST_CASE("both solvers report each change of load, framing included") {
  const Trial trial{{{one_gb, 2}}, {{{{.resource = 0, .weight = 2}}, Bytes(10), 1, one_gb / 4}}};
  for (const Outcome& outcome : {run_on_maxmin_solver(trial), run_on(make_simgrid_solver, trial)}) {
    REQUIRE(outcome.loads.size() == 2);
    CHECK(outcome.loads[0].time == Duration());
    CHECK(outcome.loads[0].load / one_gb == doctest::Approx(0.5));
    CHECK(outcome.loads[1].time == nanoseconds(40));
    CHECK(outcome.loads[1].load.count() == 0);
  }
}

TEST_CASE("equal flows end on one picosecond, in the order of their starts") {
  constexpr ResourceId hosts = 24;
  for (const Bandwidth cap : {unlimited_bandwidth, gigabytes_per_second(16) / (hosts - 1)}) {
    Trial trial{{2UL * hosts, Resource{gigabytes_per_second(16)}}};
    for (ResourceId from = 0; from < hosts; ++from) {
      for (ResourceId to = 0; to < hosts; ++to) {
        if (from != to) trial.flows.push_back({{{from}, {hosts + to}}, Bytes(1001), 1, cap});
      }
    }
    const Outcome outcome = run_on_maxmin_solver(trial);
    // 23 × 1001 B at 16 GB/s take 1,438,937.5 ps: just where rounding could part them.
    CHECK(outcome.ends == std::vector(trial.flows.size(), Duration(1'438'938)));
    CHECK(std::ranges::is_sorted(outcome.order_of_ending));
  }
}

TEST_CASE("a flow over very many resources is held by the one that it shares") {
  constexpr ResourceId count = 100'000;
  Trial trial{unit_links(count), {{{}, Bytes(1000)}, {{{count / 2}}, Bytes(100)}}};
  for (ResourceId resource = 0; resource < count; ++resource) {
    trial.flows[0].uses.push_back({resource});
  }
  CHECK(run_on_maxmin_solver(trial).ends == in_nanoseconds({1100, 200}));
}

TEST_CASE("a wide flow runs at half rate until the last of its many rivals ends") {
  constexpr ResourceId count = 20'000;
  Trial trial{unit_links(count), {{{}, Bytes(3 * count)}}};
  std::vector<Duration> ends{nanoseconds(4 * count)};
  for (ResourceId resource = 0; resource < count; ++resource) {
    trial.flows[0].uses.push_back({resource});
    trial.flows.push_back({{{resource}}, Bytes(resource + 1)});
    ends.push_back(nanoseconds(2 * (resource + 1)));
  }
  CHECK(run_on_maxmin_solver(trial).ends == ends);
}

TEST_CASE("a flow that would outlast the clock is an error, and later runs are unharmed") {
  const Trial endless{{{Bandwidth(1)}}, {{{{0}}, gibibytes(1)}}};
  CHECK_THROWS_AS(run_on_maxmin_solver(endless), SimulationError);
  CHECK_THROWS_AS(run_on(make_simgrid_solver, endless), SimulationError);
  check_on_both({unit_links(1), {{{{0}}, Bytes(1)}}}, in_nanoseconds({1}));
}

TEST_CASE("an actor can start a flow and wait for it") {
  const auto check = [](const SolverMaker& make_solver) {
    Engine engine;
    const auto solver = make_solver(engine, unit_links(1));
    engine.spawn("rank 0", [&](Actor& self) {
      solver->on_drain([&](auto...) { engine.at_once([&] { self.wake(); }); });
      const std::vector<Use> uses{{0}};
      for (const Bytes size : {Bytes(0), Bytes(30), Bytes(12)}) {
        solver->start({uses, size});
        self.suspend([] { return "waits for its flow"; });
      }
    });
    engine.run();
    CHECK(engine.now() == Time(nanoseconds(42)));
  };
  check([](Engine& engine, auto resources) { return make_maxmin_solver(engine, resources); });
  check(make_simgrid_solver);
}

}  // namespace
}  // namespace fabricast::testing
