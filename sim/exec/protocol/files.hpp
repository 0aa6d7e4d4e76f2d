#pragma once

// The time of MPI-IO. The rank reads and writes the real file itself.

#include "sim/exec/protocol/frames.hpp"

namespace fabricast::wire {

/// Completes when the simulated drives have moved so many bytes for the rank.
struct AccessFile {
  static constexpr std::uint32_t code = messages + 7;
  std::uint64_t id = 0;
  std::int64_t size = 0;
  std::uint64_t writes = 0;
};

}  // namespace fabricast::wire
