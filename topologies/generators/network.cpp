#include "topologies/generators/network.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <set>

#include "base/config/fields.hpp"
#include "base/quantity_text.hpp"
#include "models/catalog/definitions.hpp"

namespace fabricast {
namespace {

struct TopologyKind {
  std::string_view name;
  std::unique_ptr<Generator> (*make)();
  std::string_view help;
};

constexpr auto topologies = std::to_array<TopologyKind>({
#define TOPOLOGY(name, make, help) {name, make, help},
#include "topologies/generators/topologies.def"
#undef TOPOLOGY
});

struct CableKeys {
  spec::Value host;
  spec::Value local;
  spec::Value global;

  void describe(spec::Fields& fields) {
    fields.add("host", host, "From a NIC to its switch").accepts({"string"});
    fields
        .add("local", local,
             "In a dragonfly's group, a torus, a HyperX's first dimension, and below a tree's top "
             "tier")
        .accepts({"string"});
    fields.add("global", global, "All other cables between switches").accepts({"string"});
  }
};

void describe_network(spec::Fields& fields, NetworkPlan& plan, CableKeys& cables) {
  spec::Value topology;
  spec::Value switch_model;
  fields.add("topology", topology, "The shape of the network");
  plan.generator->describe(fields);
  fields.add("link", plan.link, "Every cable; it replaces the NICs' own link").section("link");
  fields.add("switch", switch_model, "Every switch; by default one that suits the link")
      .section("device");
  fields.add(
      "routing", plan.routing, routing_names,
      "`auto` is what the link's technology runs; `static` fixes the route by the destination; "
      "`ecmp` hashes each stream onto one shortest route; `adaptive` spreads a stream over the "
      "routes that have room; `spray` spreads it evenly over all shortest routes. With packets, "
      "`reps` sprays on the routes that have lately been free, and `flowlet` hashes anew after "
      "each pause; flows take these two as `adaptive` and `ecmp`");
  fields.add("transport", plan.transport, "How it moves packets; by default the link's own")
      .section("transport");
  fields.add("cables", cables,
             R"(Lengths such as "30 m", at 5 ns a metre in place of the 3 m in a link's latency)");
}

/// The link classes of the network's cables.
std::set<std::int32_t> network_classes(const Machine& machine) {
  std::set<std::int32_t> classes;
  for (const Link& link : machine.links().subspan(machine.first_network_link())) {
    classes.insert(link.link_class);
  }
  return classes;
}

LinkModel commonest_link(const Machine& machine) {
  std::vector<std::int64_t> cables(machine.link_classes().size());
  for (const Link& link : machine.links().subspan(machine.first_network_link()))
    cables[link.link_class] += link.count;
  const auto commonest = std::ranges::max_element(cables);
  if (commonest == cables.end() || *commonest == 0) return {};
  return machine.link_classes()[commonest - cables.begin()].model;
}

void note_idle_lengths(Site& site) {
  for (const auto& given : site.lengths()) {
    const auto has_span = [&](const LinkClass& each) { return each.cable.span == given.first; };
    if (std::ranges::any_of(site.machine().link_classes(), has_span)) continue;
    site.note(fmt::format("The network has no {} cables, so their length has no effect.",
                          spec::name_of(cable_span_names, given.first)));
  }
}

/// A faster link in the same NIC gains nothing once the NIC's slot is full.
void note_narrow_slots(Site& site, const NodeGroup& group) {
  const Machine& machine = site.machine();
  const Node& node = machine.nodes()[group.first_node];
  std::vector<Bandwidth> inside(node.device_count);
  for (const Link& link : machine.links().subspan(node.first_link, node.link_count)) {
    const Bandwidth goodput = machine.link_classes()[link.link_class].model.goodput() * link.count;
    inside[link.a - node.first_device] += goodput;
    inside[link.b - node.first_device] += goodput;
  }
  for (const DeviceId nic : machine.devices_of(group.first_node, DeviceKind::nic)) {
    const std::optional<LinkModel>& port = machine.model(nic).nic.link;
    const Bandwidth slot = inside[nic - node.first_device];
    if (!port || slot >= port->goodput() * 0.9) continue;
    site.note(fmt::format("A NIC's slot in {} carries {}, less than the {} of its {} link.",
                          group.node_name, spec::to_text(slot), spec::to_text(port->goodput()),
                          port->name));
  }
}

}  // namespace

NetworkPlan read_network(const spec::Value& network, const char* default_topology) {
  const spec::Value topology =
      network["topology"] ? network["topology"] : spec::Value(default_topology, network.file());
  const std::size_t row = spec::choose(topology, spec::names_in(topologies), "topology");
  NetworkPlan plan{topologies.at(row).make()};
  CableKeys cables;
  spec::read_fields(network, [&](spec::Fields& fields) { describe_network(fields, plan, cables); });
  if (cables.host) plan.lengths[CableSpan::host] = read_length(cables.host);
  if (cables.local) plan.lengths[CableSpan::local] = read_length(cables.local);
  if (cables.global) plan.lengths[CableSpan::global] = read_length(cables.global);
  return plan;
}

LinkModel read_network_link(const spec::Value& link, const std::optional<Part>& own_link,
                            const Parts& parts) {
  if (!own_link || !link.is_object() || link["extends"] ||
      catalog::stands_alone(link.json(), PartClass::link)) {
    return parts.link(link);
  }
  spec::Json whole = own_link->definition.json();
  catalog::extend(whole, link, PartClass::link);
  LinkModel model = parts.link(spec::Value(std::move(whole), link.file(), link.path()));
  model.name = own_link->name;
  return model;
}

Topology build_network(const Generator& generator, Site& site) {
  Topology network = generator.build(site);
  const Machine& machine = site.machine();
  std::vector<std::string> names;
  std::set<Bandwidth> rates;
  for (const std::int32_t link_class : network_classes(machine)) {
    const LinkModel& link = machine.link_classes()[link_class].model;
    if (std::ranges::find(names, link.name) == names.end()) names.push_back(link.name);
    rates.insert(data_rate(link));
  }
  if (!names.empty()) network.summary += fmt::format(", {}", fmt::join(names, " and "));
  if (rates.size() > 1) network.closed_forms.reset();
  if (names.size() > 1 && !site.place()["link"]) {
    site.note(R"(The network names no "link", so each NIC keeps its own and the cables between )"
              "switches default to the fastest of those.");
  }
  for (const NodeGroup& group : machine.groups()) note_narrow_slots(site, group);
  note_idle_lengths(site);
  return network;
}

Routing usual_routing(const Machine& machine) {
  const LinkModel link = commonest_link(machine);
  constexpr Bandwidth hdr_rate = gigabytes_per_second(24.9);
  const bool is_recent = link.family == LinkFamily::infiniband && data_rate(link) >= hdr_rate;
  if (link.adaptive_routing.value_or(is_recent)) return Routing::adaptive;
  return link.family == LinkFamily::ethernet ? Routing::ecmp : Routing::fixed;
}

std::string usual_transport(const Machine& machine) {
  const LinkModel link = commonest_link(machine);
  return link.transport.value_or(link.family == LinkFamily::ethernet ? "roce" : "infiniband");
}

spec::Section network_section() {
  spec::Section section{.name = "network",
                        .title = "Network",
                        .help =
                            "What joins the hosts, which are NICs, endpoints, or accelerators that "
                            "have no NIC. Hosts "
                            "fill the switches in order. Its `topology` decides its keys."};
  for (const TopologyKind& topology : topologies) {
    const auto describe = [make = topology.make](spec::Fields& fields) {
      NetworkPlan plan{make()};
      CableKeys cables;
      describe_network(fields, plan, cables);
    };
    section.variants.push_back(
        {"topology", std::string(topology.name), std::string(topology.help), describe});
  }
  return section;
}

}  // namespace fabricast
