#pragma once

#include <optional>
#include <string>

#include "sim/workloads/llm/inference/service.hpp"

namespace fabricast::llm {

/// The median, the 99th percentile and the mean of a time, over the requests.
struct Spread {
  Duration p50;
  Duration p99;
  Duration mean;
};

/// What serving one load has come to.
struct LoadOutcome {
  Duration elapsed;
  double output_tokens = 0;
  double requests = 0;
  Spread first_token;
  std::optional<Spread> between_tokens;  ///< It is empty if every answer has one token.
  TimeBreakdown token;                   ///< The parts of the mean time between tokens.
  double with_prompts = 0;  ///< The share of that time in steps that also worked on prompts.
  double mean_batch = 0;
  Duration transfer;
  Bytes most_pages;
  bool queue_grows = false;  ///< Whether later requests have had to wait ever longer.
};

LoadOutcome outcome_of(const Load& load, const TokenTimes& times);

}  // namespace fabricast::llm
