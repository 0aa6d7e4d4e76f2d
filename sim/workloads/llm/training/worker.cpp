#include "sim/workloads/llm/training/worker.hpp"

#include <boost/container/small_vector.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace fabricast::llm {
namespace {

constexpr auto pass_names =
    std::to_array<spec::Named<PassKind>>({{"forward", PassKind::forward},
                                          {"backward", PassKind::backward},
                                          {"backward, inputs", PassKind::input_gradients},
                                          {"backward, weights", PassKind::weight_gradients}});

/// The report shows only two rows of names that differ just in their numbers. The words "first",
/// "late" and "last" therefore make it show stages from all along the pipeline.
std::string worker_name(const std::string& job, const ParallelConfig& config, RankId rank) {
  const std::string prefix = job.empty() ? "" : job + ": ";
  const int replica = rank % config.gpus_per_stage() / (config.tp * config.cp);
  const int stage = rank / config.gpus_per_stage();
  if (replica > 0) return fmt::format("{}replica {} stage {}", prefix, replica, stage);
  const char* place = "";
  if (config.pp > 1 && stage == 0) place = ", first";
  if (stage > 2 && stage >= config.pp / 2) place = ", late";
  if (config.pp > 1 && stage == config.pp - 1) place = ", last";
  return fmt::format("{}stage {}{}", prefix, stage, place);
}

const std::vector<Pass>& passes_of_stage(SharedState& shared, int stage) {
  std::vector<Pass>& passes = shared.passes[stage];
  if (passes.empty()) passes = passes_of(shared.config, stage, shared.config.microbatches());
  return passes;
}

/// `chunk` is the receiver's.
int message_tag(int chunk, const Pass& pass) { return 2 * chunk + (pass.is_forward() ? 0 : 1); }

Steps steps_of(ModelJob& job, std::span<const Task> tasks) {
  Steps steps;
  steps.reserve(tasks.size());
  for (const Task& task : tasks) steps.push_back(job.step_of(task));
  return steps;
}

}  // namespace

KernelSteps::KernelSteps(ModelJob& job, const ParallelConfig& config, const DeviceModel& gpu)
    : Kernels(config, gpu) {
  for (std::size_t block = 0; block < block_count; ++block) {
    for (std::size_t kind = 0; kind < pass_kind_count; ++kind)
      steps.at(block).at(kind) = steps_of(job, of(static_cast<Block>(block)).passes.at(kind).tasks);
  }
}

Worker::Worker(SharedState& shared, const KernelSteps& kernels, RankId rank)
    : shared_(shared),
      config_(shared.config),
      kernels_(kernels),
      engine_(shared.job.hardware().engine()),
      rank_(rank),
      stage_(rank / config_.gpus_per_stage()),
      name_(worker_name(shared.job.job().options().name, config_, rank)),
      passes_(passes_of_stage(shared, stage_)),
      shards_{shared.groups.shards(rank)},
      copies_{shared.groups.copies(rank)},
      gpus_(shared.job, rank) {
  bool has_experts = false;
  for (int chunk = 0; chunk < config_.chunks(); ++chunk) {
    for (const Block block : chunks_.emplace_back(config_.blocks(stage_, chunk))) {
      shard_ += config_.shard_of(held_weights(config_, kernels, block));
      has_experts = has_experts || kernels.of(block).weights.expert > 0;
    }
  }
  if (has_experts) {
    shards_[1] = shared.groups.expert_shards(rank);
    copies_[1] = shared.groups.expert_copies(rank);
  }
  const bool is_end = config_.pp > 1 && (stage_ == 0 || stage_ == config_.pp - 1);
  const bool is_dualpipe = config_.schedule == PipelineSchedule::dualpipe;
  if (is_dualpipe || (is_end && config_.model.tied_embeddings)) {
    mirror_ = &shared.groups.pairs(rank, rank_in(config_.pp - 1 - stage_));
    mirrored_gradients_ = element_size(config_.gradient_precision) *
                          (is_dualpipe ? shard_ : kernels.of(Block::embedding).weights.dense);
  }
  // Each GPU receives only a share from another stage, and needs the rest unless tokens are split.
  if (config_.tp > 1 && config_.pp > 1 && !config_.sequence_parallel) {
    regathering_ = {
        shared.job.step_of({{}, Peers::tensor, Operation::allgather, config_.activation_size()})};
  }
  prepare_collectives();
}

