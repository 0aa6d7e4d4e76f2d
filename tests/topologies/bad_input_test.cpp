#include "tests/topologies/systems.hpp"

namespace fabricast::testing {
namespace {

/// Overrides of a good system, and how the error that they cause goes on after "system.".
struct BadInput {
  std::vector<std::string> overrides;
  const char* error;
};

void check_refusals(std::string_view system, const std::vector<BadInput>& inputs) {
  CHECK_NOTHROW(system_of(system));
  for (const BadInput& input : inputs) {
    CAPTURE(input.overrides.back());
    const std::string start = std::string("in.json: system.") + input.error;
    CHECK_REFUSED(system_of(system, input.overrides), start.c_str());
  }
}

constexpr std::string_view two_dgx = R"({"node": "dgx-h100", "nodes": 2})";

TEST_CASE("a bad system is refused at its place") {
  check_refusals(
      two_dgx,
      {
          {{"node=null"}, "node: missing"},
          {{"node=dgx-h10"}, R"(node: unknown node "dgx-h10"; did you mean "dgx-h100"?)"},
          {{"node=ib-ndr"}, R"(node: "ib-ndr" is a link, not a node)"},
          {{"nodse=2"}, R"(nodse: unknown key; did you mean "node)"},
          {{"nodes=0"}, "nodes: 0 is out of range"},
          {{"nodes=2.5"}, "nodes: expected a whole number"},
          {{"nodes=2000000"}, "nodes: 2000000 is out of range"},
          {{"nodes=1000000"}, "nodes: the machine would have 8000000 GPUs"},
          {{"nodes=28000", "node=gb200-nvl72"},
           "nodes: the machine would have at least 40824000 links"},
          {{"gpus=16"}, R"(nodes: has no effect beside "gpus")"},
          {{"nodes=null", "gpus=0"}, "gpus: 0 is out of range"},
          {{"nodes=null", "gpus=8", "node=cpu-server"}, "gpus: the node has no GPU"},
          {{"nodes=null", "gpus=2000000", "node=apenet"}, "gpus: the machine would have 2000000"},
          {{"groups.a.node=ideal"}, R"(node: has no effect beside "groups")"},
      });
}

TEST_CASE("bad groups are refused at their place") {
  check_refusals(R"({"groups": {"a": {"node": "cpu-server"}}})",
                 {
                     {{"groups={}"}, "groups: there are 0 groups"},
                     {{"groups=[1]"}, "groups: expected an object"},
                     {{R"(groups={"": {"node": "ideal"}})"}, "groups.: the group has no name"},
                     {{"groups.A.node=ideal"}, "groups.A: another group has this name"},
                     {{"groups.b.nodes=2"}, "groups.b.node: missing"},
                     {{"groups.a.gpus=2"}, "groups.a.gpus: unknown key"},
                 });
}

TEST_CASE("a node's bad devices are refused at their place") {
  check_refusals(
      two_dgx,
      {
          {{"node={}"}, "node.devices: missing"},
          {{R"(node={"devices": {}})"}, "node.devices: the node has no device"},
          {{"node.devices.nci.count=4"}, "node.devices.nci.model: missing"},
          {{"node.devices.nci=null"}, "node.devices.nci: there are no such devices to delete"},
          {{"node.devices.gpu=4"}, "node.devices.gpu: expected an object"},
          {{"node.devices.gpu.count=-1"}, "node.devices.gpu.count: -1 is out of range"},
          {{"node.devices.gpu.count=5000"}, "node.devices.gpu.count: a node holds at most 4096"},
          {{"node.devices.gpu.model=h10-sxm"}, "node.devices.gpu.model: unknown device"},
          {{"node.devices.a:b.model=l40s"}, "node.devices.a:b: this cannot name a device"},
          {{"node.devices.node.model=l40s"}, R"(node.devices.node: "node" would read as a node)"},
          {{"node.devices.gpu3.model=l40s"}, "node.devices.gpu3: two devices would be called"},
          {{R"(node.devices.a100={"model": "a100-sxm", "count": 2})"},
           R"(node.devices.a100.count: "a100" ends in a digit)"},
          {{R"(node.adapters=[{"nic": "l40s", "slot": "pcie4-x16"}])"},
           "node.adapters[0].nic: this device is no NIC"},
          {{R"(node.adapters=[{"nic": "connectx-7", "slot": "pcie4"}])"},
           "node.adapters[0].slot: unknown link"},
      });
}

TEST_CASE("a node's bad links are refused at their place") {
  check_refusals(
      two_dgx,
      {
          {{"node.links.nci=null"}, "node.links.nci: there is no such link to delete"},
          {{"node.links.gpu.from=null"}, "node.links.gpu.from: missing"},
          {{"node.links.gpu.link=null"}, "node.links.gpu.link: missing"},
          {{"node.links.gpu.to=swich"},
           R"(node.links.gpu.to: the node has no device "swich"; did you mean "switch"?)"},
          {{"node.links.gpu.to=gpu"}, R"(node.links.gpu: "from" and "to" are the same)"},
          {{"node.links.gpu.pattern=ring"}, "node.links.gpu.pattern: unknown pattern"},
          {{"node.devices.nvswitch.count=2"}, "node.links.nvlink.count: this lists 4 numbers"},
          {{"node.links.nvlink.pairs=[[0, 0]]"}, "node.links.nvlink.pattern: has no effect"},
          {{"node.links.gpu.pairs=[0, 1]"}, "node.links.gpu.pairs[0]: expected a pair"},
          {{"node.links.gpu.pairs=[[0, 8]]"}, "node.links.gpu.pairs[0][1]: there is no device 8"},
          {{"node.links.gpu.to=gpu", "node.links.gpu.pairs=[[1, 1]]"},
           "node.links.gpu.pairs[0]: this joins a device to itself"},
          {{"node.devices.cpu.count=1000"}, "node.links.socket: this makes more links than"},
      });
}

TEST_CASE("a bad network is refused at its place") {
  check_refusals(
      two_dgx,
      {
          {{"network=star"}, "network: expected an object"},
          {{"network.topology=fat-three"}, R"(network.topology: unknown topology "fat-three")"},
          {{"network.oversubscripton=2"},
           R"(network.oversubscripton: unknown key; did you mean "oversubscription"?)"},
          {{"network.oversubscription=0"}, "network.oversubscription: 0 is out of range"},
          {{"network.radix=2"}, "network.radix: 2 is out of range"},
          {{"network.dims=[4]"}, "network.dims: unknown key"},
          {{"network.routing=random"}, "network.routing: unknown routing"},
          {{"network.link=ib-nrd"}, "network.link: unknown link"},
          {{"network.link.bandwidth=400"}, "network.link.bandwidth: 400 has no unit"},
          {{"network.link.latnecy=1 us"}, "network.link.latnecy: unknown key"},
          {{"node=ideal"}, "network.link: missing"},
          {{"network.switch=h100-sxm"}, "network.switch: a network needs a switch that forwards"},
          {{"network.switch.forwards=false"}, "network.switch: a network needs a switch that"},
          {{"network={}", "node.devices.nic.count=0"}, "network: no node has a NIC"},
          {{"network.topology=leaf-spine", "network.spines=0"}, "network.spines: 0 is out of"},
          {{R"(network={"topology": "leaf-spine", "hosts_per_leaf": 1, "spines": 60000})",
            "nodes=100"},
           "network: the machine would have at least"},
      });
}

TEST_CASE("a bad torus is refused at its place") {
  check_refusals(
      R"({"node": "dgx-h100", "nodes": 2, "network": {"topology": "torus", "dims": [4, 4]}})",
      {
          {{"network.dims=null"}, "network.dims: missing"},
          {{"network.dims=[]"}, "network.dims: this lists 0 sides"},
          {{"network.dims=[4, 0]"}, "network.dims[1]: 0 is out of range"},
          {{"nodes=4"},
           R"(network.dims: there are places for 16 of the 32 hosts (each NIC is one); enlarge )"
           R"("dims", or set "hosts_per_switch" to 2)"},
          {{"network.dims=[2000000000, 2000000000, 2000000000]"},
           "network.dims: the machine would"},
      });
}

TEST_CASE("bad planes and cable lengths are refused at their place") {
  check_refusals(
      two_dgx,
      {
          {{"network.planes=9"},
           "network.planes: each plane needs a NIC of its own, and a node has 8"},
          {{"network.planes=2", "network.rail_only=true"}, "network.planes: has no effect beside"},
          {{"network.rails=false", "network.rail_only=true"},
           R"(network.rails: "rail_only" needs)"},
          {{"network.cables.host=30"}, "network.cables.host: expected a length with its unit"},
          {{"network.cables.host=30 ft"}, R"(network.cables.host: "30 ft" is no length)"},
          {{"network.cables.local=-1 m"}, R"(network.cables.local: "-1 m" is out of range)"},
          {{"network.cables.local=nan m"}, R"(network.cables.local: "nan m" is out of range)"},
          {{"network.cables.globl=1 m"}, "network.cables.globl: unknown key"},
      });
}

TEST_CASE("a bad dragonfly or HyperX is refused at its place") {
  check_refusals(
      R"({"node": "dgx-h100", "nodes": 9, "network": {"topology": "dragonfly", "groups": 9,
          "switches_per_group": 4, "hosts_per_switch": 2, "global_links": 2}})",
      {
          {{"network.groups=8"}, "network.groups: there are places for 64 of the 72 hosts"},
          {{"network.global_links=1"}, "network.global_links: a group has 4 global cables for 8"},
          {{"network.radix=6"},
           "network.radix: 9 groups of 4 switches with 2 hosts each need switches of 7"},
          {{"network.switches_per_group=65536"}, "network: the machine would have"},
          {{"network.switches_per_group=65536", "network.hosts_per_switch=65536"},
           "network: the network would have places"},
          {{"network.spines_per_group=2"}, "network.spines_per_group: unknown key"},
          {{R"(network={"topology": "dragonfly+", "radix": 4})"}, "network.radix: 18 groups"},
          {{R"(network={"topology": "hyperx", "dims": [4, 4]})"}, "network.dims: there are places"},
          {{R"(network={"topology": "hyperx", "dims": [100000]})"}, "network: the machine would"},
      });
}

