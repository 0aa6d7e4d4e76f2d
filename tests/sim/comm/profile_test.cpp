#include <map>

#include "sim/comm/nccl/schedule.hpp"
#include "tests/sim/comm/testbed.hpp"

namespace fabricast::testing {
namespace {

/// Schedules all-reduces on some GPUs of a testbed.
class Scheduling {
 public:
  Scheduling(Testbed& bed, Job& job, const std::vector<DeviceId>& gpus)
      : transport_(bed.hardware(), job.options().library.nccl),
        scheduler_(bed.hardware(), job.options().library.nccl, transport_, gpus,
                   &job.nccl_prototypes()) {}

  ChannelWork divide(Algorithm algorithm) {
    const Call call = call_of(Operation::allreduce, 1 << 20, algorithm);
    return scheduler_.on_present_routes(
        scheduler_.divide(call, {algorithm, Protocol::simple, 16, kibibytes(128)}));
  }

  /// Holds the profile to the sum over its edges, each of which is connected for itself.
  void check_uses(Algorithm algorithm) {
    const ChannelWork work = divide(algorithm);
    const auto schedule = work.schedule();
    std::map<ResourceId, double> expected;
    for (const auto& [from, to] : work.channels->edge_ends(work.used)) {
      const NcclConnection connection =
          transport_.connect(schedule->edge(from, to), work.channels_per_edge);
      for (const Leg& leg : connection.path.legs) expected[leg.resource] += leg.steady_use().weight;
    }
    REQUIRE(work.profile->graph->uses().size() == expected.size());
    for (const Use& use : work.profile->graph->uses())
      CHECK(use.weight == doctest::Approx(expected[use.resource]));
    for (const EdgeKind& kind : work.profile->kinds) CHECK(expected.contains(kind.fullest));
  }

 private:
  Transport transport_;
  ChannelScheduler scheduler_;
};

std::vector<DeviceId> gpus_in(Testbed& bed, std::initializer_list<NodeId> nodes) {
  std::vector<DeviceId> gpus;
  for (const NodeId node : nodes) {
    for (const DeviceId gpu : bed.hardware().machine().devices_of(node, DeviceKind::gpu))
      gpus.push_back(gpu);
  }
  return gpus;
}

void take_down(Testbed& bed, std::string_view link) {
  bed.hardware().routes().set_link_up(bed.hardware().machine().find_link(link), false);
}

constexpr std::string_view two_kinds_of_node =
    R"({"groups": {"new": {"node": "dgx-h100", "nodes": 3}, "old": {"node": "dgx-a100", "nodes": 2}},
        "network": {"radix": 8, "routing": "ecmp", "link": "ib-ndr"}})";

TEST_CASE("edges that are connected once for many nodes load each node's own resources") {
  Testbed bed(two_kinds_of_node);
  Scheduling all(bed, bed.job("nccl"), gpus_in(bed, {4, 1, 0, 3, 2}));
  Scheduling in_switches(bed, bed.job("nccl"), gpus_in(bed, {2, 0, 1}));
  for (const char* link : {"node1.gpu2:nvswitch1", "leaf0:spine0", "node3.gpu0:nvswitch0"}) {
    CAPTURE(link);
    all.check_uses(Algorithm::ring);
    all.check_uses(Algorithm::tree);
    in_switches.check_uses(Algorithm::nvls_tree);
    take_down(bed, link);
  }
  all.check_uses(Algorithm::ring);
}

TEST_CASE("alike communicators of one job load their own nodes, also after a fault in one") {
  Testbed bed(two_kinds_of_node);
  Job& job = bed.job("nccl");
  std::deque<Scheduling> communicators;
  for (NodeId node = 0; node < 5; ++node)
    communicators.emplace_back(bed, job, gpus_in(bed, {node}));
  for (Scheduling& each : communicators) each.check_uses(Algorithm::ring);
  take_down(bed, "node0.gpu2:nvswitch1");
  take_down(bed, "node4.gpu5:nvswitch3");
  for (Scheduling& each : communicators) {
    each.check_uses(Algorithm::ring);
    each.check_uses(Algorithm::tree);
  }
}

TEST_CASE("a communicator keeps its graph after a fault that does not touch it") {
  Testbed bed(two_kinds_of_node);
  Job& job = bed.job("nccl");
  Scheduling touched(bed, job, gpus_in(bed, {0, 1}));
  Scheduling apart(bed, job, gpus_in(bed, {1, 2}));
  const auto touched_before = touched.divide(Algorithm::ring).profile->graph;
  const auto apart_before = apart.divide(Algorithm::ring).profile->graph;
  take_down(bed, "node0.gpu2:nvswitch1");
  CHECK(touched.divide(Algorithm::ring).profile->graph != touched_before);
  CHECK(apart.divide(Algorithm::ring).profile->graph == apart_before);
}

}  // namespace
}  // namespace fabricast::testing
