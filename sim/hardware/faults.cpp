#include "sim/hardware/faults.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/quantity_text.hpp"

namespace fabricast {

void Faults::schedule(std::vector<Fault> faults) {
  if (faults.empty()) return;
  faults_ = std::move(faults);
  std::stable_sort(faults_.begin(), faults_.end(),
                   [](const Fault& a, const Fault& b) { return a.at < b.at; });
  for (const Fault& fault : faults_) {
    if (!fault.link) of_device_[fault.device].push_back(fault);
  }
  network_.expect_changes();
  apply_due();
}

/// All the faults of an instant act together, so that traffic never sees only some of them.
void Faults::apply_due() {
  std::vector<SpeedChange> speeds;
  std::set<LinkId> changed;
  std::map<Duration, std::set<LinkId>> to_tell;
  for (; pending() > 0 && faults_[applied_].at <= engine_.now(); ++applied_) {
    const Fault& fault = faults_[applied_];
    std::set<LinkId> links;
    apply(fault, links, speeds);
    changed.insert(links.begin(), links.end());
    if (fault.up) to_tell[fault.reroute_after].merge(links);
  }
  for (const LinkId link : changed)
    speeds.insert(speeds.end(),
                  {{forward(link), speed_of(link)}, {reverse(forward(link)), speed_of(link)}});
  if (Reservations* folded = network_.reservations()) folded->evict_on(speeds);
  const bool regroups = tell_speeds(changed);
  const auto at_once = to_tell.extract(Duration(0));
  if (at_once) tell_routes(at_once.mapped());
  if (!speeds.empty()) network_.change(speeds, regroups || !at_once.empty());
  for (const auto& later : to_tell) {
    engine_.in_background(engine_.now() + later.first, [this, links = later.second] {
      tell_routes(links);
      network_.change({}, true);
    });
  }
  if (pending() > 0) engine_.in_background(faults_[applied_].at, [this] { apply_due(); });
}

void Faults::apply(const Fault& fault, std::set<LinkId>& links, std::vector<SpeedChange>& speeds) {
  Condition& condition = fault.link ? links_[*fault.link] : devices_[fault.device];
  condition = {fault.up.value_or(condition.up), fault.scale.value_or(condition.scale)};
  if (fault.link) {
    links.insert(*fault.link);
    return;
  }
  for (const DirectionId direction : machine_.leaving(fault.device))
    links.insert(link_of(direction));
  speeds.push_back({memory_of(machine_, fault.device), condition.scale});
}

double Faults::speed_of(LinkId link) {
  const Condition& own = links_[link];
  const Condition& a = devices_[machine_.links()[link].a];
  const Condition& b = devices_[machine_.links()[link].b];
  return own.up && a.up && b.up ? own.scale * std::min(a.scale, b.scale) : 0;
}

/// Returns whether routing takes any notice.
bool Faults::tell_speeds(const std::set<LinkId>& links) {
  if (std::ranges::none_of(links, [this](LinkId link) { return routes_.sees_speed_of(link); }))
    return false;
  if (Reservations* folded = network_.reservations()) folded->evict_all();
  for (const LinkId link : links) routes_.set_link_speed(link, speed_of(link));
  return true;
}

void Faults::tell_routes(const std::set<LinkId>& links) {
  // Folded collectives must open while the routes are still those that they have used.
  if (Reservations* folded = network_.reservations()) folded->evict_all();
  for (const LinkId link : links) routes_.set_link_up(link, speed_of(link) > 0);
}

std::span<const Fault> Faults::faults_of(DeviceId device) const {
  const auto found = of_device_.find(device);
  return found == of_device_.end() ? std::span<const Fault>() : found->second;
}

void Faults::require_up(DeviceId device, Time end) const {
  const Fault* failure = nullptr;
  for (const Fault& fault : faults_of(device)) {
    if (!fault.up) continue;
    if (fault.at > engine_.now() && (failure != nullptr || fault.at >= end)) break;
    failure = *fault.up ? nullptr : &fault;
  }
  if (failure == nullptr) return;
  throw SimulationError(fmt::format("{} has work to do, but is down from {}", machine_.name(device),
                                    spec::to_text(failure->at.since_start())));
}

double Faults::speed_now(DeviceId device) const {
  double scale = 1;
  for (const Fault& fault : faults_of(device)) {
    if (fault.at <= engine_.now()) scale = fault.scale.value_or(scale);
  }
  return scale;
}

std::optional<Time> Faults::next_fault(DeviceId device) const {
  for (const Fault& fault : faults_of(device)) {
    if (fault.at > engine_.now()) return fault.at;
  }
  return std::nullopt;
}

Duration Faults::stretch(DeviceId device, Duration work) const {
  Time time = engine_.now();
  double scale = 1;
  for (const Fault& fault : faults_of(device)) {
    if (!fault.scale) continue;
    if (fault.at > time) {
      if (time + work / scale <= fault.at) break;
      work -= (fault.at - time) * scale;
      time = fault.at;
    }
    scale = *fault.scale;
  }
  return time - engine_.now() + work / scale;
}

}  // namespace fabricast
