#include "sim/comm/nccl/nccl_planner.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <utility>

#include "sim/comm/algorithms/table.hpp"
#include "sim/comm/folding/channel_form.hpp"
#include "sim/comm/nccl/channel_loads.hpp"
#include "sim/comm/nccl/cost_model.hpp"
#include "sim/comm/nccl/exchange_load.hpp"
#include "sim/comm/nccl/rounds_load.hpp"
#include "sim/comm/nccl/step_transports.hpp"
#include "sim/comm/nccl/tuner.hpp"
#include "topologies/routing/router.hpp"

namespace fabricast {
namespace {

class NcclPlanner final : public Planner {
 public:
  NcclPlanner(Hardware& hardware, const NcclModel& model, std::vector<DeviceId> devices,
              SchedulerPrototypes* prototypes)
      : hardware_(hardware),
        model_(model),
        transport_(hardware, model_),
        scheduler_(hardware, model_, transport_, std::move(devices), prototypes),
        tuner_(hardware, model_, scheduler_) {}

  Plan plan(const Call& call) override {
    Plan plan = plan_kernel(call);
    if (call.shares_kernel)
      plan.before -= std::min(plan.before, scheduler_.limits().kernel_latency);
    return plan;
  }

 private:
  Plan plan_kernel(const Call& call) {
    const bool chooses = call.algorithm == Algorithm::automatic;
    if (chooses && suits_grid(call))
      return plan_on_grid(call, find_algorithm(Algorithm::dimensions, call.operation, true));
    if (!chooses || !algorithm_table().front().does(call.operation)) {
      const AlgorithmEntry& entry =
          find_algorithm(chooses ? plainest_algorithm(call) : call.algorithm, call.operation, true);
      if (entry.on_grid != nullptr) return plan_on_grid(call, entry);
      if (entry.channels == nullptr && entry.algorithm != Algorithm::pat)
        return plan_sends(call, entry);
    }
    const Tuning tuning = tuner_.choose(call);
    return tuning.algorithm == Algorithm::pat ? plan_pat(call, tuning)
                                              : plan_channels(call, tuning);
  }

  /// All channels work on each step of PAT, and each waits once for its chunk of every block.
  Plan plan_pat(const Call& call, const Tuning& tuning) {
    const KernelLimits& limits = scheduler_.limits();
    const ProtocolModel& simple = model_.simple;
    const auto channels = static_cast<int>(tuning.channels);
    const Bandwidth rate = rate_in_chunks(limits.block_bandwidth * simple.block_efficiency,
                                          tuning.chunk, limits.block_latency * simple.step_waits);
    Plan plan{.choice = {Algorithm::pat, limits.has_gpus ? Protocol::simple : Protocol::automatic,
                         limits.has_gpus ? channels : 0},
              .schedule = pat_schedule(call, scheduler_.devices()),
              .before = limits.kernel_latency + limits.block_latency * simple.setup_waits};
    plan.transport = channel_transport(
        hardware_, transport_, *plan.schedule,
        [&simple, rate, width = tuning.channels](const NcclConnection& connection) {
          return Traffic{
              .streams = width, .max_rate = rate * width, .overhead = connection.overhead(simple)};
        },
        channels);
    // NCCL runs PAT with one rank a node. With more, its rounds would use unlike links.
    if (plan.schedule->steps(0) == 0 || scheduler_.rates().ranks_per_node() > 1) return plan;
    const Traffic own{.streams = tuning.channels, .max_rate = rate * tuning.channels};
    plan.closed_form = [this, call, channels, own] {
      return make_rounds_form(
          hardware_.network().resources(), call.bytes() / std::ssize(scheduler_.devices()), own,
          [=, this](Rivals rivals) { return pat_load(call.operation, channels, rivals); });
    };
    return plan;
  }

