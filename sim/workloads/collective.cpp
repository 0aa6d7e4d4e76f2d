#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "models/spec/quantity_text.hpp"
#include "models/spec/random.hpp"
#include "sim/devices/usage.hpp"
#include "sim/runtime/rank.hpp"
#include "sim/workloads/collective_keys.hpp"
#include "sim/workloads/collective_payload.hpp"
#include "sim/workloads/kinds.hpp"
#include "sim/workloads/payload_policy.hpp"
#include "sim/workloads/placement.hpp"

namespace fabricast {
namespace {

enum class HostLaunch { process, single_thread };

constexpr auto host_launch_names = std::to_array<spec::Named<HostLaunch>>(
    {{"process", HostLaunch::process}, {"single-thread", HostLaunch::single_thread}});

class CollectiveWorkload final : public Workload {
 public:
  void describe(spec::Fields& fields) override {
    keys_.describe(fields);
    fields
        .add("sizes", sizes_, "Of each rank's whole buffer, as in nccl-tests; a barrier needs none")
        .at_most(largest_message);
    fields.add("launch", launch_, host_launch_names,
               "`single-thread` when one host thread drives all of a node's GPUs");
    placement_.describe(fields);
  }

  void prepare(const Stage& stage, const spec::Value& value) override {
    stage_ = &stage;
    place_ = value;
    JobOptions options = keys_.job_options(stage, value);
    if (options.library.family != LibraryFamily::nccl && launch_ != HostLaunch::process) {
      value["launch"].fail("MPI has one process a rank; leave it out");
    }
    std::vector<Seat> seats = placement_.seats(stage, value, options.memory == MemoryKind::gpu);
    require_connected(stage, seats, value);
    job_.emplace(stage.hardware, std::move(seats), std::move(options));
    form_groups(value);
    if (keys_.call.operation == Operation::barrier) sizes_.values = {Bytes(0)};
    if (sizes_.values.empty())
      value["sizes"].fail_expecting(
          R"(a size such as "1 MiB", a list, or a range such as {"from": "8 B", "to": "1 GiB"})");
    for (const Bytes size : sizes_.values) plan_row(size, value);
    time_launches();
  }

  /// Whether a node with gaps in its wiring will do depends on the pairs that the algorithm joins.
  void check() override {
    if (fully_wired(*stage_, job_->threads().seats(), job_->options().memory)) return;
    for (Row& row : rows_) row.real = false;
    start();
    at_place(place_, [&] { stage_->hardware.engine().run(); });
  }

  void start() override {
    if (job_->size() > Engine::max_actors) {
      run_without_actors(0);
      return;
    }
    job_->launch([this](Rank& rank) {
      for (const Row& row : rows_) {
        rank.meet([&] { begin_row(row); });
        rank.wait(rank.start(spec::name_of(operation_names, row.call.operation),
                             [&](Callback done) { join(rank.id(), row, std::move(done)); }));
        rank.meet([&] { end_row(row); });
      }
    });
  }

  Findings findings() override {
    return {
        std::move(table_),
        describe_ranks(stage_->hardware.machine(), job_->threads().seats(), job_->options().memory),
        bottleneck_};
  }

 private:
  struct Row {
    Bytes size;
    Call call;
    Choice choice;
    bool real = false;
  };

  [[nodiscard]] int members() const { return groups_[0]->size(); }

  void form_groups(const spec::Value& value) {
    group_of_.resize(job_->size());
    for (std::vector<RankId>& ranks : keys_.subgroups.value_or(Subgroups{job_->size()})
                                          .split(job_->size(), value["subgroups"])) {
      for (const RankId rank : ranks) group_of_[rank] = groups_.size();
      groups_.push_back(&job_->subgroup(std::move(ranks)));
    }
    if (keys_.call.root >= members())
      value["root"].fail(
          fmt::format("there are {}; use 0 to {}", counted(members(), "rank"), members() - 1));
  }

  void plan_row(Bytes size, const spec::Value& value) {
    const Call call = keys_.call_for(size, members());
    const Choice choice = at_place(value["algorithm"] ? value["algorithm"] : value,
                                   [&] { return groups_[0]->choose(call); });
    // Messages in flight hold copies: few in a pipeline, and up to two more of everything
    // otherwise.
    const bool demanded = stage_->settings.payload == PayloadMode::real;
    const double copies = demanded && choice.channels == 0 ? 3 : 1;
    const Bytes memory = CollectivePayload::memory_for(call) * (copies * job_->size());
    rows_.push_back(
        {size, call, choice,
         runs_payload(*stage_, value["sizes"], memory, choice.messages * std::ssize(groups_))});
    if (call.bytes() != size && call.operation != Operation::barrier) {
      stage_->note(
          "Sizes are rounded up to whole elements, and to equal blocks where the operation has "
          "them.");
    }
    if (stage_->settings.detail == Detail::folded && !choice.folded) {
      stage_->note(
          "Only NCCL's rings and trees fold, and only on the flow fabric; other rows ran step by "
          "step.");
    }
  }

