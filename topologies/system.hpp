#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/config/reference.hpp"
#include "base/config/value.hpp"
#include "models/catalog/parts.hpp"
#include "topologies/cost/costs.hpp"
#include "topologies/graph/machine.hpp"
#include "topologies/graph/metrics.hpp"
#include "topologies/routing/router.hpp"

namespace fabricast {

/// A scenario's `system`, built: the graph and the rule by which its network routes.
struct System {
  Machine machine;
  std::string network_summary;     ///< "fat tree of 2 tiers, ib-ndr"; empty for a lone node.
  std::vector<std::string> notes;  ///< What was rounded, assumed or left out.

  std::shared_ptr<const Router> router;  ///< Null when there is no network.
  Routing routing = Routing::fixed;
  TransportModel transport;
  int planes = 1;  ///< Parts of the network that no cable joins, as the rails of a rail-only one.
  std::optional<ClosedForms> closed_forms;
  std::vector<int> dims;  ///< The grid that the hosts form, if any. The first side counts fastest.
  /// The system's `gpus`, which is less than the GPUs installed when it does not fill whole nodes.
  std::optional<std::int64_t> gpus_asked;
  Costs costs;  ///< For `bill_of`.
};

/// The routing that the network runs, as a scenario names it. Empty where there is no network.
std::string routing_name(const System& system);
/// The network's summary, with its routing if there is more than one switch to route through.
std::string network_text(const System& system);

/// The catalog with the node templates.
Parts builtin_parts();

System build_system(const spec::Value& system, const Parts& parts);

/// Throws the InputError that building a system from this node (a name or a definition) would.
void check_node(const spec::Value& node, const Parts& parts);

/// The keys of `system` and of all below it but links and devices. The first is "system".
std::vector<spec::Section> system_sections();

}  // namespace fabricast
