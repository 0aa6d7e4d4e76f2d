#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "models/spec/random.hpp"
#include "tests/topologies/systems.hpp"

namespace fabricast::testing {
namespace {

System routed(int hosts, std::string_view keys, std::string_view routing) {
  return ideal_hosts(hosts, fmt::format(R"({}, "routing": "{}")", keys, routing));
}

/// Streams that never end.
class Streams {
 public:
  explicit Streams(const System& system)
      : machine_(system.machine), routes_(system, 1), loads_(2 * machine_.links().size()) {
    routes_.set_load([this](DirectionId direction) { return loads_[direction]; });
  }

  void start(HostId from, HostId to) {
    const Route route = across(routes_, machine_, from, to);
    REQUIRE(has_whole_strands(machine_, route, machine_.hosts()[from], machine_.hosts()[to]));
    count(route, 1);
  }
  /// As `Routes::set_load` asks of streams that start at one instant.
  void start_together(const std::vector<std::pair<HostId, HostId>>& pairs) {
    std::vector<Route> fixed;
    for (const auto& [from, to] : pairs) {
      routes_.append_static(machine_.hosts()[from], machine_.hosts()[to], fixed.emplace_back());
      count(fixed.back(), 1);
    }
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      count(fixed[i], -1);
      start(pairs[i].first, pairs[i].second);
    }
  }
  [[nodiscard]] double busiest() const { return *std::ranges::max_element(loads_); }

 private:
  void count(const Route& route, int streams) {
    for (const Hop& hop : route) loads_[hop.direction] += streams * hop.fraction;
  }

