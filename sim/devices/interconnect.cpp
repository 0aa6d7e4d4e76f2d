#include "sim/devices/interconnect.hpp"

#include <algorithm>

namespace fabricast {

Interconnect::Interconnect(Engine& engine, const Machine& machine, Fidelity fidelity, Trace* trace)
    : engine_(engine),
      fidelity_(fidelity),
      trace_(trace),
      resources_(resources_of(machine)),
      carried_(resources_.size()),
      fabric_(fidelity == Fidelity::flow ? make_flow_fabric(engine, resources_)
                                         : make_simgrid_fabric(engine, resources_)) {
  if (trace_ == nullptr) return;
  fabric_->observe([this, links_end = first_memory(machine)](ResourceId resource, Bandwidth load) {
    if (resource < links_end) trace_->link_load(resource, engine_.now(), load);
  });
}

void Interconnect::send(const Path& path, Bytes size, Duration latency, const Traffic& traffic,
                        Callback sent, Callback arrived) {
  uses_.clear();
  for (const Leg& leg : path.legs) {
    if (const Use use = leg.use(size); use.weight > 0) uses_.push_back(use);
  }
  const auto ticket = in_flight_.put({std::move(sent), std::move(arrived), latency, engine_.now(),
                                      size, path.sender, path.receiver});
  start(std::max(size.as_double(), 1.0), size.as_double(), traffic,
        [this, ticket] { finish(in_flight_.take(ticket)); });
}

void Interconnect::send_folded(std::span<const Use> uses, double size, const Traffic& traffic,
                               Callback drained) {
  uses_.assign(uses.begin(), uses.end());
  start(size, size, traffic, std::move(drained));
}

void Interconnect::start(double size, double payload, const Traffic& traffic, Callback drained) {
  for (Use& use : uses_) {
    use.weight /= traffic.payload_share;
    carried_[use.resource].payload += use.fraction * payload;
    carried_[use.resource].wire += use.weight * size;
  }
  const double share = fidelity_ == Fidelity::flow ? traffic.streams : 1;  // S4U has no shares.
  fabric_->start({uses_, Bytes::nearest(size), share, traffic.max_rate}, std::move(drained));
}

void Interconnect::finish(const InFlight& message) {
  const Time now = engine_.now();
  if (trace_ != nullptr) {
    trace_->message(message.sender, message.receiver, message.size, message.start, now,
                    now + message.latency);
  }
  engine_.after(message.latency, message.arrived);
  if (message.sent) message.sent();
}

}  // namespace fabricast
