#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "models/transformer/training/kernels.hpp"
#include "sim/ops/graph.hpp"
#include "sim/ops/messages.hpp"
#include "sim/workloads/llm/training/groups.hpp"

namespace fabricast::llm {

using Steps = std::vector<ops::KernelStep>;

/// The kernels of one model of GPU, with each pass through each block as steps of the job.
struct KernelSteps : Kernels {
  KernelSteps(ModelJob& job, const ParallelConfig& config, const DeviceModel& gpu);

  std::array<std::array<Steps, pass_kind_count>, block_count> steps;
};

/// What the workers of one training job share.
struct SharedState {
  SharedState(ModelJob& ranks, const ParallelConfig& split)
      : job(ranks), config(split), groups(ranks), messages(ranks.job(), true) {}

  ModelJob& job;
  const ParallelConfig& config;
  Groups groups;
  ops::Messages messages;
  ops::Graph graph;
  std::map<int, std::vector<Pass>> passes;  ///< Of each stage.
  std::int64_t passes_ended = 0;
  /// The steps of the next operation of the worker that is extending its chain.
  Steps unchained;
  /// Workers run the same few sequences again and again, so each is kept once.
  std::set<Steps> sequences;
};

/// The GPUs of one pipeline stage that keep in step. It produces their operations one pass at a
/// time. All form one chain, except the data-parallel collectives, which run beside it.
class Worker {
 public:
  /// Plans every collective that it will call. `rank` is the first of its ranks.
  Worker(SharedState& shared, const KernelSteps& kernels, RankId rank);

  /// Adds its first operations to the graph.
  void start();

  [[nodiscard]] DeviceId first_gpu() const { return gpus_.first_gpu(); }
  /// The name of its row on the timeline.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::int64_t passes() const { return std::ssize(passes_); }
  [[nodiscard]] TimeBreakdown breakdown() const;
  /// The time that its kernels take on healthy GPUs, and what faults have added on the slowest.
  [[nodiscard]] Duration healthy_time() const { return healthy_; }
  [[nodiscard]] Duration slowdown() const;
  [[nodiscard]] Time end() const { return previous_end_; }

 private:
  /// What replicas exchange of a block. Under HSDP, the shards of the gradients are summed last.
  enum class Bucket { weights, gradients, last_gradients };
  struct Exchange {
    ReplicaGroup* group;
    Operation operation;
    Bytes size;
    bool follows = false;  ///< Whether it needs the result of the exchange before it.
  };
  /// An exchange that has been added to the graph.
  struct Added {
    ops::OpId id;
    const Time* ready;
  };
  struct Queue {
    Added last{};
    std::size_t count = 0;
  };
  using Awaited = std::vector<Added, SmallAllocator<Added>>;
  using Dependencies = std::vector<ops::Dependency, SmallAllocator<ops::Dependency>>;
  using OpList = std::vector<ops::Op, SmallAllocator<ops::Op>>;

  [[nodiscard]] std::vector<Exchange> exchanges(Block block, Bucket bucket) const;
  [[nodiscard]] Bytes share_of_activations() const {
    return config_.activation_size() / config_.tp;
  }
  [[nodiscard]] RankId rank_in(int stage) const {
    return shared_.job.mesh().shifted(rank_, "pp", stage - stage_);
  }
  void prepare_collectives();

  void add_pass(std::size_t number);
  void add_receive(const Pass& pass);
  void add_blocks(const Pass& pass);
  void add_blocks_in_turns(const Pass& forward, const Pass& backward);
  void add_work(const PassWork& work, const Steps& steps);
  void add_send(const Pass& pass);
  void end_message(Time under_way);
  void add_update();
  [[nodiscard]] bool is_first(const Pass& pass) const;
  [[nodiscard]] bool is_last(const Pass& pass) const;
  Awaited add_exchanges(Block block, Bucket bucket);
  void add_slice(std::string_view name, const std::function<void()>& add_operations);

  void chain(ops::Op op);
  void chain_callback(Callback action);
  void chain_wait_for_host(Duration since_mark);
  void chain_kernels();
  void close_segment();
  void run_next();
  void await(const Awaited& collectives);
  void split_wait(Time turn, Duration& before, Duration& after);

  SharedState& shared_;
  const ParallelConfig& config_;
  const KernelSteps& kernels_;
  Engine& engine_;
  RankId rank_;
  int stage_;
  std::string name_;
  const std::vector<Pass>& passes_;
  std::vector<std::vector<Block>> chunks_;
  double shard_ = 0;                     // The weights whose optimiser state one GPU holds.
  std::array<ReplicaGroup*, 2> shards_;  // Of the dense weights, and of the experts.
  std::array<ReplicaGroup*, 2> copies_;
  ops::ProcessGroup* mirror_ = nullptr;  // With the stage that holds some of the same weights.
  Bytes mirrored_gradients_;
  Steps regathering_;
  Lockstep gpus_;

  // A segment of the chain neither waits for a collective nor starts one, so that it is one
  // operation of the graph. These are the segment being built, and what it depends on.
  OpList segment_;
  Dependencies next_waits_for_;
  Awaited next_awaited_;
  std::map<ReplicaGroup*, Queue> queues_;
  std::vector<std::vector<Awaited>> weight_gathers_;  // By chunk and block.

  OpList running_;  // The segment that runs.
  std::size_t next_running_ = 0;
  Callback segment_done_;

  TimeBreakdown breakdown_;
  Duration healthy_;
  Duration idle_;      // The part of the kernels' time in which the average GPU has no tokens.
  Time previous_end_;  // When the chain's latest operation ended.
  Time slice_start_;
  Time host_mark_;         // When the host began to launch the present block.
  Callback message_done_;  // It ends the running send or receive.
};

}  // namespace fabricast::llm
