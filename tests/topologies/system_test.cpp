#include <tuple>

#include "models/catalog/sections.hpp"
#include "tests/topologies/systems.hpp"

namespace fabricast::testing {
namespace {

const LinkModel& cable_at(const System& system, std::string_view host) {
  return system.machine.link_model(system.machine.leaving(system.machine.find(host)).back());
}

TEST_CASE("gpus takes as many whole nodes as it needs") {
  const System exact = system_of(R"({"node": "dgx-h100", "gpus": 32})");
  CHECK(measure(exact).nodes == 4);
  CHECK(exact.notes.empty());
  const System rounded = system_of(R"({"node": "dgx-h100", "gpus": 12})");
  CHECK(measure(rounded).nodes == 2);
  CHECK(rounded.gpus_asked == 12);
  CHECK(has_note(rounded, "16 GPUs, of which 12"));
}

TEST_CASE("groups are numbered in order, and keep their own links unless the network names one") {
  const std::string_view mixed = R"({"groups": {"compute": {"node": "dgx-h100", "nodes": 2},
                                                "storage": {"node": "cpu-server", "nodes": 3}}})";
  const System system = system_of(mixed);
  CHECK(system.machine.groups()[1].name == "storage");
  CHECK(system.machine.groups()[1].first_node == 2);
  CHECK(measure(system).hosts == 19);
  CHECK(cable_at(system, "node1.nic7").name == "ib-ndr");
  CHECK(cable_at(system, "node4.nic0").name == "ib-hdr");
  CHECK(has_note(system, "each NIC keeps its own"));

  const System uniform = system_of(mixed, {"network.link=ib-edr"});
  CHECK(cable_at(uniform, "node1.nic7").name == "ib-edr");
  CHECK(cable_at(uniform, "node4.nic0").name == "ib-edr");
  CHECK(uniform.notes.empty());
}

TEST_CASE("the bisection of unlike cables is that of the slower hosts") {
  const System system = system_of(R"({"groups": {"fast": {"node": "cxl-server", "nodes": 2},
                                                 "slow": {"node": "cpu-server", "nodes": 2}}})");
  CHECK(in_gigabytes_per_second(measure(system).bisection) == doctest::Approx(2 * 25));
}

TEST_CASE("a custom network reaches the hosts of a group by its name") {
  const System system = system_of(R"({
    "groups": {"boards": {"node": "ideal", "nodes": 4}, "trigger": {"node": "cpu-server"}},
    "network": {"topology": "custom", "switches": {"hub": {"model": "ethernet-switch"}},
                "links": [{"from": "boards", "to": "hub", "link": "roce-10g"},
                          {"from": "trigger", "to": "hub"}]}})");
  CHECK(way(system, "node3", "node4") == "node3.host0 hub0 node4.nic0 node4.cpu0");
  CHECK(cable_at(system, "node3.host0").name == "roce-10g");
  CHECK(cable_at(system, "node4.nic0").name == "ib-hdr");
}

TEST_CASE("a few keys for the network's link change the NICs' own") {
  const System system =
      system_of(R"({"node": "dgx-h100", "nodes": 2})",
                {"node.devices.nic.model.link.header=1 B", "network.link.latency=1 us"});
  const LinkModel& link = cable_at(system, "node1.nic0");
  CHECK(link.name == "ib-ndr");
  CHECK(link.latency == microseconds(1));
  CHECK(link.framing.header == Bytes(1));
}

TEST_CASE("a link that outruns the NIC's slot is noted") {
  CHECK(has_note(system_of(R"({"node": "dgx-a100", "nodes": 2, "network": {"link": "ib-ndr"}})"),
                 "slot in dgx-a100 carries 26.2 GB/s"));
}

TEST_CASE("a user's named node extends one of the catalog") {
  Parts parts = builtin_parts();
  parts.add(json(R"({"half": {"extends": "dgx-h100", "devices": {"gpu": {"count": 4}}},
                     "broken": {"extends": "half", "devices": {"nic": null}}})"));
  const System system = build_system(json(R"({"node": "half", "gpus": 8})"), parts);
  CHECK(system.machine.groups()[0].node_name == "half");
  CHECK(measure(system).nodes == 2);
  CHECK_REFUSED(check_node(parts.user_parts(PartClass::node)[1].definition, parts),
                R"(broken.links.nic.from: the node has no device "nic")");
}

TEST_CASE("devices are found by name in any letter case, and a wrong name gets a remedy") {
  const System system = system_of(R"({"node": "dgx-h100", "nodes": 32})");
  const Machine& machine = system.machine;
  for (DeviceId device = 0; device < std::ssize(machine.devices()); ++device) {
    REQUIRE(machine.find(machine.name(device)) == device);
  }
  CHECK(machine.name(machine.find("GPU1")) == "node0.gpu1");
  CHECK(machine.name(machine.find("node3")) == "node3.gpu0");
  CHECK_REFUSED(std::ignore = machine.find("node32.gpu0"), "the last node is node31");
  CHECK_REFUSED(std::ignore = machine.find("node1.gpu8"), R"(the last of that name is "gpu7")");
  CHECK_REFUSED(std::ignore = machine.find("spine4"), R"(the last of that name is "spine3")");
  CHECK_REFUSED(std::ignore = machine.find("node1.gup0"), "did you mean");
}

TEST_CASE("the reference and the schema cover systems, nodes and each topology") {
  std::vector<spec::Section> sections = system_sections();
  CHECK(sections.front().name == "system");
  sections.push_back(link_section());
  sections.push_back(transport_section());
  sections.push_back(device_section());
  const doctest::String page = spec::reference_markdown(sections).c_str();
  CHECK(page == doctest::Contains(R"(### `"topology": "leaf-spine"`)"));
  CHECK(page == doctest::Contains("| `spines` | integer, at least 1 and at most 65536 | `8` |"));
  CHECK(json(spec::json_schema(sections))["$defs"]["wiring"]["properties"]["pairs"].is_object());
}

}  // namespace
}  // namespace fabricast::testing
