#include "sim/comm/nccl/connector.hpp"

namespace fabricast {
namespace {

std::vector<Use> steady_uses(const Path& path) {
  std::vector<Use> uses;
  uses.reserve(path.legs.size());
  for (const Leg& leg : path.legs) uses.push_back(leg.steady_use());
  return uses;
}

}  // namespace

Connector::~Connector() {
  for (const Stream& stream : streams_) {
    load_->add_streams(stream.uses, -1);
    load_->remove_demand(stream.uses, stream.demand);
  }
}

void Connector::plan(const Schedule& schedule, const ChannelSet::EdgeEnds& ends) {
  if (load_ == nullptr) return;
  for (const auto& [from, to] : ends) {
    const Edge edge = schedule.edge(from, to);
    streams_.push_back({edge, steady_uses(transport_.connect(edge, channels_).path)});
    load_->add_streams(streams_.back().uses, 1);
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
  if (load_ == nullptr) return transport_.connect(edge, channels_);
  Stream& stream = streams_[next_++];
  const bool spreads = stream.is_steered || load_->is_congested(stream.uses);
  return spreads ? steer(stream) : transport_.connect(edge, channels_);
}

NcclConnection Connector::steer(Stream& stream) {
  load_->remove_demand(stream.uses, stream.demand);
  NcclConnection connection;
  load_->steer(stream.demand, [&] { connection = transport_.connect(stream.edge, channels_); });
  stream.uses = steady_uses(connection.path);
  stream.is_steered = true;
  load_->add_demand(stream.uses, stream.demand);
  return connection;
}

}  // namespace fabricast
