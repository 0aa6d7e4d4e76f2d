#pragma once

#include <array>
#include <functional>
#include <memory>

#include "sim/comm/folding/closed_form.hpp"

namespace fabricast {

/// What the machine has to carry when every rank sends one block to every other at once, as in a
/// direct all-to-all. Loads are for one byte of each message, with the protocol's flags.
struct ExchangeLoad {
  /// The messages inside the nodes, or those between them.
  struct Part {
    std::vector<Use> uses;
    UnloadedTime slowest;  ///< The times of the message that takes longest when it is alone.
    Duration quickest;     ///< The shortest time that any takes from leaving to arriving.
  };

  Bytes block;
  std::vector<NodeId> nodes;  ///< The node of each rank.
  std::array<Part, 2> parts;
  /// What the messages of the first rank, and those of its whole node, take inside that node.
  std::vector<Use> of_one_rank;
  std::vector<Use> of_one_node;
};

/// Equal messages that start together and share links fairly all finish by the time that the
/// fullest link takes over its bytes, and those on that link finish just then.
std::shared_ptr<ClosedForm> make_exchange_form(const Resources& resources,
                                               std::function<ExchangeLoad(Rivals)> find_load);

}  // namespace fabricast
