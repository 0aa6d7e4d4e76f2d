#include "sim/workloads/llm/worker.hpp"

#include <boost/container/small_vector.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "sim/workloads/benchmarks/collective/collective_keys.hpp"

namespace fabricast::llm {
namespace {

/// The report shows only two rows of names that differ just in their numbers. The words "first",
/// "late" and "last" therefore make it show stages from all along the pipeline.
std::string worker_name(const std::string& job, const ParallelConfig& config, RankId rank) {
  const std::string prefix = job.empty() ? "" : job + ": ";
  const int replica = rank / config.tp % config.dp;
  const int stage = rank / config.tp / config.dp;
  if (replica > 0) return fmt::format("{}replica {} stage {}", prefix, replica, stage);
  const char* place = "";
  if (config.pp > 1 && stage == 0) place = ", first";
  if (stage > 2 && stage >= config.pp / 2) place = ", late";
  if (config.pp > 1 && stage == config.pp - 1) place = ", last";
  return fmt::format("{}stage {}{}", prefix, stage, place);
}

Bytes checked_size(Bytes size) {
  if (size > largest_message) throw InputError("a buffer exceeds 1 PiB; check the model's shape");
  return size;
}

/// `chunk` is the receiver's.
int message_tag(int chunk, bool backward) { return 2 * chunk + (backward ? 1 : 0); }

}  // namespace

Worker::Worker(SharedState& shared, const Kernels& kernels, RankId rank)
    : shared_(shared),
      config_(shared.config),
      kernels_(kernels),
      engine_(shared.job.hardware().engine()),
      rank_(rank),
      stage_(rank / config_.tp / config_.dp),
      bindings_(shared.job.threads().bindings().subspan(rank, config_.tp)),
      name_(worker_name(shared.job.options().name, config_, rank)),
      replicas_(shared.groups.replicas(rank)),
      experts_(shared.groups.experts(rank)),
      expert_replicas_(shared.groups.expert_replicas(rank)),
      embedding_(shared.groups.embedding(rank)),
      sequence_(shared.job.hardware(), bindings_, shared.groups.tensor(rank)) {
  double shard = 0;
  for (int chunk = 0; chunk < config_.interleave; ++chunk) {
    for (const Block block : chunks_.emplace_back(config_.blocks(stage_, chunk)))
      shard += config_.shard_of(config_.weights(block));
  }
  optimizer_time_ = kernels.optimizer_time(shard);
  prepare_collectives();
}

std::vector<Worker::Exchange> Worker::exchanges(Block block, Bucket bucket) const {
  const bool whole = config_.sharding == Sharding::none;
  if (bucket == Bucket::weights && whole) return {};
  const Operation reduction = whole ? Operation::allreduce : Operation::reducescatter;
  const Operation operation = bucket == Bucket::weights ? Operation::allgather : reduction;
  const Bytes element =
      element_size(bucket == Bucket::weights ? config_.precision : config_.gradient_precision);
  const Weights weights = config_.weights(block);
  std::vector<Exchange> list;
  if (replicas_ != nullptr && weights.dense > 0)
    list.push_back({replicas_, operation, element * weights.dense});
  if (expert_replicas_ != nullptr && weights.expert > 0)
    list.push_back({expert_replicas_, operation, element * weights.expert});
  return list;
}

/// Each GPU receives only a share from another stage, and needs the rest unless tokens are split.
Task Worker::regathering() const {
  if (config_.tp == 1 || config_.pp == 1 || config_.sequence_parallel) return {};
  return {{}, Peers::tensor, Operation::allgather, activation_size(config_)};
}

Bytes Worker::embedding_gradient() const {
  return element_size(config_.gradient_precision) * config_.weights(Block::embedding).dense;
}

void Worker::prepare_collectives() {
  const auto prepare = [&](const Task& task) {
    if (task.peers == Peers::tensor) sequence_.prepare(task.operation, checked_size(task.size));
    if (task.peers == Peers::experts) experts_->prepare(task.operation, checked_size(task.size));
  };
  std::set<Block> blocks;
  for (const std::vector<Block>& chunk : chunks_) blocks.insert(chunk.begin(), chunk.end());
  for (const Block block : blocks) {
    std::ranges::for_each(kernels_.of(block).forward, prepare);
    std::ranges::for_each(kernels_.of(block).backward, prepare);
    for (const Bucket bucket : {Bucket::weights, Bucket::gradients}) {
      for (const auto& [group, operation, size] : exchanges(block, bucket))
        group->prepare(operation, checked_size(size));
    }
  }
  prepare(regathering());
  if (embedding_ != nullptr)
    embedding_->prepare(Operation::allreduce, checked_size(embedding_gradient()));
}

/// Time that the kernels lose is put down to the replicas, whose collectives cause nearly all of
/// it. A lone replica loses it to the messages that arrive from other stages.
Spent Worker::spent() const {
  Spent spent = spent_;
  spent.compute = sequence_.times().compute;
  spent.tensor = sequence_.times().collectives;
  (config_.dp == 1 && config_.pp > 1 ? spent.pipeline : spent.data) += sequence_.times().lost;
  return spent;
}

void Worker::start() {
  previous_end_ = engine_.now();
  passes_ = config_.passes(stage_);
  // In the step before, each replica has updated only its own shard of the weights.
  if (config_.sharding == Sharding::optimizer) {
    for (const std::vector<Block>& chunk : chunks_) {
      std::vector<Dependencies>& gathers = weight_gathers_.emplace_back();
      for (const Block block : chunk) gathers.push_back(add_exchanges(block, Bucket::weights));
    }
  }
  add_pass(0);
}

void Worker::add_pass(std::size_t number) {
  if (number == passes_.size()) return add_update();
  const Pass& pass = passes_[number];
  constexpr std::size_t usual_operations = 8;
  stretch_.reserve(usual_operations);
  add_receive(pass);
  add_slice(pass.backward ? "backward" : "forward", [&] { add_blocks(pass); });
  add_send(pass);
  chain_callback([this, number] {
    ++shared_.passes_ended;
    add_pass(number + 1);
  });
  close_stretch();
}

void Worker::add_receive(const Pass& pass) {
  const Block entrance = pass.backward ? Block::head : Block::embedding;
  const std::vector<Block>& blocks = chunks_[pass.chunk];
  if ((pass.backward ? blocks.back() : blocks.front()) == entrance) return;
  const RankId source = shared_.groups.mesh().shifted(rank_, "pp", pass.backward ? 1 : -1);
  chain([this, source, tag = message_tag(pass.chunk, pass.backward)](Callback done) {
    message_done_ = std::move(done);
    shared_.messages.receive_each(rank_, {source, tag}, config_.tp, share_of_activations(),
                                  [this](Bytes /*size*/, Time sent) { end_message(sent); });
  });
  add_task(regathering());
}

void Worker::add_blocks(const Pass& pass) {
  boost::container::small_vector<Block, 32> blocks(chunks_[pass.chunk].begin(),
                                                   chunks_[pass.chunk].end());
  if (pass.backward) std::ranges::reverse(blocks);
  const bool is_fsdp = config_.sharding == Sharding::full;
  const bool is_first = !pass.backward && pass.microbatch == 0 && !weight_gathers_.empty();
  const bool is_last = config_.overlap && pass.microbatch == config_.microbatches() - 1;
  Dependencies next = is_fsdp ? add_exchanges(blocks[0], Bucket::weights) : Dependencies();
  for (std::size_t index = 0; index < blocks.size(); ++index) {
    await(is_first ? weight_gathers_[pass.chunk][index] : next);
    if (is_fsdp && index + 1 < blocks.size())
      next = add_exchanges(blocks[index + 1], Bucket::weights);
    const BlockTasks& tasks = kernels_.of(blocks[index]);
    for (const Task& task : pass.backward ? tasks.backward : tasks.forward) add_task(task);
    if (pass.backward && (is_fsdp || is_last)) add_exchanges(blocks[index], Bucket::gradients);
  }
}

/// Each GPU sends its share of the activations to its counterpart in the other stage.
void Worker::add_send(const Pass& pass) {
  const Block exit = pass.backward ? Block::embedding : Block::head;
  const std::vector<Block>& blocks = chunks_[pass.chunk];
  if ((pass.backward ? blocks.front() : blocks.back()) == exit) return;
  // From one end of the pipeline it goes round to another chunk at the other.
  int chunk = pass.chunk;
  if (pass.backward && stage_ == 0) --chunk;
  if (!pass.backward && stage_ == config_.pp - 1) ++chunk;
  const RankId target = shared_.groups.mesh().shifted(rank_, "pp", pass.backward ? -1 : 1);
  chain([this, target, tag = message_tag(chunk, pass.backward)](Callback done) {
    message_done_ = std::move(done);
    shared_.messages.send_each({rank_, tag}, target, config_.tp, share_of_activations(),
                               [this] { end_message(previous_end_); });
  });
}

/// All GPUs have sent or received their shares of a message, which set out at `under_way`.
void Worker::end_message(Time under_way) {
  split_wait(under_way);
  std::exchange(message_done_, {})();
}

/// Reduces the gradients that are left, and updates the weights.
void Worker::add_update() {
  if (!config_.overlap && config_.sharding != Sharding::full) {
    for (const std::vector<Block>& chunk : chunks_) {
      for (const Block block : chunk) add_exchanges(block, Bucket::gradients);
    }
  }
  for (const auto& [group, last] : last_exchanges_) await({{last}});
  if (embedding_ != nullptr) {
    chain([this](Callback done) {
      embedding_->join(Operation::allreduce, embedding_gradient(),
                       both([this] { split_wait(embedding_->latest_start()); }, std::move(done)));
    });
  }
  add_slice("optimiser", [this] { add_task({optimizer_time_}); });
  close_stretch();
}

void Worker::add_task(const Task& task) {
  if (task.peers == Peers::tensor) {
    shared_.unchained.push_back({task.compute, task.operation, task.size});
  } else if (task.compute.total > Duration(0)) {
    shared_.unchained.push_back({task.compute});
  }
  if (task.peers != Peers::experts) return;
  chain([this, &task](Callback done) {
    message_done_ = std::move(done);
    experts_->join(task.operation, task.size, [this] {
      spent_.expert += engine_.now() - previous_end_;
      std::exchange(message_done_, {})();
    });
  });
}

/// The collectives start when the chain has come this far, and the group's last one has ended.
Worker::Dependencies Worker::add_exchanges(Block block, Bucket bucket) {
  Dependencies added;
  for (const Exchange& exchange : exchanges(block, bucket)) {
    close_stretch();
    ops::OpId& last = last_exchanges_[exchange.group];
    Dependencies after = next_waits_for_;
    after.push_back({last});
    last = shared_.graph.add(
        [exchange](Callback done) {
          exchange.group->join(exchange.operation, exchange.size, std::move(done));
        },
        after);
    added.push_back({last});
  }
  if (!config_.overlap) await(added);
  return added;
}

/// Draws the operations that `add_operations` adds as one slice of the timeline.
void Worker::add_slice(std::string_view name, const std::function<void()>& add_operations) {
  chain_callback([this] { slice_start_ = engine_.now(); });
  add_operations();
  chain_callback([this, name] {
    if (Trace* trace = shared_.job.hardware().trace())
      trace->span(first_gpu(), name_, name, slice_start_, engine_.now());
  });
}

void Worker::chain(ops::Op op) {
  chain_kernels();
  stretch_.push_back(std::move(op));
}

void Worker::chain_callback(Callback action) {
  chain([action = std::move(action)](const Callback& done) {
    action();
    done();
  });
}

void Worker::chain_kernels() {
  if (shared_.unchained.empty()) return;
  const std::vector<ops::KernelStep>& steps = *shared_.sequences.insert(shared_.unchained).first;
  stretch_.emplace_back([this, &steps](Callback done) { sequence_.run(steps, std::move(done)); });
  shared_.unchained.clear();
}

/// A gap between two stretches of the chain is a wait for data-parallel collectives.
void Worker::close_stretch() {
  chain_kernels();
  if (stretch_.empty()) return;
  const ops::OpId id = shared_.graph.add(
      [this, stretch = std::exchange(stretch_, {})](Callback done) mutable {
        spent_.data += engine_.now() - previous_end_;
        running_ = std::move(stretch);
        next_running_ = 0;
        stretch_done_ = std::move(done);
        run_next();
      },
      next_waits_for_);
  next_waits_for_ = {{id}};
}

void Worker::run_next() {
  previous_end_ = engine_.now();
  if (next_running_ == running_.size()) return std::exchange(stretch_done_, {})();
  std::exchange(running_[next_running_++], {})([this] { run_next(); });
}

void Worker::await(const Dependencies& collectives) {
  for (const ops::Dependency& collective : collectives) {
    close_stretch();
    next_waits_for_.push_back(collective);
  }
}

/// A wait for another stage is a bubble until the bytes are under way.
void Worker::split_wait(Time under_way) {
  const Time turn = std::max(previous_end_, under_way);
  spent_.bubble += turn - previous_end_;
  spent_.pipeline += engine_.now() - turn;
}

}  // namespace fabricast::llm
