#include "sim/comm/folding/bulk_run.hpp"

#include <algorithm>
#include <utility>

namespace fabricast {

void BulkRun::start(Engine& engine, Network& network, ClosedForm& planned, FormFinder present_form,
                    double left, int slices, Done done) {
  const auto run = std::allocate_shared<BulkRun>(SmallAllocator<BulkRun>(), engine, network,
                                                 std::move(present_form), std::move(done));
  // Rounding must not leave a crumb for one more slice.
  run->slice_bytes_ = planned.totals().bytes_per_edge / slices * (1 + 1e-9);
  run->parts_.reserve(planned.paces().size());
  for (const ClosedForm::Pace& pace : planned.paces()) {
    run->planned_end_ = std::max(run->planned_end_, engine.now() + pace.sending * left + pace.tail);
    run->parts_.push_back({planned.totals().bytes_per_edge * left});
  }
  run->unfinished_ = run->parts_.size();
  // A fault that has ended the closed form is still to change the links and the routes.
  engine.after({}, [run] {
    run->follow_routes();
    for (std::size_t part = 0; part < run->parts_.size(); ++part) {
      const bool is_idle = (*run->loads_)[part].uses.empty() && run->unfinished_ > 1;
      if (is_idle) --run->unfinished_;
      if (!is_idle) run->send(part);
    }
  });
}

void BulkRun::follow_routes() {
  if (std::shared_ptr<ClosedForm> present = present_form_(); present != form_) {
    form_ = std::move(present);
    loads_ = form_->loads(network_);
  }
}

/// A flow is held to the mean rate of its edges, pauses included, so that others get the rest.
void BulkRun::send(std::size_t number) {
  const ClosedForm::Totals& totals = form_->totals();
  const ClosedForm::Pace& pace = form_->paces()[number];
  Part& part = parts_[number];
  Traffic traffic{.streams = totals.streams, .payload_share = totals.payload_share};
  if (pace.sending > Duration(0))
    traffic.max_rate = Bandwidth(totals.bytes_per_edge / in_seconds(pace.sending));
  const double bytes = std::min(slice_bytes_, part.bytes_left);
  part.bytes_left -= bytes;
  part.loads = loads_;
  part.flow =
      network_.bulk_flows()->start({(*loads_)[number].uses, bytes, traffic,
                                    [run = shared_from_this(), number](BulkFlows::Outcome outcome) {
                                      run->end_flow(number, outcome);
                                    }});
  if (!pace.has_pauses || bytes == 0) return;
  const double share = bytes / totals.bytes_per_edge;
  engine_.after(pace.sending * (share / 2),
                [run = shared_from_this(), number, share, ended = part.flows_ended] {
                  if (run->parts_[number].flows_ended == ended) run->meet_rivals(number, share);
                });
}

/// A ring that pauses between its chunks fills no link, and yet a rival slows each chunk that it
/// meets. The rivals in the middle of a flow stand for those of all of it.
void BulkRun::meet_rivals(std::size_t number, double share) {
  Part& part = parts_[number];
  const ClosedForm::Load& load = (*part.loads)[number];
  const std::vector<Bandwidth> rates = network_.bulk_flows()->fair_rates(part.flow);
  if (rates.empty()) return;
  part.lost = form_->lost_between_chunks(number, load, rates) * share;
  if (part.lost > Duration(0))
    part.slowed_at = load.uses[std::ranges::min_element(rates) - rates.begin()].resource;
}

void BulkRun::end_flow(std::size_t part, BulkFlows::Outcome outcome) {
  Part& own = parts_[part];
  ++own.flows_ended;
  own.bytes_left += outcome.bytes_left;
  if (outcome.slowed_at != no_resource) own.slowed_at = outcome.slowed_at;
  if (own.lost == Duration(0)) return go_on(part);
  engine_.after(std::exchange(own.lost, {}),
                [run = shared_from_this(), part] { run->go_on(part); });
}

void BulkRun::go_on(std::size_t part) {
  if (parts_[part].bytes_left > 0) {
    follow_routes();
    return send(part);
  }
  if (const Time end = engine_.now() + form_->paces()[part].tail; end >= end_) {
    end_ = end;
    last_part_ = part;
  }
  if (--unfinished_ > 0) return;
  const Part& last = parts_[last_part_];
  const Duration delay = std::max(Duration(0), end_ - planned_end_);
  if (delay == Duration(0)) return done_({end_});
  // With no rival to blame, a link has become slower.
  const bool has_rival = last.slowed_at != no_resource;
  const ResourceId at =
      has_rival ? last.slowed_at : network_.narrowest((*last.loads)[last_part_].uses).resource;
  done_({end_, delay,
         category_at(has_rival ? Cause::contention : Cause::serialisation,
                     resource_class_of(network_.resources().machine(), at))});
}

}  // namespace fabricast