  const Machine& machine_;
  Routes routes_;
  std::vector<double> loads_;
};

double busiest_in_shift(const System& system, int shift) {
  const auto hosts = static_cast<int>(system.machine.hosts().size());
  Streams streams(system);
  std::vector<std::pair<HostId, HostId>> pairs(hosts);
  for (HostId from = 0; from < hosts; ++from) pairs[from] = {from, (from + shift) % hosts};
  streams.start_together(pairs);
  return streams.busiest();
}

TEST_CASE("on a random permutation ECMP collides, adaptive routing less, and spraying not at all") {
  std::vector<HostId> partners(128);
  std::iota(partners.begin(), partners.end(), 0);
  spec::Random(7).shuffle(partners);
  for (const char* tree : {R"("radix": 16)", R"("radix": 8)"}) {
    const auto busiest = [&](std::string_view routing) {
      const System system = routed(128, tree, routing);
      Streams streams(system);
      for (HostId from = 0; from < 128; ++from) streams.start(from, partners[from]);
      return streams.busiest();
    };
    CHECK(busiest("ecmp") >= 3);
    CHECK(busiest("adaptive") <= 2);
    CHECK(busiest("spray") == doctest::Approx(1));
  }
}

TEST_CASE("when each group sends to another, minimal routing collapses and adaptive does not") {
  struct Case {
    int hosts;
    const char* keys;
    int per_group;
  };
  // All of a group's hosts share the one cable to the other group. Detours cross two global cables,
  // so they cannot do better than two streams on each; UGAL gives up some more to keep ways short.
  for (const Case& each : {Case{1056, R"("topology": "dragonfly", "radix": 15)", 32},
                           Case{650, R"("topology": "dragonfly+", "radix": 10)", 25}}) {
    for (const int groups_on : {1, 4}) {
      CAPTURE(each.hosts);
      CAPTURE(groups_on);
      const auto busiest = [&](std::string_view routing) {
        return busiest_in_shift(routed(each.hosts, each.keys, routing), groups_on * each.per_group);
      };
      CHECK(busiest("static") == each.per_group);
      CHECK(busiest("spray") == each.per_group);
      CHECK(busiest("adaptive") <= 5);
    }
  }
}

TEST_CASE("adaptive routing also goes round a full cable in a group, or in a HyperX") {
  for (const char* keys : {R"("topology": "dragonfly", "groups": 1, "switches_per_group": 16)",
                           R"("topology": "hyperx", "dims": [16], "hosts_per_switch": 8)"}) {
    CHECK(busiest_in_shift(routed(128, keys, "static"), 8) == 8);
    CHECK(busiest_in_shift(routed(128, keys, "adaptive"), 8) <= 3);
  }
}

TEST_CASE("detours do not spoil uniform traffic on a dragonfly") {
  const System system = routed(72, R"("topology": "dragonfly", "radix": 7)", "adaptive");
  std::vector<std::pair<HostId, HostId>> pairs(72 * 72);
  for (int i = 0; i < 72 * 72; ++i) pairs[i] = {i % 72, (i / 72 + i) % 72};
  Streams streams(system);
  streams.start_together(pairs);
  // A host's own cable has 71 streams. A local cable of a minimal route has 4 within the group, and
  // 2 x 16 each that leave the group or enter it.
  CHECK(streams.busiest() == 71);
}

TEST_CASE("adaptive routing takes the least loaded way, and the static one when idle") {
  const std::string_view keys = R"("topology": "leaf-spine", "hosts_per_leaf": 4, "spines": 3)";
  const System system = routed(8, keys, "adaptive");
  const Machine& machine = system.machine;
  Routes routes(system, 1);
  CHECK(routes.depends_on_load());
  CHECK_FALSE(Routes(routed(8, keys, "spray"), 1).depends_on_load());
  const auto spine = [&](const Route& route) {
    return machine.name(machine.target(route[1].direction));
  };
  CHECK(spine(across(routes, machine, 0, 4)) == "spine1");

  Loads loads{{forward(machine.find_link("leaf0:spine1")), 2},
              {forward(machine.find_link("leaf0:spine2")), 1},
              {reverse(forward(machine.find_link("leaf1:spine0"))), 3}};
  routes.set_load([&](DirectionId direction) { return loads[direction]; });
  CHECK(spine(across(routes, machine, 0, 4)) == "spine2");
  Route fixed;
  routes.append_static(machine.hosts()[0], machine.hosts()[4], fixed);
  CHECK(spine(fixed) == "spine1");
}

TEST_CASE("spraying over three tiers puts an equal part on each cable of a tier") {
  const System system = routed(54, R"("radix": 6)", "spray");
  const Route route = route_between(system, "node0", "node53");
  CHECK(route.size() == 2 + 9 * 4);
  std::map<long, int> cables_by_ninths;
  for (const auto& load : loads_of(route)) ++cables_by_ninths[std::lround(load.second * 9)];
  CHECK(cables_by_ninths == std::map<long, int>{{1, 18}, {3, 6}, {9, 2}});
}

TEST_CASE("spraying across a mesh has no more strands than cables, for all its C(22, 11) ways") {
  const System system = routed(144, R"("topology": "mesh", "dims": [12, 12])", "spray");
  const Machine& machine = system.machine;
  const Route route = route_between(system, "node0", "node143");
  CHECK(has_whole_strands(machine, route, machine.hosts().front(), machine.hosts().back()));
  CHECK(route.size() <= 2 + 2 * 11 * 12 * 22);
  // Two of the four equally likely first two steps lead to the point (1, 1), which halves again.
  CHECK(loads_of(route)[forward(machine.find_link("switch13:switch14"))] == doctest::Approx(0.25));
}

TEST_CASE("NVLink stripes and a sprayed network in one route share their strands") {
  const System system = system_of(R"({"node": "dgx-h100", "nodes": 12,
    "network": {"radix": 6, "rail_only": true, "routing": "spray"}})");
  const Machine& machine = system.machine;
  const Route route = route_between(system, "node0.gpu0", "node11.gpu1");
  CHECK(has_whole_strands(machine, route, machine.find("node0.gpu0"), machine.find("node11.gpu1")));
  Loads loads = loads_of(route);
  CHECK(loads[forward(machine.find_link("node0.gpu0:nvswitch1"))] == doctest::Approx(5.0 / 18));
  CHECK(loads[forward(machine.find_link("rail1-leaf0:rail1-spine2"))] == doctest::Approx(1.0 / 3));
}

}  // namespace
}  // namespace fabricast::testing
