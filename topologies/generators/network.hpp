#pragma once

#include <memory>
#include <optional>

#include "base/config/reference.hpp"
#include "topologies/generators/generator.hpp"

namespace fabricast {

/// A scenario's `network`, read but not yet built.
struct NetworkPlan {
  std::unique_ptr<Generator> generator;
  spec::Value link;
  spec::Value transport;
  CableLengths lengths;
  Routing routing = Routing::automatic;
};

NetworkPlan read_network(const spec::Value& network, const char* default_topology);

/// The link that a network names. An object with only a few parameters changes `own_link`, which
/// is that of the NICs.
LinkModel read_network_link(const spec::Value& link, const std::optional<Part>& own_link,
                            const Parts& parts);

/// Runs the generator, and adds the names of the links to its summary.
Topology build_network(const Generator& generator, Site& site);

/// The routing that the technology of most of the network's cables runs.
Routing usual_routing(const Machine& machine);

/// The name of the transport that they run.
std::string usual_transport(const Machine& machine);

spec::Section network_section();

}  // namespace fabricast
