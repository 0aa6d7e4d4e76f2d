#include "sim/study/sweep/workers.hpp"

#include <doctest/doctest.h>

#include <map>

#include "base/error.hpp"
#include "sim/study/run/memory_guard.hpp"
#include "tests/support/files.hpp"

namespace fabricast {
namespace {

TEST_CASE("a task that finds no free memory beside others runs again, and fails only alone") {
  testing::ScratchFolder folder;
  const auto tries_of = [&](std::size_t task) {
    int tries = 0;
    while (std::filesystem::exists(folder.path() / std::to_string(100 * task + tries))) ++tries;
    return tries;
  };
  // Task 0 fits at once, 1 at its second try, and 2 never. Task 3 is refused for another reason.
  const auto task = [&](std::size_t index) -> std::string {
    const int earlier = tries_of(index);
    folder.write(std::to_string(100 * index + earlier), "");
    if (index == 0 || (index == 1 && earlier > 0)) return "fits";
    throw InputError(std::string("more memory than the 1 GB that ") +
                     (index == 3 ? "FABRICAST_MEMORY allows; " : "was free at its start; ") +
                     std::string(memory_remedy));
  };
  std::multimap<std::size_t, bool> fits;
  run_in_workers(4, {.jobs = 8}, task, [&](std::size_t index, const WorkerReply& reply) {
    fits.emplace(index, !reply.failure);
  });
  CHECK(fits == std::multimap<std::size_t, bool>{{0, true}, {1, true}, {2, false}, {3, false}});
  CHECK(std::vector{tries_of(0), tries_of(1), tries_of(2), tries_of(3)} == std::vector{1, 2, 3, 1});
}

}  // namespace
}  // namespace fabricast
