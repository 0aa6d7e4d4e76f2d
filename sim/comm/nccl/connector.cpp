#include "sim/comm/nccl/connector.hpp"

#include <span>

namespace fabricast {

bool is_intact(const Node& node, const Routes& routes) {
  for (LinkId link = node.first_link; link < node.first_link + node.link_count; ++link) {
    if (!routes.is_link_up(link)) return false;
  }
  return true;
}

Connector::~Connector() {
  auto stream = streams_.begin();
  for (const Planned& edge : planned_) {
    if (edge.shared != nullptr) {
      add_streams(edge, -1);
    } else {
      load_->add_streams(stream->uses, -1);
      load_->remove_demand(stream->uses, stream->demand);
      ++stream;
    }
  }
}

void Connector::plan(const Schedule& schedule, const ChannelSet::EdgeEnds& ends) {
  if (load_ == nullptr) return;
  planned_.reserve(ends.size());
  for (const auto& [from, to] : ends) {
    const Edge edge = schedule.edge(from, to);
    const Planned planned{shared_by(edge), machine_.node_of(edge.from)};
    if (planned.shared != nullptr) {
      add_streams(planned, 1);
    } else {
      streams_.push_back({edge, connect(edge).uses});
      load_->add_streams(streams_.back().uses, 1);
    }
    planned_.push_back(planned);
  }
  for (Stream& stream : streams_) {
    if (!load_->has_choice(stream.uses)) continue;
    stream.demand = load_->demand_of(stream.uses, 1);
    load_->add_demand(stream.uses, stream.demand);
  }
  load_->settle(
      streams_.size(), [this](std::size_t i) { return std::span(streams_[i].uses); },
      [this](std::size_t i) { steer(streams_[i]); });
}

NcclConnection Connector::next(const Edge& edge) {
  const Connected& found = next_or_alike(edge);
  return found.node == no_node ? found.connection : transport_.connect(edge, channels_);
}

const Connector::Connected& Connector::next_or_alike(const Edge& edge) {
  if (const Connected* shared = shared_by(edge)) return *shared;
  if (load_ == nullptr) return connect(edge);
  Stream& stream = streams_[next_stream_++];
  if (!stream.is_steered && !load_->is_congested(stream.uses)) return connect(edge);
  steer(stream);
  return latest_;
}

/// Returns null for an edge that may leave its node, or whose node has a link down.
const Connector::Connected* Connector::shared_by(const Edge& edge) {
  const Device& from = machine_.devices()[edge.from];
  const Device& to = machine_.devices()[edge.to];
  if (edge.cable != no_direction || from.node != to.node || is_damaged(from.node)) return nullptr;
  if (from.host != no_host && to.host != no_host && !routes_.over_nvlink(edge.from, edge.to))
    return nullptr;
  const Node& node = machine_.nodes()[from.node];
  const Node& first = machine_.nodes()[machine_.groups()[node.group].first_node];
  const auto in_first = [&](DeviceId device) -> std::uint64_t {
    return device - node.first_device + first.first_device;
  };
  const std::uint64_t key = (in_first(edge.from) << 32U) | in_first(edge.to);
  if (const auto known = shared_.find(key); known != shared_.end()) return &known->second;
  Connected shared = connect(edge);
  shared.node = from.node;
  shared.number = static_cast<std::uint32_t>(shared_.size());
  return &shared_.emplace(key, std::move(shared)).first->second;
}

bool Connector::is_damaged(NodeId node) {
  if (routes_.version() == 0) return false;
  const auto [known, is_new] = damaged_.try_emplace(node);
  if (is_new) known->second = !is_intact(machine_.nodes()[node], routes_);
  return known->second;
}

const Connector::Connected& Connector::connect(const Edge& edge) {
  latest_.connection = transport_.connect(edge, channels_);
  latest_.uses.clear();
  for (const Leg& leg : latest_.connection.path.legs) latest_.uses.push_back(leg.steady_use());
  return latest_;
}

void Connector::add_streams(const Planned& edge, double streams) {
  const NodeShift shift(machine_, edge.shared->node, edge.node);
  for (Use use : edge.shared->uses) {
    use.resource = shift(use.resource);
    load_->add_streams({&use, 1}, streams);
  }
}

void Connector::steer(Stream& stream) {
  load_->remove_demand(stream.uses, stream.demand);
  load_->steer(stream.demand, [&] { stream.uses = connect(stream.edge).uses; });
  stream.is_steered = true;
  load_->add_demand(stream.uses, stream.demand);
}

}  // namespace fabricast
