#include "sim/workloads/llm/inference/service.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace fabricast::llm {
namespace {

/// A timeline shows at most so many requests at a time.
constexpr int request_rows = 32;

}  // namespace

Service::Service(Pool& first, Pool* decode, double prefix_hit_rate, std::uint64_t seed)
    : hardware_(first.job().hardware()),
      prefix_hit_rate_(prefix_hit_rate),
      first_{&first},
      decode_{decode},
      rdma_(first.job().job().options().library.nccl) {
  rdma_.pxn = false;
  Router& router = *this;
  for (Servers* servers : {&first_, &decode_}) {
    if (servers->pool == nullptr) continue;
    const ServingConfig& config = servers->pool->config();
    for (int number = 0; number < config.dp / config.replicas_in_step(); ++number) {
      // This plans its collectives while the machine is healthy.
      Server& server = servers->all.emplace_back(*servers->pool, number, router, times_, seed);
      Batch batch;
      batch.add_decoding(config.model, 0, 1);
      if (servers == &first_) batch.add_prompt(config.model, 0, config.max_batch_tokens, true);
      server.least_step(batch);
    }
  }
  for (int row = 0; row < request_rows && hardware_.trace() != nullptr; ++row)
    free_rows_.insert(row);
}

void Service::Servers::submit(Request& request) {
  const int replicas = pool->config().dp;
  int best = next;
  for (int turn = 1; turn < replicas && of(best).backlog(best) > 0; ++turn) {
    const int replica = (next + turn) % replicas;
    if (of(replica).backlog(replica) < of(best).backlog(best)) best = replica;
  }
  next = (best + 1) % replicas;
  of(best).submit(request, best);
}

void Service::serve(Load& load, Callback done) {
  load_ = &load;
  done_ = std::move(done);
  times_ = {};
  start_ = hardware_.engine().now();
  arrived_ = finished_ = 0;
  for (int user = 0; user < load.concurrency.value_or(1); ++user) arrive();
}

/// A server needs at least the last token of a prompt, to predict the next.
std::int64_t Service::cached_prefix(std::int64_t input) const {
  return std::min<std::int64_t>(input - 1,
                                std::llround(prefix_hit_rate_ * static_cast<double>(input)));
}

void Service::arrive() {
  if (arrived_ == load_->requests.size()) return;
  Engine& engine = hardware_.engine();
  Request& request = load_->requests[arrived_++];
  request.arrived = engine.now();
  request.prefilled = static_cast<int>(cached_prefix(request.input));
  if (!free_rows_.empty()) request.row = free_rows_.extract(free_rows_.begin()).value();
  engine.after(first_.pool->config().framework.request_time,
               [this, &request] { first_.submit(request); });
  if (!load_->concurrency && arrived_ < load_->requests.size())
    engine.at(
        start_ + load_->requests[arrived_].offset, [this] { arrive(); }, categories::idle);
}

void Service::hand_over(Request& request, int replica) {
  if (request.prefilled < request.input && !first_.pool->config().framework.overlaps_transfer)
    return;
  const auto [transfer, is_new] = transfers_.try_emplace(&request, CacheTransfer{replica});
  if (is_new) return decode_.submit(request);
  if (transfer->second.target) send_cache(request);
}

void Service::fetch_cache(Request& request, int replica) {
  CacheTransfer& transfer = transfers_.at(&request);
  transfer.target = replica;
  transfer.start = hardware_.engine().now();
  send_cache(request);
}

/// Sends what has been computed and not yet sent. Each GPU of the larger of the two replicas sends
/// or receives an equal share.
void Service::send_cache(Request& request) {
  CacheTransfer& transfer = transfers_.at(&request);
  const ServingConfig& from = first_.pool->config();
  const ServingConfig& to = decode_.pool->config();
  const int senders = from.tp * from.pp;
  const int receivers = to.tp * to.pp;
  const int flows = std::max(senders, receivers);
  const ServingMemory& memory = decode_.pool->memory();
  const Bytes grown =
      memory.replica_cache(request.prefilled) - memory.replica_cache(transfer.tokens_sent);
  const Bytes share = std::max(Bytes(0), grown) / flows;
  transfer.tokens_sent = request.prefilled;
  ++transfer.parts_in_flight;
  const Traffic traffic{.payload_share = from.framework.transfer_efficiency,
                        .overhead = from.framework.transfer_layer_time * from.model.layer_count()};
  const Callback arrived = after_all(flows, [this, &request, &transfer] {
    if (--transfer.parts_in_flight == 0 && transfer.tokens_sent == request.input)
      end_transfer(request);
  });
  for (int flow = 0; flow < flows; ++flow) {
    const Edge edge{first_.pool->gpu_of(transfer.source, flow * senders / flows),
                    decode_.pool->gpu_of(*transfer.target, flow * receivers / flows)};
    hardware_.network().send(transport_.connect(edge).path, share, traffic, {}, arrived);
  }
}

