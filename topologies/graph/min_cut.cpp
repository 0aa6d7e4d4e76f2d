#include "topologies/graph/min_cut.hpp"

#include <boost/graph/boykov_kolmogorov_max_flow.hpp>
#include <boost/graph/compressed_sparse_row_graph.hpp>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

namespace fabricast {
namespace {

using FlowGraph = boost::compressed_sparse_row_graph<boost::directedS>;
using FlowEnds = std::pair<std::size_t, std::size_t>;

constexpr std::size_t chosen_side = 0;
constexpr std::size_t other_side = 1;
constexpr std::size_t first_switch_vertex = 2;

/// The rate each way between neighbours, with the hosts of each side merged into one vertex.
std::map<FlowEnds, double> merged_rates(const Machine& machine, const std::vector<bool>& chosen) {
  const auto vertex = [&](DeviceId device) {
    const HostId host = machine.devices()[device].host;
    if (host != no_host) return chosen[host] ? chosen_side : other_side;
    return first_switch_vertex + (device - machine.first_network_switch());
  };
  std::map<FlowEnds, double> rates;
  for (const Link& link : machine.links().subspan(machine.first_network_link())) {
    const std::size_t a = vertex(link.a);
    const std::size_t b = vertex(link.b);
    if (a == b) continue;
    const double rate = data_rate(machine.link_classes()[link.link_class].model).count();
    rates[{a, b}] += rate * link.count;
    rates[{b, a}] += rate * link.count;
  }
  return rates;
}

}  // namespace

Bandwidth min_cut(const Machine& machine, const std::vector<bool>& chosen) {
  const std::map<FlowEnds, double> rates = merged_rates(machine, chosen);
  double total = 0;
  for (const auto& entry : rates) total += entry.second;

  // Whole capacities keep the search exact. The answer is summed from the true rates.
  constexpr double whole_total = 0x1p60;
  std::vector<FlowEnds> ends;
  std::vector<std::int64_t> capacities;
  for (const auto& [pair, rate] : rates) {
    ends.push_back(pair);
    capacities.push_back(std::llround(rate / total * whole_total));
  }
  std::vector<FlowGraph::edge_descriptor> reverses;
  reverses.reserve(ends.size());
  for (const auto& [a, b] : ends) {
    reverses.emplace_back(b, std::ranges::lower_bound(ends, FlowEnds{b, a}) - ends.begin());
  }

  const std::size_t vertices =
      first_switch_vertex + machine.devices().size() - machine.first_network_switch();
  FlowGraph graph(boost::edges_are_sorted, ends.begin(), ends.end(), vertices);
  std::vector<std::int64_t> residuals(ends.size());
  std::vector<boost::default_color_type> colors(vertices);
  const auto by_edge = [&](auto& values) {
    return boost::make_iterator_property_map(values.begin(), get(boost::edge_index, graph));
  };
  boost::boykov_kolmogorov_max_flow(graph, by_edge(capacities), by_edge(residuals),
                                    by_edge(reverses), colors.data(),
                                    get(boost::vertex_index, graph), chosen_side, other_side);

  double cut = 0;
  for (const auto& [pair, rate] : rates) {
    if (colors[pair.first] == boost::black_color && colors[pair.second] != boost::black_color) {
      cut += rate;
    }
  }
  return Bandwidth(cut);
}

}  // namespace fabricast
