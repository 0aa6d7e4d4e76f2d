#include "sim/workloads/llm/inference/server.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace fabricast::llm {

Server::Server(Pool& pool, int number, Router& router, TokenTimes& times, std::uint64_t seed)
    : pool_(pool),
      config_(pool.config()),
      engine_(pool.job().hardware().engine()),
      router_(router),
      times_(times),
      random_(spec::mix(seed, number)),
      number_(number),
      first_replica_(number * config_.replicas_in_step()),
      replicas_(config_.replicas_in_step()) {
  for (int stage = 0; stage < config_.pp; ++stage)
    stages_.emplace_back(pool, (stage * config_.dp + first_replica_) * config_.tp);
}

std::size_t Server::backlog(int replica) const {
  const Replica& own = replicas_[replica - first_replica_];
  return own.waiting.size() + own.running.size() + own.fetching;
}

void Server::submit(Request& request, int replica) {
  request.queued = engine_.now();
  at(replica).waiting.push_back(&request);
  if (pool_.role() == PoolRole::decode) return admit(replica, engine_.now(), 1);
  wake();
}

void Server::receive(Request& request, int replica) {
  --at(replica).fetching;
  at(replica).running.push_back(&request);
  request.first_token = engine_.now();
  request.generated = 0;
  advance({&request, replica, 0});
  wake();
}

void Server::release(Request& request, int replica) {
  at(replica).pages -= pool_.pages_for(request.input, request.output);
  if (pool_.role() == PoolRole::decode) admit(replica, engine_.now(), 1);
  wake();
}

/// All that happens at this instant comes before the next batch is chosen.
void Server::wake() {
  if (is_first_stage_busy_ || std::exchange(is_awake_, true)) return;
  engine_.after({}, [this] {
    is_awake_ = false;
    start_step();
  });
}

/// Takes waiting requests in order, while there are pages, places in the batch and tokens for them.
void Server::admit(int replica, Time cutoff, std::int64_t tokens_left) {
  Replica& own = at(replica);
  while (!own.waiting.empty() && tokens_left > 0 &&
         std::ssize(own.running) + own.fetching < config_.max_batch) {
    Request& request = *own.waiting.front();
    const Bytes pages = pool_.pages_for(request.input, request.output);
    if (request.queued > cutoff || own.pages + pages > pool_.cache_room()) return;
    own.waiting.pop_front();
    own.pages += pages;
    if (pool_.role() != PoolRole::prefill)
      times_.most_pages = std::max(times_.most_pages, own.pages);
    if (pool_.role() == PoolRole::decode) {
      ++own.fetching;
      router_.fetch_cache(request, replica);
      continue;
    }
    request.started = engine_.now();
    own.running.push_back(&request);
    tokens_left -= request.input - request.prefilled;
  }
}

/// With a pipeline, each of the steps in flight takes its share of the decoding requests.
void Server::fill(Step& step, int replica, Time cutoff) {
  Replica& own = at(replica);
  Batch& batch = step.batches[replica - first_replica_];
  const std::int64_t share = ceil_div(std::ssize(own.running), config_.pp);
  const auto take = [&](Request& request) {
    const bool decodes = request.prefilled == request.input;
    const auto tokens = static_cast<int>(std::min<std::int64_t>(
        request.input - request.prefilled, config_.max_batch_tokens - batch.prompt_tokens));
    if (request.is_in_batch || (decodes ? batch.decoding == share : tokens == 0)) return;
    request.is_in_batch = true;
    step.parts.push_back({&request, replica, tokens});
    if (decodes) {
      batch.add_decoding(config_.model, request.input + request.generated - 1,
                         1 + config_.speculation.tokens);
    } else {
      batch.add_prompt(config_.model, request.prefilled, tokens,
                       request.prefilled + tokens == request.input);
    }
  };
  const std::size_t known = own.running.size();
  for (Request* request : own.running) take(*request);
  if (pool_.role() != PoolRole::decode)
    admit(replica, cutoff, config_.max_batch_tokens - batch.prompt_tokens);
  for (Request* request : std::span(own.running).subspan(known)) take(*request);
  step.decoding += batch.decoding;
  step.prompt_tokens += batch.prompt_tokens;
}

/// The scheduler chooses a batch while the one before it runs, so a busy server takes only the
/// requests that had come by the start of that one.
void Server::start_step() {
  if (is_first_stage_busy_ || std::ssize(steps_) == config_.pp) return;
  Step step{.batches = std::vector<Batch>(replicas_.size()), .start = engine_.now()};
  for (const Time cutoff : {last_start_, engine_.now()}) {
    if (!step.parts.empty()) break;
    for (int index = 0; index < std::ssize(replicas_); ++index)
      fill(step, first_replica_ + index, cutoff);
  }
  if (step.parts.empty()) return;
  is_first_stage_busy_ = true;
  last_start_ = engine_.now();
  step.breakdown.host = pool_.scheduling_time(step.batches);
  const auto place = steps_.insert(steps_.end(), std::move(step));
  engine_.after(place->breakdown.host, [this, place] { run_stage(place, 0); });
}