void Service::end_transfer(Request& request) {
  const CacheTransfer transfer = transfers_.extract(&request).mapped();
  request.transfer = hardware_.engine().now() - transfer.start;
  first_.of(transfer.source).release(request, transfer.source);
  decode_.of(*transfer.target).receive(request, *transfer.target);
}

void Service::finish(Request& request) {
  request.finished = hardware_.engine().now();
  ++all_finished_;
  draw(request);
  if (++finished_ == load_->requests.size())
    return hardware_.engine().after({}, std::exchange(done_, {}));
  if (load_->concurrency) arrive();
}

void Service::draw(const Request& request) {
  if (request.row < 0) return;
  free_rows_.insert(request.row);
  const std::string& job = first_.pool->job().job().options().name;
  const std::string row = fmt::format("{}{}requests {}", job, job.empty() ? "" : ": ", request.row);
  const auto slice = [&](std::string_view name, Time start, Time end) {
    if (end > start) hardware_.trace()->span(first_.pool->gpu_of(0, 0), row, name, start, end);
  };
  const Time sent =
      std::max(request.prompt_done, request.first_token + (Duration(0) - request.transfer));
  slice("queued", request.arrived, request.started);
  slice("prefill", request.started, request.prompt_done);
  slice("queued", request.prompt_done, sent);
  slice("cache transfer", sent, request.first_token);
  slice("decode", request.first_token, request.finished);
}

Frequency Service::most_rate(std::int64_t input, std::int64_t output) {
  const Frequency first = most_rate(first_, input, output);
  return decode_.pool == nullptr ? first : std::min(first, most_rate(decode_, input, output));
}

/// In the steady state a step starts as many prompts as it finishes requests. The fewer steps that
/// takes, the better, and the batch's size and its tokens limit that.
Frequency Service::most_rate(Servers& servers, std::int64_t input, std::int64_t output) const {
  const Pool& pool = *servers.pool;
  const ServingConfig& config = pool.config();
  const double prompt =
      pool.role() == PoolRole::decode ? 0 : static_cast<double>(input - cached_prefix(input));
  const double steps = pool.role() == PoolRole::prefill
                           ? 0
                           : static_cast<double>(output - 1) / config.speculation.mean_gain();
  const double room = std::min(1.0 * config.max_batch,
                               std::floor(pool.cache_room() / pool.pages_for(input, output)));
  double per_step = std::max(1.0, room / config.pp) / std::max(1.0, steps);
  if (prompt > 0) per_step = std::min(per_step, config.max_batch_tokens / prompt);
  // Where a step has less than one prompt, so many steps have one between them.
  const double steps_together =
      std::max(1.0, std::ceil(std::min(prompt, 1.0 * config.max_batch_tokens) /
                              std::max(1e-9, per_step * prompt)));
  Batch plain;
  plain.add_decoding(config.model, input + output / 2, 1 + config.speculation.tokens,
                     std::llround(per_step * steps));
  Batch mixed = plain;
  for (auto left = std::llround(per_step * prompt * steps_together); left > 0;) {
    const auto tokens = std::min(left, std::llround(prompt));
    mixed.add_prompt(config.model, cached_prefix(input), tokens, true);
    left -= tokens;
  }
  double rate = 0;
  for (Server& server : servers.all) {
    const double time = in_seconds(server.least_step(mixed)) +
                        (steps_together - 1) * in_seconds(server.least_step(plain));
    rate += config.replicas_in_step() * per_step * steps_together / time;
  }
  return Frequency(rate);
}

}  // namespace fabricast::llm
