#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>

#include "tests/sim/comm/testbed.hpp"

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
      {"dgx-h100", 2, ring, Operation::reduce},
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
      {"dgx-h100", 1, direct, Operation::alltoall},
      {"dgx-h100", 3, direct, Operation::alltoall},
      {"pcie-8gpu", 2, direct, Operation::alltoall},
  };
  return all;
}

/// Starts the flows that compete with a call.
using Rival = std::function<void(Testbed&)>;

/// From the first GPU to its twin in the next node, or else to its neighbour.
void start_flows(Testbed& bed, bool across_nodes, int count, Bytes size) {
  const bool leaves = across_nodes && bed.hardware().machine().nodes().size() > 1;
  const Path path =
      bed.hardware().path(bed.find("node0.gpu0"), bed.find(leaves ? "node1.gpu0" : "node0.gpu1"));
  for (int flow = 0; flow < count; ++flow) bed.hardware().network().send(path, size, {}, {}, [] {});
}

void start_rival_on_first_cable(Testbed& bed) {
  bed.hardware().network().send(bed.hardware().path(bed.find("node0"), bed.find("node1")),
                                gibibytes(1), {}, {}, [] {});
}

Rival lasting_flows(bool across_nodes, int count) {
  return [=](Testbed& bed) { start_flows(bed, across_nodes, count, gibibytes(1024)); };
}

/// What a call meets.
struct Conditions {
  Rival rival;
  std::optional<Call> second;  ///< Of another job on the same GPUs.
  Duration stagger;            ///< The most by which a rank is late.
  double messages = default_fold_messages;
};

/// When each rank finishes, and what the machine has carried by the end.
struct Outcome {
  std::vector<double> ends_us;
  std::vector<Carried> carried;
  std::int64_t transfers = 0;

  [[nodiscard]] double time_us() const { return std::ranges::max(ends_us); }
};

void start_second(Testbed& bed, Job& job, const Call& call, std::optional<Job>& other) {
  JobOptions options = job.options();
  options.stream = 1;  // Or the two would take turns.
  const auto& bindings = job.threads().bindings();
  other.emplace(bed.hardware(), std::vector(bindings.begin(), bindings.end()), options);
  for (RankId rank = 0; rank < other->size(); ++rank) other->world().join(rank, call, {}, [] {});
}

Outcome run_trial(const Trial& trial, const Call& call, Detail detail,
                  const Conditions& conditions) {
  Testbed bed(cluster(trial.node, trial.nodes));
  Job& job = bed.job("nccl", 0, detail,
                     [&](JobOptions& options) { options.folding.messages = conditions.messages; });
  REQUIRE(job.world().choose(call).folded == (detail == Detail::folded));
  if (conditions.rival) conditions.rival(bed);
  std::optional<Job> other;
  if (conditions.second) start_second(bed, job, *conditions.second, other);
  Outcome outcome{std::vector<double>(job.size())};
  for (RankId rank = 0; rank < job.size(); ++rank) {
    bed.engine().after(conditions.stagger * (rank * rank % 11 / 10.0), [&, rank] {
      job.world().join(rank, call, {}, [&, rank] { outcome.ends_us[rank] = bed.now_us(); });
    });
  }
  bed.engine().run();
  Network& network = bed.hardware().network();
  outcome.carried.assign(network.carried().begin(), network.carried().end());
  outcome.transfers = network.transfers_ended();
  return outcome;
}

using Comparison = std::function<void(const Outcome& folded, const Outcome& stepwise)>;

void compare_details(Bytes size, const Conditions& conditions, const Comparison& compare) {
  for (const Trial& trial : trials()) {
    const Call call = call_of(trial.operation, size.count() / 4, trial.algorithm);
    INFO(describe(call), " on ", trial.nodes, " ", trial.node);
    compare(run_trial(trial, call, Detail::folded, conditions),
            run_trial(trial, call, Detail::stepwise, conditions));
  }
}

Comparison time_within(double tolerance) {
  return [=](const Outcome& folded, const Outcome& stepwise) {
    CHECK(std::abs(folded.time_us() / stepwise.time_us() - 1) <= tolerance);
  };
}

void check_every_rank(const Outcome& folded, const Outcome& stepwise, double tolerance) {
  double worst = 0;
  for (std::size_t rank = 0; rank < folded.ends_us.size(); ++rank)
    worst = std::max(worst, std::abs(folded.ends_us[rank] / stepwise.ends_us[rank] - 1));
  CHECK(worst <= tolerance);
}

void check_every_resource(const Outcome& folded, const Outcome& stepwise) {
  double worst = 0;
  for (std::size_t resource = 0; resource < folded.carried.size(); ++resource) {
    const double expected = stepwise.carried[resource].payload;
    worst = std::max(worst, std::abs(folded.carried[resource].payload - expected) / (expected + 1));
  }
  CHECK(worst <= 1e-4);
}

