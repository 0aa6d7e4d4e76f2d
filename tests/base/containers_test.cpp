#include <doctest/doctest.h>

#include <algorithm>
#include <deque>
#include <memory>
#include <random>
#include <span>
#include <vector>

#include "base/containers/closure.hpp"
#include "base/containers/fifo.hpp"
#include "base/containers/small_blocks.hpp"

namespace fabricast {
namespace {

TEST_CASE("a closure's captures live until its last copy has gone") {
  auto count = std::make_shared<int>(0);
  const std::weak_ptr<int> watched = count;
  Closure<int> first = [count = std::move(count)](int amount) { *count += amount; };
  Closure<int> second = first;
  first(2);
  first = nullptr;
  second(3);
  CHECK(*watched.lock() == 5);
  second = [](int /*amount*/) {};
  CHECK(watched.expired());
}

TEST_CASE("a closure made from an empty function is empty, and calling it throws") {
  const Closure<> empty = std::function<void()>();
  CHECK_FALSE(static_cast<bool>(empty));
  CHECK_THROWS_AS(empty(), std::bad_function_call);
}

TEST_CASE("a FIFO keeps the same order as a deque, wherever items leave it") {
  std::mt19937 random(1);
  Fifo<int> queue;
  std::deque<int> expected;
  for (int step = 0; step < 5000; ++step) {
    if (expected.empty() || random() % 2 == 0) {
      queue.push(step);
      expected.push_back(step);
    } else {
      const auto place = static_cast<int>(random() % 2 * (random() % expected.size()));
      REQUIRE(queue.take(queue.begin() + place) == expected[place]);
      expected.erase(expected.begin() + place);
    }
    REQUIRE(queue.empty() == expected.empty());
    REQUIRE(std::ranges::equal(queue, expected));
  }
}

TEST_CASE("small blocks never overlap, as they are freed and handed out again") {
  std::mt19937 random(1);
  std::vector<std::span<unsigned char>> blocks(200);
  const auto release = [&](std::size_t slot) {
    if (blocks[slot].empty()) return;
    REQUIRE(std::ranges::count(blocks[slot], slot) == std::ssize(blocks[slot]));
    free_small(blocks[slot].data(), blocks[slot].size());
  };
  for (int step = 0; step < 3000; ++step) {
    const std::size_t slot = random() % blocks.size();
    const std::size_t size = 1 + random() % 1200;
    release(slot);
    blocks[slot] = {static_cast<unsigned char*>(allocate_small(size)), size};
    std::ranges::fill(blocks[slot], slot);
  }
  for (std::size_t slot = 0; slot < blocks.size(); ++slot) release(slot);
}

}  // namespace
}  // namespace fabricast