/// Weights in fp8 are gathered as such, while those in fp4 are cast only after they have come.
std::vector<Worker::Exchange> Worker::exchanges(Block block, Bucket bucket) const {
  const bool whole = config_.sharding == Sharding::none;
  const bool gathers = bucket == Bucket::weights;
  if (gathers && whole) return {};
  const Operation reduction = whole ? Operation::allreduce : Operation::reducescatter;
  const bool in_fp8 = config_.precision == Precision::fp8 && is_layer(block);
  const Bytes weight = in_fp8 ? Bytes(1) : element_size(config_.wide_precision);
  const Bytes element = gathers ? weight : element_size(config_.gradient_precision);
  const Weights weights = held_weights(config_, kernels_, block);
  std::vector<Exchange> list;
  for (const bool experts : {false, true}) {
    const Bytes size = element * (experts ? weights.expert : weights.dense);
    ReplicaGroup* shards = shards_.at(experts ? 1 : 0);
    ReplicaGroup* copies = copies_.at(experts ? 1 : 0);
    if (size == Bytes(0)) continue;
    if (shards != nullptr)
      list.push_back({shards, gathers ? Operation::allgather : reduction, size});
    if (copies == nullptr || bucket != Bucket::last_gradients) continue;
    const int parts = experts ? config_.expert_shards() : config_.dense_shards();
    list.push_back({copies, Operation::allreduce, size / parts, shards != nullptr});
  }
  return list;
}

void Worker::prepare_collectives() {
  std::set<Block> blocks;
  for (const std::vector<Block>& chunk : chunks_) blocks.insert(chunk.begin(), chunk.end());
  for (const Block block : blocks) {
    for (const Steps& steps : kernels_.steps.at(static_cast<std::size_t>(block)))
      gpus_.prepare(steps);
    for (const Bucket bucket : {Bucket::weights, Bucket::last_gradients}) {
      for (const Exchange& each : exchanges(block, bucket))
        each.group->group.prepare(each.operation, checked_size(each.size));
    }
  }
  gpus_.prepare(regathering_);
  if (mirror_ != nullptr) mirror_->prepare(Operation::allreduce, checked_size(mirrored_gradients_));
}

/// Time that the kernels lose is put down to the replicas, whose collectives cause nearly all of
/// it. A lone replica loses it to the messages between the stages.
TimeBreakdown Worker::breakdown() const {
  const bool is_alone = config_.dp * config_.cp == 1 && config_.pp > 1;
  TimeBreakdown breakdown =
      gpus_.breakdown(is_alone ? &TimeBreakdown::pipeline : &TimeBreakdown::data);
  breakdown += breakdown_;
  breakdown.compute -= idle_;
  breakdown.waiting += idle_;
  return breakdown;
}

Duration Worker::slowdown() const {
  if (!shared_.job.hardware().faults().any()) return {};
  const TimeBreakdown breakdown = gpus_.breakdown(&TimeBreakdown::other);
  return breakdown.compute + breakdown.waiting - healthy_;
}

void Worker::start() {
  previous_end_ = engine_.now();
  // In the step before, each replica has updated only its own shard of the weights.
  if (config_.sharding != Sharding::none && !config_.shards_weights()) {
    weight_gathers_.resize(chunks_.size());
    const int first = passes_[0].chunk;
    for (int turn = 0; turn < config_.chunks(); ++turn) {
      const int chunk = (first + turn) % config_.chunks();
      for (const Block block : chunks_[chunk])
        weight_gathers_[chunk].push_back(add_exchanges(block, Bucket::weights));
    }
  }
  add_pass(0);
}

void Worker::add_pass(std::size_t number) {
  if (number == passes_.size()) return add_update();
  const auto together = std::span(passes_).subspan(number, passes_[number].with_next ? 2 : 1);
  constexpr std::size_t usual_operations = 8;
  segment_.reserve(usual_operations);
  for (const Pass& pass : together) add_receive(pass);
  if (together.size() == 2) {
    add_slice("forward and backward", [&] { add_blocks_in_turns(together[0], together[1]); });
  } else {
    add_slice(spec::name_of(pass_names, together[0].kind), [&] { add_blocks(together[0]); });
  }
  for (const Pass& pass : together) add_send(pass);
  chain_callback([this, number, count = together.size()] {
    shared_.passes_ended += static_cast<std::int64_t>(count);
    add_pass(number + count);
  });
  close_segment();
}