  /// Only ECMP gives the channels routes of their own.
  std::shared_ptr<const RoundsLoad> pat_load(Operation operation, int channels, Rivals rivals) {
    if (hardware_.routes().routing() != Routing::ecmp) channels = 1;
    const auto connect = [&] {
      const SchedulePointer schedule =
          pat_schedule({operation, std::ssize(scheduler_.devices())}, scheduler_.devices());
      return rounds_load(hardware_, transport_, *schedule, channels, model_.simple, rivals);
    };
    if (rivals == Rivals::present) return connect();
    auto& known = pat_loads_[{operation, channels, hardware_.routes().version()}];
    return known ? known : known = connect();
  }

  /// Plans a call that runs on rings or trees.
  Plan plan_channels(const Call& call, const Tuning& tuning) {
    const ChannelWork work = scheduler_.divide(call, tuning);
    const ChannelCost cost = cost_of(work, scheduler_.limits(), hardware_.machine());
    const bool has_gpus = scheduler_.limits().has_gpus;
    Plan plan{.choice = {.algorithm = tuning.algorithm,
                         .protocol = has_gpus ? tuning.protocol : Protocol::automatic,
                         .channels = has_gpus ? static_cast<int>(tuning.channels) : work.used,
                         .kernel_limit = cost.limit},
              .schedule = work.schedule(),
              .before = cost.before,
              .after = cost.after};
    plan.closed_form = [this, work] { return channel_form(scheduler_.on_present_routes(work)); };
    plan.transport = channel_transport(
        hardware_, transport_, *plan.schedule,
        [work](const NcclConnection& connection) { return work.limits_on(connection); },
        work.channels_per_edge);
    return plan;
  }

  std::shared_ptr<ClosedForm> channel_form(const ChannelWork& work) {
    ChannelTimes times = cost_of(work, scheduler_.limits(), hardware_.machine()).steps;
    times.is_exact = has_exact_times(work, hardware_.network().resources());
    const auto find_loads = [this, work, graph = times.graph](Rivals rivals) {
      const auto connect = [&] {
        return channel_loads(work, transport_, hardware_.network().planned_load(rivals));
      };
      // If an edge has lost its route, the graph is still the old one, and connecting says so.
      if (rivals == Rivals::present || work.profile->routes_version != hardware_.routes().version())
        return connect();
      ClosedForm::Loads& known = idle_loads_[graph];
      return known ? known : known = connect();
    };
    return make_channel_form(std::move(times), static_cast<int>(scheduler_.devices().size()),
                             find_loads);
  }

  /// The closed form of a call in which every rank sends one block to every other.
  std::function<std::shared_ptr<ClosedForm>()> exchange_form(const Call& call) {
    const std::vector<DeviceId>& gpus = scheduler_.devices();
    const auto find_load = [this, &gpus, block = call.bytes() / std::ssize(gpus),
                            protocol = call.protocol](Rivals rivals) {
      P2p p2p(hardware_, model_, P2pChannels(scheduler_.rates()));
      return exchange_load(hardware_, p2p, gpus, block, protocol, rivals);
    };
    return [this, find_load] {
      return make_exchange_form(hardware_.network().resources(), find_load);
    };
  }

  /// Whether the ranks are accelerators that are cabled into a grid, and `dimensions` can run the
  /// call.
  bool suits_grid(const Call& call) {
    const auto is_own_port = [&](DeviceId each) { return hardware_.machine().is_own_port(each); };
    const bool is_uniform = !has_root(call.operation) &&
                            algorithm_table().front().does(call.operation) && call.commutes();
    return is_uniform && !hardware_.routes().dims().empty() && scheduler_.devices().size() > 1 &&
           std::ranges::all_of(scheduler_.devices(), is_own_port);
  }

