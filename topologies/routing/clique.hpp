#pragma once

#include <cstdint>

#include "topologies/graph/machine.hpp"

namespace fabricast {

// A clique is a set of switches with a cable between every two. Its links have consecutive ids, in
// the order 0-1, 0-2, 1-2, 0-3 and so on, and each runs forward to the higher member.

constexpr std::int64_t clique_links(std::int64_t members) { return members * (members - 1) / 2; }

/// From one member to another, in clique number `clique` of a run of equal ones from `first_link`.
constexpr DirectionId clique_direction(LinkId first_link, int members, int clique, int from,
                                       int to) {
  const std::int64_t first = first_link + clique * clique_links(members);
  return from < to ? forward(static_cast<LinkId>(first + clique_links(to) + from))
                   : reverse(forward(static_cast<LinkId>(first + clique_links(from) + to)));
}

}  // namespace fabricast
