#include <cmath>

#include "tests/sim/runtime/testbed.hpp"

namespace fabricast::testing {
namespace {

struct Trial {
  std::string node;
  int nodes = 1;
  Algorithm algorithm = Algorithm::ring;
  Operation operation = Operation::allreduce;
};

const std::vector<Trial>& trials() {
  using enum Algorithm;
  static const std::vector<Trial> all{
      {"dgx-h100", 1, ring},
      {"dgx-h100", 1, tree},
      {"dgx-h100", 1, nvls},
      {"dgx-h100", 1, nvls, Operation::allgather},
      {"dgx-h100", 2, ring},
      {"dgx-h100", 2, ring, Operation::allgather},
      {"dgx-h100", 2, ring, Operation::broadcast},
      {"dgx-h100", 3, tree},
      {"dgx-h100", 2, nvls_tree},
      {"dgx-h100", 4, nvls_tree},
      {"dgx-h100", 2, sharp},
      {"dgx-a100", 2, ring},
      {"dgx-a100", 4, tree},
      {"dgx-1", 1, ring},
      {"dgx-1", 2, ring},
      {"dgx-1", 2, tree},
      {"gh200-quad", 4, ring},
      {"gh200-quad", 4, tree},
      {"pcie-8gpu", 1, ring},
      {"pcie-8gpu", 2, tree},
  };
  return all;
}

/// Flows that outlast the collective, from the first GPU to its twin in the next node or, in a lone
/// node, to its neighbour.
void start_rivals(Testbed& bed, const Trial& trial, int count) {
  const Path path = bed.hardware().path(bed.find("node0.gpu0"),
                                        bed.find(trial.nodes > 1 ? "node1.gpu0" : "node0.gpu1"));
  for (int rival = 0; rival < count; ++rival)
    bed.hardware().interconnect().send(path, gibibytes(1024), {}, {}, {}, [] {});
}

double trial_us(const Trial& trial, const Call& call, Detail detail, int rivals) {
  Testbed bed(cluster(trial.node, trial.nodes));
  Job& job = bed.job("nccl", 0, detail);
  REQUIRE(job.world().choose(call).folded == (detail == Detail::folded));
  start_rivals(bed, trial, rivals);
  return bed.time_us(job, call);
}

void compare_details(Bytes size, int rivals, double tolerance) {
  for (const Trial& trial : trials()) {
    const Call call = call_of(trial.operation, size.count() / 4, trial.algorithm);
    const double folded = trial_us(trial, call, Detail::folded, rivals);
    const double stepwise = trial_us(trial, call, Detail::stepwise, rivals);
    INFO(describe(call), " on ", trial.nodes, " ", trial.node, " with ", rivals, " rivals");
    CHECK(std::abs(folded / stepwise - 1) <= tolerance);
  }
}

}  // namespace

TEST_CASE("folded and stepwise times agree within 3% on an idle machine") {
  for (const Bytes size : {kibibytes(1), mebibytes(1), mebibytes(32), mebibytes(512)})
    compare_details(size, 0, 0.03);
}

TEST_CASE("folded and stepwise times of long pipelines agree within 3% against competing traffic") {
  for (const int rivals : {1, 8}) compare_details(mebibytes(512), rivals, 0.03);
}

// A fold knows how much its slowest edge was slowed, but not where that edge lies on the chain of
// steps. That matters when an edge carries only a few pieces.
TEST_CASE(
    "folded and stepwise times of short pipelines agree within 15% against competing traffic") {
  for (const int rivals : {1, 8}) {
    for (const Bytes size : {mebibytes(1), mebibytes(32)}) compare_details(size, rivals, 0.15);
  }
}

TEST_CASE("a folded ring gets its fair share of one contended cable") {
  // Six steps of 25 MB, at half of 1 GB/s.
  for (const Detail detail : {Detail::stepwise, Detail::folded}) {
    Testbed bed(ideal_star(4));
    bed.hardware().interconnect().send(bed.hardware().path(bed.find("node0"), bed.find("node1")),
                                       gibibytes(1), {}, {}, {}, [] {});
    const Call call = call_of(Operation::allreduce, 25'000'000, Algorithm::ring);
    CHECK(bed.time_us(bed.job("nccl", 0, detail), call) == doctest::Approx(300'000).epsilon(1e-4));
  }
}

}  // namespace fabricast::testing
