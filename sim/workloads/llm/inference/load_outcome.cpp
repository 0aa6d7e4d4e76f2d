#include "sim/workloads/llm/inference/load_outcome.hpp"

#include <algorithm>
#include <cmath>
#include <span>

namespace fabricast::llm {
namespace {

Spread spread_of(std::vector<Duration> times) {
  std::ranges::sort(times);
  const auto count = static_cast<double>(times.size());
  const auto at = [&](double share) {
    return times[static_cast<std::size_t>(std::ceil(share * count)) - 1];
  };
  double sum = 0;
  for (const Duration time : times) sum += time.as_double();
  return {at(0.5), at(0.99), Duration::nearest(sum / count)};
}

/// Compares the last fifth of the requests with the middle one. If a load is 5% too high, their
/// wait grows by 5% of the time between them. A rise of a few prompts' time is only chance.
bool queue_grows(std::span<const Request> requests) {
  constexpr std::size_t fewest = 4;
  const std::size_t fifth = requests.size() / 5;
  if (fifth < fewest) return false;
  const auto rise = [&](auto time_of) {
    double sum = 0;
    for (std::size_t i = 0; i < fifth; ++i)
      sum +=
          in_seconds(time_of(requests[requests.size() - 1 - i]) - time_of(requests[2 * fifth + i]));
    return sum / static_cast<double>(fifth);
  };
  double prefill = 0;
  for (const Request& each : requests)
    prefill += in_seconds(each.prompt_done - each.started + each.transfer);
  const double longer = rise([](const Request& each) { return each.first_token - each.arrived; });
  const double later = rise([](const Request& each) { return each.arrived.since_start(); });
  return longer > 0.05 * later && longer > 4 * prefill / static_cast<double>(requests.size());
}

}  // namespace

LoadOutcome outcome_of(const Load& load, const TokenTimes& times) {
  LoadOutcome outcome{.requests = static_cast<double>(load.requests.size()),
                      .most_pages = times.most_pages,
                      .queue_grows = !load.concurrency && queue_grows(load.requests)};
  std::vector<Duration> first;
  std::vector<Duration> between;
  double decoding = 0;
  double transfers = 0;
  for (const Request& request : load.requests) {
    outcome.elapsed = std::max(outcome.elapsed, request.finished - load.requests[0].arrived);
    outcome.output_tokens += request.output;
    first.push_back(request.first_token - request.arrived);
    transfers += in_seconds(request.transfer);
    decoding += in_seconds(request.finished - request.first_token);
    if (request.output > 1)
      between.push_back((request.finished - request.first_token) / (request.output - 1));
  }
  outcome.first_token = spread_of(std::move(first));
  outcome.transfer = seconds(transfers / outcome.requests);
  if (between.empty()) return outcome;
  // The mean is over the tokens, as its parts are.
  const double tokens = outcome.output_tokens - outcome.requests;
  outcome.between_tokens = spread_of(std::move(between));
  outcome.between_tokens->mean = seconds(decoding / tokens);
  TimeBreakdown& token = outcome.token = times.breakdown.over(tokens);
  token.waiting = std::max(Duration(0), outcome.between_tokens->mean - token.compute - token.host -
                                            token.communication());
  outcome.with_prompts = fraction_of(times.with_prompts, decoding);
  outcome.mean_batch = static_cast<double>(times.decodings) / static_cast<double>(times.batches);
  return outcome;
}

}  // namespace fabricast::llm