void Worker::add_receive(const Pass& pass) {
  const auto from = neighbour_of(config_, {stage_, pass.chunk}, pass.is_forward() ? -1 : 1);
  if (!from || pass.kind == PassKind::weight_gradients) return;
  chain([this, source = rank_in(from->stage), tag = message_tag(pass.chunk, pass)](Callback done) {
    message_done_ = std::move(done);
    shared_.messages.receive_each(rank_, {source, tag}, config_.gpus_in_step(),
                                  share_of_activations(),
                                  [this](Bytes /*size*/, Time sent) { end_message(sent); });
  });
  shared_.unchained.insert(shared_.unchained.end(), regathering_.begin(), regathering_.end());
}

bool Worker::is_first(const Pass& pass) const {
  return pass.is_forward() && pass.microbatch == 0 && !weight_gathers_.empty();
}

bool Worker::is_last(const Pass& pass) const {
  const int ends = config_.schedule == PipelineSchedule::dualpipe ? 2 : 1;
  return pass.is_final() && pass.microbatch == config_.microbatches() / ends - 1;
}

void Worker::add_blocks(const Pass& pass) {
  boost::container::small_vector<Block, 32> blocks(chunks_[pass.chunk].begin(),
                                                   chunks_[pass.chunk].end());
  if (!pass.is_forward()) std::ranges::reverse(blocks);
  const bool is_sharded = config_.shards_weights();
  const bool gathers = is_sharded && pass.kind != PassKind::weight_gradients && !blocks.empty();
  const bool reduces = is_sharded ? pass.is_final() : config_.overlap && is_last(pass);
  Awaited next = gathers ? add_exchanges(blocks[0], Bucket::weights) : Awaited();
  for (std::size_t index = 0; index < blocks.size(); ++index) {
    const Block block = blocks[index];
    await(is_first(pass) ? weight_gathers_[pass.chunk][index] : next);
    if (gathers && index + 1 < blocks.size())
      next = add_exchanges(blocks[index + 1], Bucket::weights);
    add_work(
        kernels_.of(block).of(pass.kind),
        kernels_.steps.at(static_cast<std::size_t>(block)).at(static_cast<std::size_t>(pass.kind)));
    if (reduces) add_exchanges(block, is_last(pass) ? Bucket::last_gradients : Bucket::gradients);
  }
}

/// DualPipe runs neither its first nor its last passes in turns, so these exchange no weights.
void Worker::add_blocks_in_turns(const Pass& forward, const Pass& backward) {
  PassWork ahead;
  PassWork back;
  for (const Block block : chunks_[forward.chunk]) ahead.add(kernels_.of(block).of(forward.kind));
  std::for_each(chunks_[backward.chunk].rbegin(), chunks_[backward.chunk].rend(),
                [&](Block block) { back.add(kernels_.of(block).of(backward.kind)); });
  const Steps steps = steps_of(shared_.job, interleaved(back.tasks, ahead.tasks));
  back.add(ahead);
  add_work(back, steps);
}

/// The host stays ahead of kernels that take longer to run than to launch.
void Worker::add_work(const PassWork& work, const Steps& steps) {
  const bool may_wait = work.launch > work.compute;
  if (may_wait) chain_callback([this] { host_mark_ = engine_.now(); });
  shared_.unchained.insert(shared_.unchained.end(), steps.begin(), steps.end());
  healthy_ += work.compute;
  idle_ += work.idle;
  if (may_wait) chain_wait_for_host(work.launch);
}

/// Each GPU sends its share of the activations to its counterpart in the other stage. Only plain
/// 1F1B waits until they have left.
void Worker::add_send(const Pass& pass) {
  const auto to = neighbour_of(config_, {stage_, pass.chunk}, pass.is_forward() ? 1 : -1);
  if (!to || pass.kind == PassKind::weight_gradients) return;
  const bool waits = config_.chunks() == 1 && config_.schedule == PipelineSchedule::one_f_one_b;
  chain([this, waits, target = rank_in(to->stage),
         tag = message_tag(to->chunk, pass)](Callback done) {
    message_done_ = std::move(done);
    shared_.messages.send_each({rank_, tag}, target, config_.gpus_in_step(), share_of_activations(),
                               [this, waits] {
                                 if (waits) end_message(previous_end_);
                               });
    if (!waits) end_message(previous_end_);
  });
}

/// All GPUs have sent or received their shares of a message, which set out at `under_way`. Until
/// then, the wait was a bubble.
void Worker::end_message(Time under_way) {
  split_wait(under_way, breakdown_.bubble, breakdown_.pipeline);
  std::exchange(message_done_, {})();
}

