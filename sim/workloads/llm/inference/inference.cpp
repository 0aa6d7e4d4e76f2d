#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <deque>
#include <set>

#include "sim/hardware/counters.hpp"
#include "sim/ops/graph.hpp"
#include "sim/workloads/benchmarks/gemm_keys.hpp"
#include "sim/workloads/framework/kinds.hpp"
#include "sim/workloads/llm/inference/deployment.hpp"
#include "sim/workloads/llm/inference/load_outcome.hpp"

namespace fabricast {
namespace llm {
namespace {

/// One row of the result.
struct LoadRow {
  Load load;
  std::optional<LoadOutcome> outcome;  ///< It is empty unless the load has been served.
  std::optional<Frequency> most_rate;
  Bottleneck bottleneck;  ///< Its story starts with "Bottleneck".

  [[nodiscard]] bool keeps_up() const {
    return !(outcome && outcome->queue_grows) && !(load.rate && load.rate > most_rate);
  }
};

class InferenceWorkload final : public Workload {
 public:
  void describe(spec::Fields& fields) override {
    deployment_.describe(fields);
    load_keys_.describe(fields);
  }

  void prepare(const WorkloadContext& context, const spec::Value& value) override {
    context_ = &context;
    require_real_gpu(context.hardware.machine(), value);
    std::vector<Load> loads = load_keys_.read(context, value);
    deployment_.prepare(context, value, loads);
    misfit_ = deployment_.misfit();
    for (Load& load : loads) {
      LoadRow& row = rows_.emplace_back(std::move(load));
      all_requests_ += std::ssize(row.load.requests);
      if (row.load.rate && misfit_.empty()) {
        row.most_rate = deployment_.service().most_rate(load_keys_.input_tokens.value_or(1),
                                                        load_keys_.output_tokens.value_or(1));
      }
    }
    if (!misfit_.empty()) context.note(fmt::format("Warning: {}.", misfit_));
    context.note(fmt::format("Inference ran with {}.", deployment_.settings_text()));
    context.note("Inference is timing-only: no payload runs.");
  }

  void start(Callback done) override {
    Hardware& hardware = context_->hardware;
    ops::OpId last;
    for (std::size_t index = 0; index < rows_.size() && misfit_.empty(); ++index) {
      const std::array after{ops::Dependency{last}};
      last = graph_.add([this, index](Callback served) { serve(rows_[index], std::move(served)); },
                        after);
    }
    const std::string& name = context_->tenancy->name();
    graph_.run(
        hardware.engine(), name.empty() ? "the server" : name,
        [] { return "waits for its messages"; }, std::move(done));
  }

  [[nodiscard]] std::optional<double> fraction_simulated() const override {
    return fraction_of(static_cast<double>(deployment_.requests_finished()),
                       static_cast<double>(all_requests_));
  }

  std::optional<Table> empty_table() override {
    const Table filled = table();
    return Table({filled.columns().begin(), filled.columns().end()});
  }

  Findings findings() override {
    for (const LoadRow& row : rows_) {
      if (row.outcome && !row.keeps_up()) context_->note("Warning: " + overload_text(row));
    }
    return {table(), deployment_.who(),
            misfit_.empty() ? rows_.back().bottleneck.story
                            : fmt::format("No request was served, since {}.", misfit_)};
  }

 private:
  void serve(LoadRow& row, Callback done) {
    meter_.emplace(context_->hardware);
    deployment_.service().serve(row.load, [this, &row, done = std::move(done)] {
      row.outcome = outcome_of(row.load, deployment_.service().token_times());
      const auto [name, story] = bottleneck_of(row);
      row.bottleneck = {name, fmt::format("Bottleneck{}: {} {}", load_text(row.load), story,
                                          busiest_story(meter_->classes()))};
      done();
    });
  }

  static std::string overload_text(const LoadRow& row) {
    const double served = row.outcome->requests / in_seconds(row.outcome->elapsed);
    if (!row.load.rate) {
      return fmt::format(
          "The system does not keep up with these arrivals. It serves {:.3g} requests a second, "
          "and the latencies would go on rising if the file were longer.",
          served);
    }
    return fmt::format(
        "The system cannot keep up with {:.4g} requests a second{}. Its queue grows without end, "
        "so there is no latency to give.",
        row.load.rate->count(),
        row.load.rate > row.most_rate
            ? fmt::format(": it can serve at most {:.3g}", row.most_rate->count())
            : fmt::format(": it has served {:.3g}", served));
  }

  /// Tells a row from the others, if there are any.
  [[nodiscard]] std::string load_text(const Load& load) const {
    if (rows_.size() == 1) return "";
    return load.rate ? fmt::format(" at {:.4g} requests a second", load.rate->count())
                     : " with " + counted(load.concurrency.value_or(1), "user");
  }