Rival flows_after(Duration delay, Bytes size) {
  return [=](Testbed& bed) {
    bed.engine().after(delay, [&bed, size] { start_flows(bed, true, 4, size); });
  };
}

Call ring_of(Operation operation, Bytes size) {
  return call_of(operation, size.count() / 4, Algorithm::ring);
}

}  // namespace

TEST_CASE("on an idle machine a fold is within 1% of stepwise, however the ranks start") {
  for (const Bytes size : {kibibytes(3), mebibytes(3), mebibytes(48), mebibytes(384)}) {
    for (const Duration stagger : {Duration(0), microseconds(100)})
      compare_details(size, {.stagger = stagger}, time_within(0.01));
  }
}

TEST_CASE("with no messages to spare, an idle fold sends nothing and is within 10%") {
  for (const Bytes size : {kibibytes(3), mebibytes(3), mebibytes(48), mebibytes(384)}) {
    for (const Duration stagger : {Duration(0), microseconds(100)}) {
      compare_details(size, {.stagger = stagger, .messages = 0},
                      [](const Outcome& folded, const Outcome& stepwise) {
                        CHECK(folded.transfers == 0);
                        time_within(0.1)(folded, stepwise);
                        check_every_resource(folded, stepwise);
                      });
    }
  }
}

TEST_CASE("where thread blocks or symmetry fix the rates, each rank ends within 0.1%") {
  for (const Bytes size : {kibibytes(1), mebibytes(1), mebibytes(32), mebibytes(512)}) {
    for (const Trial& trial : {Trial{"dgx-h100", 1}, Trial{"dgx-h100", 3, Algorithm::tree},
                               Trial{"dgx-h100", 4}, Trial{"dgx-a100", 2}}) {
      const Call call = call_of(trial.operation, size.count() / 4, trial.algorithm);
      INFO(describe(call), " on ", trial.nodes, " ", trial.node);
      check_every_rank(run_trial(trial, call, Detail::folded, {}),
                       run_trial(trial, call, Detail::stepwise, {}), 0.001);
    }
  }
}

TEST_CASE("folded and stepwise times agree within 0.1% against lasting flows") {
  for (const Bytes size : {mebibytes(1), mebibytes(32)}) {
    compare_details(size, {lasting_flows(true, 1)}, time_within(0.001));
    compare_details(size, {lasting_flows(true, 8)}, time_within(0.001));
    compare_details(size, {lasting_flows(false, 8)}, time_within(0.001));
  }
  compare_details(mebibytes(512), {lasting_flows(true, 8)}, time_within(0.001));
}

TEST_CASE("a fold that opens midway ends and carries as stepwise does") {
  for (const Duration stagger : {Duration(0), microseconds(100)}) {
    for (const Duration delay : {Duration(0), microseconds(30), microseconds(75)}) {
      compare_details(mebibytes(32), {flows_after(delay, mebibytes(2)), {}, stagger},
                      [](const Outcome& folded, const Outcome& stepwise) {
                        check_every_rank(folded, stepwise, 0.03);
                        check_every_resource(folded, stepwise);
                      });
    }
  }
}

TEST_CASE("folded and stepwise times agree within 2% against a collective on the same GPUs") {
  for (const Bytes size : {mebibytes(1), mebibytes(32), mebibytes(512)})
    compare_details(size, {.second = ring_of(Operation::allgather, size)}, time_within(0.02));
  for (const Bytes size : {mebibytes(1), mebibytes(32)}) {
    compare_details(size, {.second = ring_of(Operation::allreduce, gibibytes(1))},
                    time_within(0.02));
  }
}

TEST_CASE("bulk flows carry every byte, and agree within 7% against flows") {
  for (const Rival& rival :
       {lasting_flows(true, 8), flows_after(microseconds(700), mebibytes(32))}) {
    compare_details(mebibytes(512), {.rival = rival, .messages = 0},
                    [](const Outcome& folded, const Outcome& stepwise) {
                      time_within(0.07)(folded, stepwise);
                      check_every_resource(folded, stepwise);
                    });
  }
}

TEST_CASE("a ring of any size gets its fair share as a bulk flow, and sends no message") {
  // One cable gives half its 1 GB/s to a rival, and its steps of 1 MB wait for nothing else.
  for (const int members : {18, 19, 23, 32, 45, 100, 257}) {
    for (const Operation operation : {Operation::allreduce, Operation::allgather}) {
      Testbed bed(ideal_star(members));
      start_rival_on_first_cable(bed);
      Job& job = bed.job("nccl", 0, Detail::folded,
                         [](JobOptions& options) { options.folding.messages = 0; });
      const int steps = (members - 1) * (operation == Operation::allreduce ? 2 : 1);
      INFO(members, " members, ", steps, " steps");
      CHECK(bed.time_us(job, ring_of(operation, Bytes(1'000'000) * members)) ==
            doctest::Approx(2000.0 * steps).epsilon(1e-3));
      CHECK(bed.hardware().network().transfers_ended() == 1);
    }
  }
}

