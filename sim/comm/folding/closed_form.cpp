#include "sim/comm/folding/closed_form.hpp"

#include <algorithm>
#include <bit>

namespace fabricast {

Duration ClosedForm::time() {
  if (time_) return *time_;
  const std::unique_ptr<CompletionTimes> times = completion_times();
  Duration longest;
  for (int rank = 0; rank < totals_.ranks; ++rank) {
    for (const CompletionTimes::Finish& finish : times->start(rank, Time()))
      longest = std::max(longest, finish.time.since_start());
  }
  return time_.emplace(longest);
}

std::span<const ClosedForm::Pace> ClosedForm::paces() {
  if (paces_.empty()) paces_ = find_paces();
  return paces_;
}

/// Routes that had to change are kept for the next call. Where no route escapes the congestion,
/// looking again would only waste time, so it looks ever more rarely.
ClosedForm::Loads ClosedForm::loads(Network& network) {
  if (!loads_) loads_ = find_loads(Rivals::none);
  NetworkLoad* present = network.planned_load(Rivals::present);
  if (present != nullptr && is_congested(*present) && std::has_single_bit(++congested_calls_))
    loads_ = find_loads(Rivals::present);
  return loads_;
}

bool ClosedForm::is_congested(NetworkLoad& present) {
  const auto add = [&](double sign) {
    for (std::size_t part = 0; part < loads_->size(); ++part) {
      const double time = std::max(in_seconds(paces()[part].sending), 1e-12);
      present.add_demand((*loads_)[part].uses,
                         Bandwidth(sign * totals_.bytes_per_edge / totals_.payload_share / time));
    }
  };
  add(1);
  const bool congested = std::ranges::any_of(
      *loads_, [&](const Load& load) { return present.is_congested(load.uses); });
  add(-1);
  return congested;
}

}  // namespace fabricast
