#pragma once

#include <string>

#include "sim/study/sweep/findings.hpp"

// A sweep's ranking in words.
namespace fabricast {

/// "torus (system.nodes=16)"
std::string standing_name(const Standing& standing);
/// ", tuned to workload.tp=8", or nothing if there are no tuned values or the name has them.
std::string tuned_text(const Standing& standing);
/// "+12.3%": how much larger `value` is than `reference`.
std::string relative_text(double value, double reference);

/// Which is best, and by how much.
std::string answer_sentence(const SweepFindings& findings);

}  // namespace fabricast