TEST_CASE(
    "a ring that pauses between chunks loses time to a rival that it never fills a link with") {
  // Each of 30 steps sends 1 kB at half of 1 GB/s, and then waits 2 us for it to arrive.
  for (const Detail detail : {Detail::stepwise, Detail::folded}) {
    Testbed bed(ideal_star(16));
    for (int node = 0; node < 16; ++node) {
      const auto host = [&](int number) { return bed.find("node" + std::to_string(number % 16)); };
      bed.hardware().network().send(bed.hardware().path(host(node), host(node + 1)), gibibytes(1),
                                    {}, {}, [] {});
    }
    Job& job =
        bed.job("nccl", 0, detail, [](JobOptions& options) { options.folding.messages = 0; });
    CHECK(bed.time_us(job, ring_of(Operation::allreduce, Bytes(16'000))) ==
          doctest::Approx(30 * 4.0).epsilon(1e-3));
  }
}

TEST_CASE("an all-to-all takes as long as its fullest link, alone and beside a rival") {
  // Each rank sends 1 MB to 22 others at 1 GB/s, over two cables of 1 us. A rival adds a flow.
  for (const bool has_rival : {false, true}) {
    Testbed bed(ideal_star(23));
    if (has_rival) start_rival_on_first_cable(bed);
    Job& job = bed.job("nccl", 0, Detail::folded,
                       [](JobOptions& options) { options.folding.messages = 0; });
    const Call call = call_of(Operation::alltoall, 23 * 250'000, Algorithm::direct);
    CHECK(bed.time_us(job, call) == doctest::Approx(has_rival ? 23'002 : 22'002).epsilon(1e-6));
    CHECK(bed.hardware().network().transfers_ended() == (has_rival ? 1 : 0));
  }
}

TEST_CASE("folds of one communicator that no stream orders compete with each other") {
  // Twice six steps of 25 MB, at 1 GB/s.
  Testbed bed(ideal_star(4));
  Job& job = bed.job("nccl", 0, Detail::folded);
  const Call call = ring_of(Operation::allreduce, Bytes(100'000'000));
  for (RankId rank = 0; rank < job.size(); ++rank) job.world().join(rank, call, {}, [] {});
  CHECK(bed.time_us(job, call) == doctest::Approx(300'000).epsilon(1e-4));
}

TEST_CASE("the root of a folded broadcast may reuse its buffer before the last rank has joined") {
  Testbed bed(ideal_star(3));
  Communicator& group = bed.job("nccl", 0, Detail::folded).world();
  const Call call = call_of(Operation::broadcast, 2, Algorithm::ring);
  const std::vector buffers{bed.buffer(0, {7, 8}), bed.buffer(1, {0, 0}), bed.buffer(2, {0, 0})};
  group.join(1, call, {buffers[1]}, [] {});
  group.join(0, call, {buffers[0]}, [&] {
    buffers[0].write(buffers[2].read());
    group.join(2, call, {buffers[2]}, [] {});
  });
  bed.engine().run();
  CHECK(words_in(buffers[0]) == std::vector{0, 0});
  CHECK(words_in(buffers[1]) == std::vector{7, 8});
  CHECK(words_in(buffers[2]) == std::vector{7, 8});
}

TEST_CASE("a root runs only so many calls ahead, and goes on when the others come") {
  for (const Detail detail : {Detail::stepwise, Detail::folded}) {
    Testbed bed(ideal_star(3));
    Communicator& group = bed.job("nccl", 0, detail).world();
    group.limit_lead();
    const Call call = ring_of(Operation::broadcast, Bytes(1000));
    std::vector<int> made(3);
    std::function<void(int)> go_on = [&](int member) {
      group.join(member, call, {}, [&, member] {
        if (++made[member] < 100) go_on(member);
      });
    };
    go_on(0);
    bed.engine().run();
    CHECK(made[0] == 12);
    go_on(1);
    go_on(2);
    bed.engine().run();
    CHECK(made == std::vector{100, 100, 100});
  }
}

TEST_CASE("rings and trees of a few chunks run stepwise unless folding is asked for") {
  for (const Trial& trial : trials()) {
    Testbed bed(cluster(trial.node, trial.nodes));
    const Call call = call_of(trial.operation, mebibytes(1).count() / 4, trial.algorithm);
    INFO(describe(call), " on ", trial.nodes, " ", trial.node);
    CHECK_FALSE(bed.job("nccl").world().choose(call).folded);
  }
}

TEST_CASE("a folded ring gets its fair share of one contended cable") {
  // Six steps of 25 MB, at half of 1 GB/s.
  for (const Detail detail : {Detail::stepwise, Detail::folded}) {
    Testbed bed(ideal_star(4));
    start_rival_on_first_cable(bed);
    const Call call = call_of(Operation::allreduce, 25'000'000, Algorithm::ring);
    CHECK(bed.time_us(bed.job("nccl", 0, detail), call) == doctest::Approx(300'000).epsilon(1e-4));
  }
}

}  // namespace fabricast::testing
