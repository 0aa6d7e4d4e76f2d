#include "sim/network/flow/bulk_flows.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace fabricast {
namespace {

/// The uses leave out a protocol's flags, so the flow sends those as further bytes, and its share
/// grows alike.
double share_of(const Traffic& traffic) { return traffic.streams / traffic.payload_share; }

}  // namespace

BulkFlows::Ticket BulkFlows::start(Request request) {
  const std::uint32_t id = flows_.put({std::move(request)});
  Running& flow = flows_[id];
  const auto& [uses, bytes, traffic, ended] = flow.request;
  if (const ResourceId failed = network_.resources().first_failed(uses); failed != no_resource) {
    flow.is_parked = true;
    flow.outcome = {bytes, failed};
    messages_.count_parked(1);
    return id;
  }
  network_.count(uses, bytes / traffic.payload_share, bytes);
  // The solver takes whole bytes, so the rate is rounded up with them. It would take a
  // single byte for an empty message.
  flow.wire_bytes = bytes > 0 ? std::max(2.0, std::ceil(bytes / traffic.payload_share)) : 0;
  const Bandwidth max_rate = traffic.max_rate * (bytes > 0 ? flow.wire_bytes / bytes : 1);
  if (network_.planned_load() != nullptr && max_rate < unlimited_bandwidth) show(flow, max_rate);
  const std::span<const Use> shared = binding(uses);
  flow.handle = solver_->start(
      {shared, Bytes::nearest(flow.wire_bytes), share_of(traffic), max_rate, id | own_tag});
  network_.reservations()->make_room(shared);
  return id;
}

void BulkFlows::cancel(Ticket ticket) {
  Running& flow = flows_[ticket];
  flow.request.ended = [](Outcome /*outcome*/) {};
  if (!flow.handle) return;
  solver_->stop({&*flow.handle, 1});
  end(ticket, {});
}

std::vector<Bandwidth> BulkFlows::fair_rates(Ticket ticket) const {
  const Running& flow = flows_[ticket];
  if (!flow.handle) return {};
  const auto& [uses, bytes, traffic, ended] = flow.request;
  const Resources& resources = network_.resources();
  const auto capacity_of = [&](const Use& use) {
    return resources[use.resource].capacity * resources.running_speed(use.resource);
  };
  Bandwidth ceiling = traffic.max_rate / traffic.payload_share;
  for (const Use& use : uses) ceiling = std::min(ceiling, capacity_of(use) / use.weight);
  std::vector<Bandwidth> rates;
  rates.reserve(uses.size());
  for (const Use& use : uses) {
    if (solver_->weight(use.resource) < share_of(traffic) * use.weight * (1 - 1e-6)) {
      rates.push_back(unlimited_bandwidth);  // Another stripe stands for this one.
      continue;
    }
    const Bandwidth others = solver_->demand(use.resource) - ceiling * use.weight;
    const Bandwidth equal_part = capacity_of(use) / solver_->weight(use.resource);
    const Bandwidth left_over = (capacity_of(use) - others) / (share_of(traffic) * use.weight);
    rates.push_back(std::max(equal_part, left_over) * traffic.streams);
  }
  return rates;
}

void BulkFlows::interrupt_if(const std::function<bool(std::span<const Use>)>& concerns) {
  std::vector<std::uint32_t> ids;
  std::vector<FlowSolver::Handle> handles;
  for (std::uint32_t id = 0; id < flows_.size(); ++id) {
    Running& flow = flows_[id];
    if (std::exchange(flow.is_parked, false)) {
      messages_.count_parked(-1);
      end(id, flow.outcome);
    } else if (flow.handle && concerns(flow.request.uses)) {
      ids.push_back(id);
      handles.push_back(*flow.handle);
    }
  }
  if (ids.empty()) return;
  const std::vector<double> remainders = solver_->stop(handles);
  for (std::size_t i = 0; i < ids.size(); ++i) {
    const auto& [uses, bytes, traffic, ended] = flows_[ids[i]].request;
    const double left = bytes * remainders[i] * share_of(traffic) / flows_[ids[i]].wire_bytes;
    network_.count(uses, -left / traffic.payload_share, -left);
    end(ids[i], {left});
  }
}

void BulkFlows::show(Running& flow, Bandwidth rate) {
  const Bandwidth rise = rate - std::exchange(flow.shown_rate, rate);
  if (rise == Bandwidth(0)) return;
  cable_loads_.resize(direction_count(network_.resources().machine()));
  for (const Use& use : flow.request.uses) {
    if (use.resource < std::ssize(cable_loads_)) cable_loads_[use.resource] += rise * use.weight;
  }
}

void BulkFlows::end(std::uint32_t id, Outcome outcome) {
  show(flows_[id], Bandwidth(0));
  flows_[id].handle.reset();
  flows_[id].outcome = outcome;
  engine_.at_once([this, id] {
    const Running flow = flows_.take(id);
    flow.request.ended(flow.outcome);
  });
}

}  // namespace fabricast
