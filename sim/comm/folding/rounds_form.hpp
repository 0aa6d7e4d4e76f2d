#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "sim/comm/folding/closed_form.hpp"

namespace fabricast {

/// What a schedule of rounds takes of the machine, whatever its size. In each round every rank
/// sends the same number of blocks to one peer, and receives as many from another.
struct RoundsLoad {
  struct Message {
    int to = 0;
    float seconds_per_byte = 0;  ///< On its fullest link, while the whole round sends.
    Duration latency;
  };
  struct Round {
    double blocks = 0;
    std::vector<Message> messages;  ///< One from each rank.
    std::vector<Segment> flight;    ///< The parts of the longest latency.
    ResourceId fullest = no_resource;
  };

  std::vector<Round> rounds;
  /// This has a single load, for one byte of all that a rank sends.
  ClosedForm::Loads loads;
  bool shares_links = false;  ///< Whether the messages of a round slow each other.
};

/// `limits` are those of each message.
std::shared_ptr<ClosedForm> make_rounds_form(
    const Resources& resources, Bytes block, const Traffic& limits,
    std::function<std::shared_ptr<const RoundsLoad>(Rivals)> find_load);

}  // namespace fabricast