void Server::run_stage(StepPlace step, int number) {
  Stage& stage = stages_[number];
  stage.queue.push([this, &stage, step, number](const Callback& release) {
    pool_.plan(stage.work, number, stage.kernels, step->batches);
    stage.gpus.prepare(stage.work.steps);
    const Time start = engine_.now();
    stage.gpus.sequence().run(stage.work.steps, [=, this, &stage] {
      const TimeBreakdown so_far = stage.gpus.breakdown(&TimeBreakdown::other);
      step->breakdown += so_far - std::exchange(stage.counted, so_far);
      const Duration for_host = std::max(Duration(0), start + stage.work.launch - engine_.now());
      step->breakdown.host += for_host;
      step->breakdown.compute -= stage.work.idle;
      step->breakdown.waiting += stage.work.idle;
      engine_.after(for_host, [=, this, &stage] {
        draw(*step, stage, number, start);
        release();
        end_stage(step, number);
      });
    });
  });
}

/// Each GPU passes its share of the activations to its counterpart in the next stage.
void Server::end_stage(StepPlace step, int number) {
  if (number == 0) is_first_stage_busy_ = false;
  if (number + 1 == config_.pp) return end_step(step);
  wake();
  const std::int64_t tokens = std::ranges::max(step->batches, {}, &Batch::tokens).tokens;
  const Bytes size = element_size(config_.wide_precision) *
                     static_cast<double>(ceil_div(tokens * config_.model.hidden, config_.tp));
  const RankId from = stages_[number].first;
  const RankId to = stages_[number + 1].first;
  pool_.messages().send_each({from, 0}, to, config_.gpus_in_step(), size, [] {});
  pool_.messages().receive_each(to, {from, 0}, config_.gpus_in_step(), size,
                                [this, step, number](Bytes /*size*/, Time sent) {
                                  step->breakdown.pipeline += engine_.now() - sent;
                                  run_stage(step, number + 1);
                                });
}

void Server::end_step(StepPlace place) {
  const Step step = std::move(*place);
  steps_.erase(place);
  const auto decoding = static_cast<double>(step.decoding);
  const double seconds = in_seconds(engine_.now() - step.start) * decoding;
  times_.breakdown.add(step.breakdown, decoding);
  times_.with_prompts += step.prompt_tokens > 0 ? seconds : 0;
  times_.decodings += step.decoding;
  times_.batches +=
      std::ranges::count_if(step.batches, [](const Batch& batch) { return batch.decoding > 0; });
  for (const Step::Part& part : step.parts) advance(part);
  wake();
}

void Server::advance(const Step::Part& part) {
  Request& request = *part.request;
  request.is_in_batch = false;
  request.prefilled += part.prompt_tokens;
  if (request.prefilled < request.input) {
    if (pool_.role() == PoolRole::prefill) router_.hand_over(request, part.replica);
    return;
  }
  if (part.prompt_tokens > 0) request.prompt_done = request.first_token = engine_.now();
  const int drafted = request.generated > 0 ? config_.speculation.tokens : 0;
  ++request.generated;
  for (int token = 0; token < drafted && random_.unit() < config_.speculation.acceptance; ++token)
    ++request.generated;
  if (pool_.role() != PoolRole::prefill && request.generated < request.output) return;
  std::erase(at(part.replica).running, &request);
  if (pool_.role() == PoolRole::prefill) return router_.hand_over(request, part.replica);
  release(request, part.replica);
  router_.finish(request);
}

Duration Server::least_step(const Batch& batch) {
  const std::vector<Batch> batches(replicas_.size(), batch);
  Duration longest;
  for (int number = 0; number < config_.pp; ++number) {
    Stage& stage = stages_[number];
    pool_.plan(stage.work, number, stage.kernels, batches);
    stage.gpus.prepare(stage.work.steps);
    const Duration own =
        std::max(stage.work.launch, stage.gpus.sequence().least_time(stage.work.steps));
    longest = std::max(longest, own + (number == 0 ? pool_.scheduling_time(batches) : Duration()));
  }
  return longest;
}

void Server::draw(const Step& step, const Stage& stage, int number, Time start) const {
  Trace* trace = pool_.job().hardware().trace();
  if (trace == nullptr || !trace->wants(start, engine_.now())) return;
  const std::string& job = pool_.job().job().options().name;
  const char* role = pool_.role() == PoolRole::prefill ? "prefill " : "decode ";
  const std::string row = fmt::format("{}{}{}server {}{}", job, job.empty() ? "" : ": ",
                                      pool_.role() == PoolRole::both ? "" : role, number_,
                                      config_.pp > 1 ? fmt::format(" stage {}", number) : "");
  std::string name = step.decoding > 0 ? "decode " + counted(step.decoding, "request") : "";
  if (step.prompt_tokens > 0)
    name = fmt::format("prefill {}{}{}", counted(step.prompt_tokens, "token"),
                       name.empty() ? "" : ", ", name);
  trace->span(stage.gpus.first_gpu(), row, name, start, engine_.now());
}

}  // namespace fabricast::llm
