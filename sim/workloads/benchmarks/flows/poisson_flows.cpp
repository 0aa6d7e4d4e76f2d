#include "sim/workloads/benchmarks/flows/poisson_flows.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "base/quantity_text.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "sim/network/port_rate.hpp"
#include "sim/workloads/benchmarks/flows/size_distribution.hpp"

namespace fabricast {
namespace {

double offered_load(const spec::Value& load) {
  constexpr double usual = 0.3;
  if (!load) return usual;
  double part = load.is_number() ? spec::read<double>(load) : -1;
  if (load.is_text()) part = spec::percent_in(load.text()).value_or(-1) / 100;
  if (part <= 0 || part > 1) load.fail_expecting(R"(above 0 and up to 100%, as in "30%" or 0.3)");
  return part;
}

/// The data rate of each rank's cables to the network. Ranks that share a NIC divide its rate.
std::vector<Bandwidth> link_rates_of(const FlowEnds& ends, Routes& routes,
                                     const spec::Value& place) {
  const Machine& machine = ends.machine;
  std::vector<DeviceId> ports;
  std::map<DeviceId, int> ranks_on_port;
  for (const RankBinding& binding : ends.bindings) {
    const DeviceId port = routes.port_of(binding.device());
    if (port == no_device) {
      place.fail(
          fmt::format("{} has no link to the network, which the load is a part of; add a NIC",
                      machine.name(binding.device())));
    }
    ++ranks_on_port[ports.emplace_back(port)];
  }
  std::vector<Bandwidth> rates;
  rates.reserve(ports.size());
  for (const DeviceId port : ports)
    rates.push_back(network_rate(machine, port) / ranks_on_port[port]);
  return rates;
}

/// Draws a rank of another node, each with the same chance.
class RemoteRanks {
 public:
  explicit RemoteRanks(std::span<const RankBinding> bindings)
      : bindings_(bindings), by_node_(bindings.size()) {
    std::iota(by_node_.begin(), by_node_.end(), 0);
    std::ranges::stable_sort(by_node_, {}, [&](RankId rank) { return bindings[rank].node; });
  }

  [[nodiscard]] bool has_two_nodes() const {
    return bindings_[by_node_.front()].node != bindings_[by_node_.back()].node;
  }

  RankId draw(RankId from, spec::Random& random) const {
    const auto own = std::ranges::equal_range(by_node_, bindings_[from].node, {},
                                              [&](RankId rank) { return bindings_[rank].node; });
    const auto index = random.below(std::ssize(by_node_) - std::ssize(own));
    return by_node_[index < own.begin() - by_node_.begin() ? index : index + std::ssize(own)];
  }

 private:
  std::span<const RankBinding> bindings_;
  std::vector<RankId> by_node_;
};

/// Workloads that run side by side must not start their flows in step.
std::uint64_t seed_of_workload(const WorkloadContext& context) {
  std::uint64_t seed = context.settings.seed;
  for (const char letter : context.tenancy->name())
    seed = spec::mix(seed, static_cast<unsigned char>(letter));
  return seed;
}

}  // namespace

void PoissonFlows::describe(spec::Fields& fields) {
  fields
      .add("load", load,
           "For the pattern `poisson`: the part of its link's rate that each rank offers, as "
           "`\"50%\"` or `0.5`; by default 30%")
      .accepts({"number", "string"});
  fields.add("duration", duration, "For the pattern `poisson`: the time in which flows start")
      .above(Duration(0))
      .at_most(latest_start);
  fields
      .add("distribution", distribution,
           "For the pattern `poisson`: the flows' sizes, as `web-search` (the default), `hadoop`, "
           "`storage`, or a file of bytes and cumulative percent")
      .accepts({"string"});
}

std::vector<FlowOrder> PoissonFlows::generate(const FlowEnds& ends, const WorkloadContext& context,
                                              const spec::Value& workload) const {
  const RemoteRanks remote(ends.bindings);
  if (!remote.has_two_nodes()) {
    workload["pattern"].fail(
        R"(it needs ranks on two nodes or more; add nodes, or lower "ranks_per_node")");
  }
  const SizeDistribution sizes(distribution, context);
  const double flows_per_byte = offered_load(load) / sizes.mean_bytes();
  const std::vector<Bandwidth> rates =
      link_rates_of(ends, context.hardware.routes(), workload["pattern"]);
  const double flows_per_second =
      std::accumulate(rates.begin(), rates.end(), Bandwidth()).count() * flows_per_byte;
  if (flows_per_second * in_seconds(duration) > max_flows) {
    workload["duration"].fail(fmt::format("more than {} flows would start; use less than {}",
                                          max_flows,
                                          spec::to_text(seconds(max_flows / flows_per_second))));
  }
  const std::uint64_t seed = seed_of_workload(context);
  std::vector<FlowOrder> flows;
  for (RankId rank = 0; rank < std::ssize(rates); ++rank) {
    // With a generator for each rank, a longer duration only adds flows at the end.
    spec::Random random(spec::mix(seed, rank));
    const double mean_gap = 1 / (rates[rank].count() * flows_per_byte);
    const auto gap = [&] { return -std::log1p(-random.unit()) * mean_gap; };
    double start = gap();
    while (start < in_seconds(duration)) {
      flows.push_back({ends.rank(rank), ends.rank(remote.draw(rank, random)),
                       sizes.quantile(random.unit()), seconds(start)});
      start += gap();
    }
  }
  if (flows.empty()) {
    workload["duration"].fail(
        fmt::format("no flow starts in {}, as one starts about every {}; make it longer",
                    spec::to_text(duration), spec::to_text(seconds(1 / flows_per_second))));
  }
  std::ranges::stable_sort(flows, {}, &FlowOrder::start);
  return flows;
}

}  // namespace fabricast
