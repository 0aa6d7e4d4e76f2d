#include "sim/engine/engine.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <csignal>
#include <random>
#include <stdexcept>
#include <utility>

#include "base/error.hpp"
#include "sim/engine/alarm.hpp"

namespace fabricast {
namespace {

Time at_ps(std::int64_t count) { return Time(Duration(count)); }

void wait_for_ever(Actor& self) {
  self.suspend([] { return "waits for ever"; });
}

/// Counts the stacks that were unwound.
class Unwound {
 public:
  explicit Unwound(int& count) : count_(count) {}
  ~Unwound() { ++count_; }

 private:
  int& count_;
};

void check_a_new_engine_works() {
  Engine engine;
  const Actor& actor = engine.spawn("sleeper", [](Actor& self) { self.sleep(Duration(7)); });
  engine.run();
  CHECK(actor.finished());
  CHECK(engine.now() == at_ps(7));
}

// This comes first because SimGrid starts only once in a process.
TEST_CASE("starting SimGrid leaves Ctrl-C as it was") {
  struct sigaction before {};
  sigaction(SIGINT, nullptr, &before);
  check_a_new_engine_works();
  struct sigaction after {};
  sigaction(SIGINT, nullptr, &after);
  CHECK((after.sa_handler == before.sa_handler));
}

TEST_CASE("events run in order of time, then of insertion") {
  std::mt19937_64 random(1);
  Engine engine;
  std::vector<std::pair<Time, int>> expected;
  std::vector<std::pair<Time, int>> seen;
  std::function<void()> schedule = [&] {
    const int serial = static_cast<int>(expected.size());
    const Time time = engine.now() + Duration(static_cast<std::int64_t>(random() % 300));
    expected.emplace_back(time, serial);
    engine.at(time, [&, serial] {
      seen.emplace_back(engine.now(), serial);
      if (expected.size() < 20'000) schedule();
    });
  };
  for (int i = 0; i < 2000; ++i) schedule();
  engine.run();
  std::ranges::sort(expected);
  CHECK(seen == expected);
}

TEST_CASE("the clock keeps single picoseconds after a month") {
  Engine engine;
  const Duration month = seconds(30 * 86'400);
  engine.after(month, [&] { engine.after(Duration(1), [] {}); });
  engine.run();
  CHECK(engine.now() == Time(month + Duration(1)));
  check_a_new_engine_works();
}

TEST_CASE("a time beyond the clock's range is an error, not an overflow") {
  Engine engine;
  engine.spawn("sleeper", [](Actor& self) {
    while (true) self.sleep(seconds(30 * 86'400));
  });
  CHECK_THROWS_WITH_AS(engine.run(), doctest::Contains("46 days"), SimulationError);
}

TEST_CASE("an event cannot be scheduled in the past") {
  Engine engine;
  engine.at(at_ps(5), [&] { engine.at(at_ps(4), [] {}); });
  CHECK_THROWS_AS(engine.run(), std::logic_error);
}

TEST_CASE("wake resumes a suspended actor once, and does not cut a sleep short") {
  Engine engine;
  std::vector<Time> resumed;
  Actor& actor = engine.spawn("rank 0", [&](Actor& self) {
    wait_for_ever(self);
    resumed.push_back(engine.now());
    self.sleep(Duration(100));
    resumed.push_back(engine.now());
    wait_for_ever(self);
    resumed.push_back(engine.now());
  });
  actor.wake();
  for (const int time : {10, 10, 50, 200, 300}) engine.at(at_ps(time), [&] { actor.wake(); });
  CHECK_FALSE(actor.finished());
  engine.run();
  CHECK(resumed == std::vector{at_ps(10), at_ps(110), at_ps(200)});
  CHECK(actor.finished());
}

TEST_CASE("suspend_until returns at the first wake at which its condition holds") {
  Engine engine;
  int count = 0;
  Time resumed;
  Actor& actor = engine.spawn("counter", [&](Actor& self) {
    self.suspend_until([&] { return count >= 3; }, [] { return "waits for three"; });
    resumed = engine.now();
  });
  for (int tick = 1; tick <= 5; ++tick) {
    engine.after(nanoseconds(tick), [&] {
      if (++count != 3) actor.wake();
    });
  }
  engine.run();
  CHECK(resumed == Time(nanoseconds(4)));
}

TEST_CASE("an actor that wakes or spawns another runs on until it blocks") {
  Engine engine;
  std::string order;
  Actor& waiter = engine.spawn("waiter", [&](Actor& self) {
    wait_for_ever(self);
    order += 'b';
  });
  engine.spawn("waker", [&](Actor& self) {
    self.sleep(Duration(3));
    waiter.wake();
    engine.spawn("child", [&](Actor&) { order += 'c'; });
    order += 'a';
  });
  engine.run();
  CHECK(order == "abc");
  CHECK(engine.now() == at_ps(3));
}

TEST_CASE("a stall says who waits for what, and unwinds them") {
  Engine engine;
  int unwound = 0;
  engine.spawn("rank 2", [](Actor& self) { self.sleep(microseconds(41.2)); });
  for (const int rank : {3, 4}) {
    engine.spawn("rank " + std::to_string(rank), [&, rank](Actor& self) {
      const Unwound guard(unwound);
      self.suspend([rank] { return "waits for rank " + std::to_string(rank - 1); });
    });
  }
  CHECK_THROWS_WITH_AS(engine.run(),
                       "deadlock at 41.2 us: rank 3 waits for rank 2; rank 4 waits for rank 3",
                       SimulationError);
  CHECK(unwound == 2);
  check_a_new_engine_works();
}

TEST_CASE("a stall of many actors names eight and counts the rest") {
  Engine engine;
  for (int i = 0; i < 20; ++i) engine.spawn("rank " + std::to_string(i), wait_for_ever);
  CHECK_THROWS_WITH_AS(engine.run(), doctest::Contains("; rank 7 waits for ever; and 12 more"),
                       SimulationError);
}

TEST_CASE("an exception ends the run, unwinds every actor and reaches the caller") {
  Engine engine;
  int unwound = 0;
  bool ran_on = false;
  engine.spawn("waiter", [&](Actor& self) {
    const Unwound guard(unwound);
    wait_for_ever(self);
    ran_on = true;
  });
  engine.spawn("sleeper", [&](Actor& self) {
    const Unwound guard(unwound);
    try {
      self.sleep(Duration(100));
    } catch (const std::exception&) {
      ran_on = true;
    }
  });
  engine.at(at_ps(6), [&] { ran_on = true; });
  SUBCASE("from an event") {
    engine.at(at_ps(5), [&] {
      engine.spawn("late", [&](Actor&) { ran_on = true; });
      throw InputError("bad");
    });
  }
  SUBCASE("from an actor") {
    engine.spawn("thrower", [](Actor& self) {
      self.sleep(Duration(5));
      throw InputError("bad");
    });
  }
  CHECK_THROWS_WITH_AS(engine.run(), "bad", InputError);
  CHECK(unwound == 2);
  CHECK_FALSE(ran_on);
  CHECK(engine.now() == at_ps(5));
  check_a_new_engine_works();
}

TEST_CASE("an engine that never runs leaves nothing for the next") {
  bool ran = false;
  {
    Engine engine;
    engine.spawn("rank 0", [&](Actor&) { ran = true; });
    engine.after(Duration(1), [&] { ran = true; });
  }
  check_a_new_engine_works();
  CHECK_FALSE(ran);
}

TEST_CASE("an engine runs again from where it stopped") {
  Engine engine;
  for (int round = 0; round < 2; ++round) {
    engine.spawn("sleeper", [](Actor& self) { self.sleep(Duration(4)); });
    engine.run();
  }
  CHECK(engine.now() == at_ps(8));
}

TEST_CASE("one actor more than the limit is refused") {
  Engine engine;
  for (int i = 0; i < Engine::max_actors; ++i) engine.spawn("rank", wait_for_ever);
  CHECK_THROWS_AS(engine.spawn("rank", wait_for_ever), SimulationError);
}

TEST_CASE("a continuum settles after the events and actors of its instant") {
  struct Recorder final : FluidModel {
    std::string order;
    std::optional<Time> next = at_ps(9);

    std::optional<Time> settle() override {
      order += 's';
      return next;
    }
    void step() override {
      order += 'S';
      next.reset();
    }
  } recorder;
  Engine engine;
  engine.attach(recorder);
  engine.spawn("rank 0", [&](Actor&) {
    recorder.order += 'a';
    engine.after(Duration(), [&] { recorder.order += 'e'; });
  });
  engine.at(at_ps(9), [&] { recorder.order += 'E'; });
  engine.run();
  CHECK(recorder.order == "aesSEs");
}

}  // namespace
TEST_CASE("an alarm rings once at its latest time, and a time that was called off ends no run") {
  Engine engine;
  std::vector<Duration> rings;
  Alarm alarm(engine, [&] { rings.push_back(engine.now().since_start()); });
  alarm.set(Time(microseconds(9)));
  alarm.set(Time(microseconds(2)));
  engine.after(microseconds(1), [&] { alarm.set(Time(microseconds(4))); });
  engine.run();
  CHECK(rings == std::vector{microseconds(4)});
  CHECK(engine.now() == Time(microseconds(4)));
}

}  // namespace fabricast
