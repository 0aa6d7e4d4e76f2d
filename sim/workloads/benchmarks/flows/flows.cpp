#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <ranges>
#include <utility>

#include "sim/hardware/counters.hpp"
#include "sim/workloads/benchmarks/flows/flow_list.hpp"
#include "sim/workloads/framework/kinds.hpp"
#include "sim/workloads/framework/placement.hpp"

namespace fabricast {
namespace {

class FlowsWorkload final : public Workload {
 public:
  void describe(spec::Fields& fields) override {
    list_.describe(fields);
    fields
        .add("repeat", repeat_,
             "Rounds of all the flows, each begun when the last has ended; a row spans them all")
        .at_least(1)
        .at_most(max_repeats);
    placement_.describe(fields);
  }

  void prepare(const WorkloadContext& context, const spec::Value& value) override {
    hardware_ = &context.hardware;
    place_ = value;
    traffic_class_ = context.hardware.traffic_class();
    orders_ = list_.read(context, placement_.bindings(context, value, false), value);
    sorted_ = in_order_of_waits(orders_, value[value["file"] ? "file" : "flows"]);
    const bool names_ranks = std::ranges::any_of(
        orders_, [](const FlowOrder& order) { return order.from.rank >= 0 || order.to.rank >= 0; });
    // Beside other workloads, these keys also keep GPUs from the workloads that are listed later.
    for (const char* key : {"ranks", "ranks_per_node", "placement"}) {
      context.refuse_unless(value[key], names_ranks || !context.tenancy->name().empty(),
                            "every flow names its devices, and none a rank");
    }
  }

  void check() override {
    for (std::int32_t flow = 0; flow < std::ssize(orders_); ++flow) path_of(flow);
  }

  void start(Callback done) override {
    done_ = std::move(done);
    meter_.emplace(*hardware_);
    states_.resize(orders_.size());
    for (const std::int32_t flow : std::views::reverse(sorted_)) {
      if (const std::int32_t before = orders_[flow].after; before != FlowOrder::no_flow)
        states_[flow].next_follower = std::exchange(states_[before].first_follower, flow);
    }
    begin_round();
  }

  [[nodiscard]] std::optional<double> fraction_simulated() const override {
    const auto flows = static_cast<double>(orders_.size());
    const double ended = round_ * flows + flows - static_cast<double>(unfinished_);
    return fraction_of(ended, flows * repeat_);
  }

  std::optional<Table> empty_table() override {
    return Table({{"from", "from"},
                  {"to", "to"},
                  {"bytes", "size"},
                  {"start_us", "start"},
                  {"end_us", "end"},
                  {"fct_slowdown", "FCT slowdown"}});
  }

  Findings findings() override {
    Table table = *empty_table();
    table.reserve(orders_.size());
    for (std::size_t flow = 0; flow < orders_.size(); ++flow) {
      const FlowOrder& order = orders_[flow];
      table.add_row({cell_of(order.from), cell_of(order.to), order.size.count(),
                     in_us(states_[flow].start.since_start()),
                     in_us(states_[flow].end.since_start()), states_[flow].slowdown()});
    }
    return {std::move(table), counted(std::ssize(orders_), "flow"), bottleneck_};
  }

 private:
  struct State {
    Time start;
    Time end;
    // These two are sums over the rounds.
    Duration taken;
    Duration unloaded;
    // The flows that start when this one ends form a list.
    std::int32_t first_follower = FlowOrder::no_flow;
    std::int32_t next_follower = FlowOrder::no_flow;

    [[nodiscard]] Cell slowdown() const {
      // Times are rounded to picoseconds, which is no slowdown.
      if (std::abs((taken - unloaded).count()) <= 1) return 1.0;
      return unloaded > Duration(0) ? Cell(taken / unloaded) : Cell();
    }
  };

  [[nodiscard]] Cell cell_of(const FlowEnd& end) const {
    return end.rank < 0 ? Cell(hardware_->machine().name(end.device))
                        : Cell(std::int64_t{end.rank});
  }

  Path path_of(std::int32_t flow) {
    try {
      return hardware_->path(orders_[flow].from.device, orders_[flow].to.device, flow);
    } catch (const InputError& error) {
      place_.fail(fmt::format("flow {}: {}", flow, error.what()));
    }
  }

  void begin_round() {
    origin_ = hardware_->engine().now();
    unfinished_ = orders_.size();
    for (const std::int32_t flow : sorted_) {
      if (orders_[flow].after == FlowOrder::no_flow) launch(flow);
    }
  }

  void end_round() {
    if (++round_ < repeat_) return begin_round();
    bottleneck_ = "Bottleneck: " + meter_->bottleneck().story;
    done_();
  }

  void launch(std::int32_t flow) {
    Engine& engine = hardware_->engine();
    if (const Time earliest = origin_ + orders_[flow].start; earliest > engine.now())
      return engine.at(
          earliest, [this, flow] { launch(flow); }, categories::idle);
    if (round_ == 0) states_[flow].start = engine.now();
    Path path = path_of(flow);
    path.drop_device_latency();
    path.set_traffic_class(traffic_class_);
    Network& network = hardware_->network();
    network.prepare(message_, path, orders_[flow].size, {});
    states_[flow].taken -= engine.now().since_start();
    states_[flow].unloaded +=
        message_.alone.serialising + message_.alone.held_back + path.latency();
    network.send(message_, {}, [this, flow] { end(flow); });
  }

  void end(std::int32_t flow) {
    states_[flow].end = hardware_->engine().now();
    states_[flow].taken += states_[flow].end.since_start();
    for (std::int32_t next = states_[flow].first_follower; next != FlowOrder::no_flow;
         next = states_[next].next_follower)
      launch(next);
    if (--unfinished_ == 0) end_round();
  }

  FlowList list_;
  int repeat_ = 1;
  Placement placement_;

  Hardware* hardware_ = nullptr;
  spec::Value place_;
  std::uint8_t traffic_class_ = 0;
  std::vector<FlowOrder> orders_;
  std::vector<std::int32_t> sorted_;
  std::vector<State> states_;
  PreparedMessage message_;  // Each flow reuses its storage.
  int round_ = 0;
  Time origin_;                 // The start of this round.
  std::size_t unfinished_ = 0;  // The flows of this round that have yet to end.
  std::optional<Meter> meter_;
  std::string bottleneck_;
  Callback done_;
};

}  // namespace

std::unique_ptr<Workload> flows_workload() { return std::make_unique<FlowsWorkload>(); }

}  // namespace fabricast