  [[nodiscard]] Bottleneck bottleneck_of(const LoadRow& row) const {
    if (row.load.rate && !row.keeps_up()) return {"load", "the load is too high."};
    const LoadOutcome& outcome = *row.outcome;
    if (!outcome.between_tokens) return {"prefill", "prefill, since every answer has one token."};
    std::string text = breakdown_text(outcome.token, "the time between tokens");
    if (outcome.with_prompts >= 0.005) {
      text += fmt::format(" Steps that also work on other requests' prompts take {:.0f}% of it.",
                          100 * outcome.with_prompts);
    }
    if (const std::string limit = deployment_.batch_limit(row.load, outcome.most_pages);
        !limit.empty())
      text += " " + limit;
    return {std::string(largest_part(outcome.token)), text};
  }

  [[nodiscard]] Table table() const {
    std::optional<Table> table;
    for (const LoadRow& row : rows_) {
      std::vector<Column> columns;
      std::vector<Cell> cells;
      add_cells(row, [&](const char* name, const char* heading, Cell cell) {
        columns.push_back({name, heading});
        cells.push_back(std::move(cell));
      });
      if (!table) table.emplace(std::move(columns));
      table->append(cells);
    }
    table->explain_last_row();
    return std::move(*table);
  }

  /// A load that is too high has a throughput, but no latency.
  void add_cells(const LoadRow& row, const auto& add) const {
    const LoadOutcome outcome = row.outcome.value_or(LoadOutcome());
    const bool has_latency = row.outcome && (row.keeps_up() || !row.load.rate);
    const bool has_tokens = has_latency && outcome.between_tokens;
    const Spread between = outcome.between_tokens.value_or(Spread());
    const auto time_if = [](bool known, Duration time) {
      return known ? Cell(in_us(time)) : Cell();
    };
    const auto each_second = [&](double count) {
      return row.outcome ? Cell(count / in_seconds(outcome.elapsed)) : Cell();
    };
    if (row.load.concurrency) add("concurrency", "users", std::int64_t{*row.load.concurrency});
    if (row.load.rate) add("rate_per_s", "requests/s", row.load.rate->count());
    add("ttft_p50_us", "first token", time_if(has_latency, outcome.first_token.p50));
    add("ttft_p99_us", "its p99", time_if(has_latency, outcome.first_token.p99));
    add("ttft_mean_us", "", time_if(has_latency, outcome.first_token.mean));
    add("tpot_p50_us", "between tokens", time_if(has_tokens, between.p50));
    add("tpot_p99_us", "its p99", time_if(has_tokens, between.p99));
    add("tpot_mean_us", "", time_if(has_tokens, between.mean));
    add("tokens_per_s", "tokens/s", each_second(outcome.output_tokens));
    add("gpu_tokens_per_s", "a GPU", each_second(outcome.output_tokens / deployment_.gpus()));
    add("user_tokens_per_s", "a user", has_tokens ? Cell(1 / in_seconds(between.p50)) : Cell());
    add("requests_per_s", "", each_second(outcome.requests));
    add("compute_us", "", time_if(has_tokens, outcome.token.compute));
    add("exposed_communication_us", "", time_if(has_tokens, outcome.token.communication()));
    add("exposed_tp_us", "", time_if(has_tokens, outcome.token.tensor));
    add("exposed_ep_us", "", time_if(has_tokens, outcome.token.expert));
    add("exposed_pp_us", "", time_if(has_tokens, outcome.token.pipeline));
    add("host_us", "", time_if(has_tokens, outcome.token.host));
    add("waiting_us", "", time_if(has_tokens, outcome.token.waiting));
    add("kv_transfer_us", deployment_.has_two_pools() ? "cache transfer" : "",
        time_if(has_latency, outcome.transfer));
    add("mean_batch", "", has_tokens ? Cell(outcome.mean_batch) : Cell());
    const MemoryUse memory = deployment_.memory_use(outcome.most_pages);
    add("memory_bytes", "", (memory.weights + memory.cache).count());
    add("weight_bytes", "", memory.weights.count());
    add("cache_bytes", "", memory.cache.count());
    add("available_bytes", "", memory.available ? Cell(memory.available->count()) : Cell());
    add("fits", misfit_.empty() ? "" : "fits", memory.available ? Cell(misfit_.empty()) : Cell());
    add("keeps_up", row.load.concurrency ? "" : "keeps up",
        row.outcome ? Cell(row.keeps_up()) : Cell());
    add("experts", "", std::int64_t{deployment_.model().experts});
    add("requests", "", std::ssize(row.load.requests));
    add("time_us", "", time_if(row.outcome.has_value(), outcome.elapsed));
    const bool differ = std::ranges::any_of(
        rows_, [&](const LoadRow& other) { return other.bottleneck.name != row.bottleneck.name; });
    add("bottleneck", differ ? "bottleneck" : "", row.outcome ? Cell(row.bottleneck.name) : Cell());
    add("explanation", "", row.outcome ? Cell(row.bottleneck.story) : Cell());
    add("verified", "", Cell());
  }

  Deployment deployment_;
  LoadKeys load_keys_;

  const WorkloadContext* context_ = nullptr;
  std::string misfit_;
  std::deque<LoadRow> rows_;
  std::int64_t all_requests_ = 0;
  ops::Graph graph_;
  std::optional<Meter> meter_;
};

}  // namespace
}  // namespace llm

std::unique_ptr<Workload> inference_workload() {
  return std::make_unique<llm::InferenceWorkload>();
}

}  // namespace fabricast