/// Reduces the gradients that are left, and updates the weights.
void Worker::add_update() {
  if (!config_.overlap && !config_.shards_weights()) {
    for (const std::vector<Block>& chunk : chunks_) {
      for (const Block block : chunk) add_exchanges(block, Bucket::last_gradients);
    }
  }
  for (const auto& [group, queue] : queues_) await({queue.last});
  if (mirror_ != nullptr) {
    chain([this](Callback done) {
      message_done_ = std::move(done);
      mirror_->join(Operation::allreduce, mirrored_gradients_,
                    [this] { end_message(mirror_->latest_start()); });
    });
  }
  const int sharers = config_.schedule == PipelineSchedule::dualpipe ? 2 : 1;
  add_slice("optimiser", [&] {
    const KernelTime update = kernels_.optimizer_time(shard_ / sharers);
    shared_.unchained.push_back({update});
    healthy_ += update.total;
    chain_callback([this] { host_mark_ = engine_.now(); });
    chain_wait_for_host(config_.framework.step_time);
  });
  close_segment();
}

/// The collectives start when the chain has come this far, and the group's last one has ended.
Worker::Awaited Worker::add_exchanges(Block block, Bucket bucket) {
  Awaited added;
  for (const Exchange& exchange : exchanges(block, bucket)) {
    Queue& queue = queues_[exchange.group];
    std::deque<Time>& all_ready = exchange.group->ready;
    all_ready.resize(std::max(all_ready.size(), ++queue.count));
    Time* ready = &all_ready[queue.count - 1];
    chain_callback([this, ready] { *ready = engine_.now(); });
    close_segment();
    Dependencies after = next_waits_for_;
    after.push_back({queue.last.id});
    if (exchange.follows) after.push_back({added.back().id});
    const ops::OpId id = shared_.graph.add(
        [exchange](Callback done) {
          exchange.group->group.join(exchange.operation, exchange.size, std::move(done));
        },
        after);
    added.push_back(queue.last = {id, ready});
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
  segment_.push_back(std::move(op));
}

void Worker::chain_callback(Callback action) {
  chain([action = std::move(action)](const Callback& done) {
    action();
    done();
  });
}

void Worker::chain_wait_for_host(Duration since_mark) {
  chain([this, since_mark](Callback done) {
    const Duration wait = host_mark_ + since_mark - engine_.now();
    if (wait <= Duration(0)) return done();
    breakdown_.host += wait;
    engine_.after(wait, std::move(done));
  });
}

void Worker::chain_kernels() {
  if (shared_.unchained.empty()) return;
  const Steps& steps = *shared_.sequences.insert(shared_.unchained).first;
  segment_.emplace_back(
      [this, &steps](Callback done) { gpus_.sequence().run(steps, std::move(done)); });
  shared_.unchained.clear();
}

/// A gap between two segments of the chain is a wait for data-parallel collectives. Until all of
/// their callers had the data, it was a wait for those.
void Worker::close_segment() {
  chain_kernels();
  if (segment_.empty()) return;
  const ops::OpId id = shared_.graph.add(
      [this, segment = std::exchange(segment_, {}),
       awaited = std::exchange(next_awaited_, {})](Callback done) mutable {
        Time ready;
        for (const Added& each : awaited) ready = std::max(ready, *each.ready);
        split_wait(ready, breakdown_.waiting, breakdown_.data);
        running_ = std::move(segment);
        next_running_ = 0;
        segment_done_ = std::move(done);
        run_next();
      },
      next_waits_for_);
  next_waits_for_ = {{id}};
}

void Worker::run_next() {
  previous_end_ = engine_.now();
  if (next_running_ == running_.size()) return std::exchange(segment_done_, {})();
  std::exchange(running_[next_running_++], {})([this] { run_next(); });
}

void Worker::await(const Awaited& collectives) {
  for (const Added& collective : collectives) {
    close_segment();
    next_waits_for_.push_back({collective.id});
    next_awaited_.push_back(collective);
  }
}

/// Divides the time since the chain's latest operation at the instant `turn`.
void Worker::split_wait(Time turn, Duration& before, Duration& after) {
  turn = std::clamp(turn, previous_end_, engine_.now());
  before += turn - previous_end_;
  after += engine_.now() - turn;
}

}  // namespace fabricast::llm