  /// nccl-tests issues calls back to back, so the host's time for one hides behind the GPUs' time
  /// for the one before, and a row takes the longer of the two.
  void time_launches() {
    const LibraryModel& library = job_->options().library;
    if (library.family != LibraryFamily::nccl) return;
    int calls = keys_.call.operation == Operation::sendrecv ? 2 : 1;
    if (keys_.call.operation == Operation::alltoall) calls = 2 * members();
    std::map<std::int64_t, Duration> by_thread;
    for (const Seat& seat : job_->threads().seats()) {
      const DeviceModel& gpu = stage_->hardware.machine().model(seat.gpu);
      if (gpu.kind != DeviceKind::gpu) continue;
      Duration& total = by_thread[launch_ == HostLaunch::process ? seat.gpu : seat.node];
      total += gpu.gpu.launch_cost + library.nccl.call_cost * calls;
      launch_time_ = std::max(launch_time_, total);
    }
  }

  void run_without_actors(std::size_t index) {
    if (index == rows_.size()) return;
    begin_row(rows_[index]);
    const Callback done = after_all(job_->size(), [this, index] {
      end_row(rows_[index]);
      run_without_actors(index + 1);
    });
    for (RankId rank = 0; rank < job_->size(); ++rank) join(rank, rows_[index], done);
  }

  void begin_row(const Row& row) {
    for (const Communicator* group : groups_) {
      std::vector<DeviceId> places;
      for (const RankId rank : group->ranks())
        places.push_back(job_->threads().seat(rank).place(job_->options().memory));
      payloads_.emplace_back(row.call, places, row.real,
                             spec::mix(stage_->settings.seed, payloads_.size()));
    }
    sent_before_ = bytes_sent();
    meter_.emplace(stage_->hardware);
  }

  void join(RankId rank, const Row& row, Callback done) {
    Communicator& group = *groups_[group_of_[rank]];
    const int member = group.member_of(rank);
    const Callback part_done = after_all(
        2, [this, done = std::move(done)] { stage_->hardware.engine().after(Duration(0), done); });
    stage_->hardware.engine().after(launch_time_, part_done);
    group.join(member, row.call, payloads_[group_of_[rank]].buffers(member), part_done);
  }

  [[nodiscard]] Bytes bytes_sent() const {
    Bytes total;
    for (const Communicator* group : groups_) total += group->bytes_sent();
    return total;
  }

  /// Its name, and a sentence on it.
  [[nodiscard]] std::pair<std::string, std::string> bottleneck_of(const Row& row) const {
    const std::vector<Usage> classes = meter_->classes();
    if (launch_time_ > Duration(0) && meter_->elapsed() == launch_time_) {
      return {"host launch",
              "the host, which takes longer to launch the kernels than they take to run."};
    }
    if (row.choice.kernel_limit == KernelLimit::proxy_thread) {
      return {"proxy thread", "the host thread that feeds each NIC. " + busiest_story(classes)};
    }
    if (row.choice.kernel_limit == KernelLimit::thread_blocks) {
      return {"GPU thread blocks",
              fmt::format("the kernel's {}. {}", counted(row.choice.channels, "thread block"),
                          busiest_story(classes))};
    }
    return {bottleneck_name(classes), bottleneck_story(classes)};
  }

  void end_row(const Row& row) {
    std::optional<bool> verified;
    if (row.real)
      verified = std::all_of(payloads_.begin(), payloads_.end(),
                             [](const CollectivePayload& each) { return each.verified(); });
    payloads_.clear();
    const Choice& choice = row.choice;
    const bool by_kernels = choice.protocol != Protocol::automatic;
    const double algbw = gigabytes_per_second_of(row.size, meter_->elapsed());
    const auto [name, story] = bottleneck_of(row);
    table_.add_row(
        {row.size.count(), in_us(meter_->elapsed()), algbw,
         algbw * bus_factor(row.call.operation, members()),
         std::string(spec::name_of(algorithm_names, choice.algorithm)),
         by_kernels ? Cell(std::string(spec::name_of(protocol_names, choice.protocol))) : Cell(),
         by_kernels && choice.channels > 0 ? Cell(std::int64_t{choice.channels}) : Cell(),
         choice.folded ? "folded" : "stepwise", (bytes_sent() - sent_before_).count(), name,
         verdict_cell(verified)});
    if (row.size == *std::max_element(sizes_.values.begin(), sizes_.values.end())) {
      bottleneck_ = fmt::format("Bottleneck at {}: {}", spec::to_text(row.size), story);
    }
  }

  CollectiveKeys keys_;
  spec::Sizes sizes_;
  HostLaunch launch_ = HostLaunch::process;
  Placement placement_;

  const Stage* stage_ = nullptr;
  spec::Value place_;
  std::optional<Job> job_;
  std::vector<Communicator*> groups_;
  std::vector<std::size_t> group_of_;
  std::vector<Row> rows_;
  Duration launch_time_;

  std::vector<CollectivePayload> payloads_;
  std::optional<Meter> meter_;
  Bytes sent_before_;
  std::string bottleneck_;
  Table table_{{{"bytes", "size"},
                {"time_us", "time"},
                {"algbw_GBps", "algbw GB/s"},
                {"busbw_GBps", "busbw GB/s"},
                {"algorithm", "algorithm"},
                {"protocol", "protocol"},
                {"channels"},
                {"detail"},
                {"sent_bytes"},
                {"bottleneck"},
                {"verified", "payload"}}};
};

}  // namespace

std::unique_ptr<Workload> collective_workload() { return std::make_unique<CollectiveWorkload>(); }

}  // namespace fabricast
