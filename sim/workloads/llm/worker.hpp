#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "models/transformer/kernels.hpp"
#include "sim/ops/graph.hpp"
#include "sim/ops/kernel_sequence.hpp"
#include "sim/ops/messages.hpp"
#include "sim/workloads/llm/groups.hpp"

namespace fabricast::llm {

/// Where one worker's time went.
struct Spent {
  Duration compute;
  Duration tensor;
  Duration pipeline;
  Duration data;
  Duration expert;
  Duration bubble;  ///< Waiting for another stage's work.
};

/// What the workers of one training job share.
struct SharedState {
  SharedState(Job& ranks, const ParallelConfig& split)
      : job(ranks), config(split), groups(ranks, split), messages(ranks, true) {}

  Job& job;
  const ParallelConfig& config;
  Groups groups;
  ops::Messages messages;
  ops::Graph graph;
  std::int64_t passes_ended = 0;
  /// The steps of the next operation of the worker that is extending its chain.
  std::vector<ops::KernelStep> unchained;
  /// Workers run the same few sequences again and again, so each is kept once.
  std::set<std::vector<ops::KernelStep>> sequences;
};

/// One pipeline stage of one replica, whose `tp` GPUs keep in step. It produces their operations
/// one pass at a time. All form one chain, except the data-parallel collectives, which run beside
/// it.
class Worker {
 public:
  /// Plans every collective that it will call. `rank` is the first of its ranks.
  Worker(SharedState& shared, const Kernels& kernels, RankId rank);

  /// Adds its first operations to the graph.
  void start();

  [[nodiscard]] DeviceId first_gpu() const { return bindings_[0].gpu; }
  /// The name of its row on the timeline.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] Spent spent() const;
  [[nodiscard]] Time end() const { return previous_end_; }

 private:
  /// What replicas exchange of a block.
  enum class Bucket { weights, gradients };
  struct Exchange {
    ops::ProcessGroup* group;
    Operation operation;
    Bytes size;
  };
  using Dependencies = std::vector<ops::Dependency, SmallAllocator<ops::Dependency>>;
  using Stretch = std::vector<ops::Op, SmallAllocator<ops::Op>>;

  [[nodiscard]] std::vector<Exchange> exchanges(Block block, Bucket bucket) const;
  [[nodiscard]] Task regathering() const;
  [[nodiscard]] Bytes share_of_activations() const { return activation_size(config_) / config_.tp; }
  [[nodiscard]] Bytes embedding_gradient() const;
  void prepare_collectives();

  void add_pass(std::size_t number);
  void add_receive(const Pass& pass);
  void add_blocks(const Pass& pass);
  void add_send(const Pass& pass);
  void end_message(Time under_way);
  void add_update();
  void add_task(const Task& task);
  Dependencies add_exchanges(Block block, Bucket bucket);
  void add_slice(std::string_view name, const std::function<void()>& add_operations);

  void chain(ops::Op op);
  void chain_callback(Callback action);
  void chain_kernels();
  void close_stretch();
  void run_next();
  void await(const Dependencies& collectives);
  void split_wait(Time under_way);

  SharedState& shared_;
  const ParallelConfig& config_;
  const Kernels& kernels_;
  Engine& engine_;
  RankId rank_;
  int stage_;
  std::span<const RankBinding> bindings_;
  std::string name_;
  std::vector<std::vector<Block>> chunks_;
  KernelTime optimizer_time_;
  ops::ProcessGroup* replicas_;
  ops::ProcessGroup* experts_;
  ops::ProcessGroup* expert_replicas_;
  ops::ProcessGroup* embedding_;
  ops::KernelSequence sequence_;

  std::vector<Pass> passes_;
  // A stretch of the chain neither waits for a collective nor starts one, so that it is one
  // operation of the graph. These are the stretch being built, and what it depends on.
  Stretch stretch_;
  Dependencies next_waits_for_;
  std::map<ops::ProcessGroup*, ops::OpId> last_exchanges_;
  std::vector<std::vector<Dependencies>> weight_gathers_;  // By chunk and block.

  Stretch running_;  // The stretch that runs.
  std::size_t next_running_ = 0;
  Callback stretch_done_;

  Spent spent_;
  Time previous_end_;  // When the chain's latest operation ended.
  Time slice_start_;
  Callback message_done_;  // It ends the running send, receive or all-to-all.
};

}  // namespace fabricast::llm
