#include "sim/comm/mpi/mailbox.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <vector>

namespace fabricast {
namespace {

TEST_CASE("the messages of one source match in the order of their sending, however they arrive") {
  std::array arrivals{0, 1, 2, 3};
  Mailbox mailbox;
  do {
    std::array<Message, arrivals.size()> messages;
    for (int tag = 0; tag < std::ssize(messages); ++tag) {
      messages[tag].envelope = {7, tag};
      mailbox.announce(messages[tag]);
    }
    std::vector<std::int64_t> matched;
    const auto note = [&](const Match& match) { matched.push_back(match.message->envelope.tag); };
    for (const int tag : arrivals) {
      mailbox.arrive(messages[tag], note);
      mailbox.post({}, note);
    }
    CHECK(matched == std::vector<std::int64_t>{0, 1, 2, 3});
  } while (std::ranges::next_permutation(arrivals).found);
}

}  // namespace
}  // namespace fabricast
