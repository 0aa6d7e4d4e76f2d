#pragma once

#include <memory>
#include <string>
#include <vector>

#include "models/catalog/parts.hpp"
#include "models/spec/value.hpp"
#include "topologies/graph/machine.hpp"

namespace fabricast {

/// A scenario's `system`, built: the graph and the rule by which its network routes.
struct System {
  Machine machine;
  std::string network_summary;     ///< "fat tree of 2 tiers, ib-ndr"; empty for a lone node.
  std::vector<std::string> notes;  ///< What was rounded, assumed or left out.
};

/// The catalog with the node templates.
Parts builtin_parts();

System build_system(const spec::Value& system, const Parts& parts);

}  // namespace fabricast
