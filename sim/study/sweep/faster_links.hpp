#pragma once

#include "sim/study/run/scenario.hpp"

namespace fabricast {

/// Whether two scenarios are the same but for the technology of links, and no link or switch of
/// `better` is slower than that of `other` in any way. The model's errors are then common to both,
/// and cannot reverse their order. It may build both machines.
bool differs_only_in_faster_links(const Scenario& better, const Scenario& other);

}  // namespace fabricast