TEST_CASE("a bad custom network is refused at its place") {
  check_refusals(
      R"({"node": "dgx-h100", "nodes": 2, "network": {"topology": "custom", "switches": ["hub"],
          "links": [{"from": "hosts", "to": "hub"}]}})",
      {
          {{"network.links=null"}, "network.links: missing"},
          {{"network.links=3"}, "network.links: expected a list or an object"},
          {{"network.switches=3"}, "network.switches: expected a list or an object"},
          {{R"(network.switches=["hub", "Hub"])"},
           R"(network.switches[1]: the name "Hub" is taken)"},
          {{R"(network.switches=["hosts"])"}, R"(network.switches[0]: the name "hosts" is taken)"},
          {{R"(network.switches={"hub": null})"}, "network.switches.hub: missing"},
          {{R"(network.switches={"a": {"count": 60000}, "b": {"count": 60000}})"},
           "network.switches.b: a custom network has at most 65536 switches"},
          {{"network.links.0.to=hubb"}, R"(network.links[0].to: "hubb" is no switch)"},
          {{"network.links.0.from=node2"}, R"(network.links[0].from: there is no "node2")"},
          {{"network.links.0.from=node1.gpu0"}, "network.links[0].from: the network cannot be"},
          {{"nodes=2000", "network.links.0.count=4096"}, "network.links[0]: the machine would"},
      });
}

}  // namespace
}  // namespace fabricast::testing