  /// The kernels take as many thread blocks as fill the links, and only the links limit them.
  Plan plan_on_grid(const Call& call, const AlgorithmEntry& entry) {
    if (!grid_) grid_.emplace(hardware_.machine(), hardware_.routes(), scheduler_.devices());
    const KernelLimits& limits = scheduler_.limits();
    Plan plan{.choice = {entry.algorithm}, .schedule = entry.on_grid(call, *grid_)};
    Bandwidth rate;
    for (const RankGrid::Dimension& line : grid_->dimensions) rate += line.rate;
    const auto time_by = [&](const ProtocolModel& each) {
      const double waits = each.setup_waits + each.step_waits * plan.schedule->steps(0);
      return in_seconds(limits.block_latency) * waits +
             2 * call.bytes().as_double() / (rate.count() * each.payload_share);
    };
    if (limits.has_gpus) {
      const Protocol quicker =
          time_by(model_.ll) < time_by(model_.simple) ? Protocol::ll : Protocol::simple;
      plan.choice.protocol = call.protocol == Protocol::automatic ? quicker : call.protocol;
    }
    if (limits.block_bandwidth < unlimited_bandwidth) {
      plan.choice.channels = static_cast<int>(
          std::clamp<double>(std::ceil(rate / limits.block_bandwidth), 1, model_.max_channels));
    }
    const ProtocolModel& protocol =
        limits.has_gpus ? model_.of(plan.choice.protocol) : model_.simple;
    plan.before = limits.kernel_latency + limits.block_latency * protocol.setup_waits;
    const double share = limits.has_gpus ? protocol.payload_share : 1;
    plan.transport = channel_transport(hardware_, transport_, *plan.schedule,
                                       [&protocol, share](const NcclConnection& connection) {
                                         return Traffic{.payload_share = share,
                                                        .overhead = connection.overhead(protocol)};
                                       });
    return plan;
  }

  /// Plans a call that runs as groups of point-to-point sends and receives.
  Plan plan_sends(const Call& call, const AlgorithmEntry& entry) {
    const std::vector<DeviceId>& gpus = scheduler_.devices();
    const int ranks = static_cast<int>(gpus.size());
    const bool in_blocks =
        call.operation != Operation::sendrecv &&
        (entry.algorithm == Algorithm::direct || entry.algorithm == Algorithm::pairwise);
    P2p& p2p = p2p_ ? *p2p_ : p2p_.emplace(hardware_, model_, P2pChannels(scheduler_.rates()));
    Plan plan{.choice = {entry.algorithm}, .schedule = entry.schedule(call, gpus)};
    if (scheduler_.limits().has_gpus) {
      // The last rank is in another node than the first, if any is.
      const P2pSend typical{gpus.back(), gpus.front(),
                            in_blocks ? call.bytes() / ranks : call.bytes(),
                            in_blocks ? std::max(1, ranks - 1) : 1, call.protocol};
      plan.choice.protocol = p2p.protocol_of(typical);
      plan.choice.channels =
          std::max(1, static_cast<int>(std::lround(p2p.channels_of(typical) * typical.group_size)));
    }
    for (const DeviceId gpu : gpus) plan.before = std::max(plan.before, p2p.kernel_start(gpu));
    if (entry.algorithm == Algorithm::direct && has_blocks(call.operation) &&
        !has_root(call.operation) && ranks > 1 && p2p.has_closed_form(gpus))
      plan.closed_form = exchange_form(call);
    plan.transport = p2p_transport(hardware_, p2p, *plan.schedule, call.protocol);
    return plan;
  }

  Hardware& hardware_;
  NcclModel model_;
  Transport transport_;
  ChannelScheduler scheduler_;
  Tuner tuner_;
  std::optional<RankGrid> grid_;
  std::optional<P2p> p2p_;  // A call finds the proxy threads still busy with the calls before it.
  std::map<std::shared_ptr<const ChannelGraph>, ClosedForm::Loads> idle_loads_;
  // These are listed by their operation, their channels and the version of the routes.
  std::map<std::tuple<Operation, int, std::uint64_t>, std::shared_ptr<const RoundsLoad>> pat_loads_;
};

}  // namespace

std::unique_ptr<Planner> make_nccl_planner(Hardware& hardware, const NcclModel& model,
                                           std::vector<DeviceId> devices,
                                           SchedulerPrototypes* prototypes) {
  return std::make_unique<NcclPlanner>(hardware, model, std::move(devices), prototypes);
}

}  // namespace fabricast
