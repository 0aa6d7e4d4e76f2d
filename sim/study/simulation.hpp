#pragma once

#include "sim/study/result.hpp"
#include "sim/study/scenario.hpp"

namespace fabricast {

struct RunOptions {
  viz::Timeline* timeline = nullptr;  ///< The caller commits it.
  std::size_t links = 100;            ///< The busiest directions to list.
};

/// Throws an InputError, or a SimulationError when the run cannot finish.
Result simulate(const Scenario& scenario, const RunOptions& options = {});

/// Builds all that `simulate` would, and runs nothing. Returns the notes, and in `read` the
/// files that it read.
std::vector<std::string> check_scenario(const Scenario& scenario, InputFiles* read = nullptr);

}  // namespace fabricast
