#include "topologies/graph/machine.hpp"

#include <boost/graph/breadth_first_search.hpp>
#include <boost/graph/compressed_sparse_row_graph.hpp>
#include <boost/graph/filtered_graph.hpp>
#include <boost/iterator/counting_iterator.hpp>

#include <utility>

#include "topologies/graph/down_links.hpp"

namespace fabricast {
namespace {

using Vertex = std::uint32_t;
/// A vertex is a device, and an edge is a direction of a link.
using DeviceGraph =
    boost::compressed_sparse_row_graph<boost::directedS, boost::no_property, DirectionId,
                                       boost::no_property, Vertex, std::uint32_t>;

/// Keeps the network's edges that are up, and that leave `start` or a device that forwards.
struct NetworkEdges {
  const Machine* machine = nullptr;
  const DeviceGraph* graph = nullptr;
  DeviceId start = no_device;
  const DownLinks* down = nullptr;

  bool operator()(const DeviceGraph::edge_descriptor& edge) const {
    const auto from = static_cast<DeviceId>(boost::source(edge, *graph));
    if (down != nullptr && down->blocks((*graph)[edge])) return false;
    return machine->in_network((*graph)[edge]) && (from == start || machine->model(from).forwards);
  }
};

}  // namespace

struct Machine::Graph {
  DeviceGraph edges;
};

void Machine::index_links() {
  std::vector<std::pair<Vertex, Vertex>> ends;
  ends.reserve(2 * links_.size());
  for (const Link& link : links_) {
    ends.emplace_back(link.a, link.b);
    ends.emplace_back(link.b, link.a);
  }
  // Constructed in place, because the graph type copies where it could move.
  graph_.reset(new Graph{DeviceGraph(boost::edges_are_unsorted_multi_pass, ends.begin(), ends.end(),
                                     boost::counting_iterator<DirectionId>(0),
                                     static_cast<Vertex>(devices_.size()))});
}

std::span<const DirectionId> Machine::leaving(DeviceId device) const {
  const DeviceGraph& graph = graph_->edges;
  const auto vertex = static_cast<Vertex>(device);
  const std::size_t degree = boost::out_degree(vertex, graph);
  if (degree == 0) return {};
  // Compressed rows keep the properties of a vertex's edges side by side.
  return {&graph[*boost::out_edges(vertex, graph).first], degree};
}

std::vector<DeviceId> Machine::devices_of(NodeId node, DeviceKind kind) const {
  std::vector<DeviceId> found;
  const DeviceId first = nodes_[node].first_device;
  for (DeviceId device = first; device < first + nodes_[node].device_count; ++device) {
    if (model(device).kind == kind) found.push_back(device);
  }
  return found;
}

std::vector<int> Machine::network_hops(DeviceId start, const DownLinks* down) const {
  std::vector<int> hops(devices_.size(), unreachable);
  std::vector<boost::default_color_type> colors(devices_.size(), boost::white_color);
  boost::queue<Vertex> queue;
  hops[start] = 0;
  const boost::filtered_graph network(graph_->edges,
                                      NetworkEdges{this, &graph_->edges, start, down});
  boost::breadth_first_visit(
      network, static_cast<Vertex>(start), queue,
      boost::make_bfs_visitor(boost::record_distances(hops.data(), boost::on_tree_edge())),
      colors.data());
  return hops;
}

DeviceId Machine::sole_gateway(DeviceId host) const {
  DeviceId gateway = no_device;
  for (const DirectionId direction : leaving(host)) {
    if (!in_network(direction)) continue;
    if (gateway != no_device && gateway != target(direction)) return no_device;
    gateway = target(direction);
  }
  return gateway != no_device && model(gateway).forwards ? gateway : no_device;
}

}  // namespace fabricast
