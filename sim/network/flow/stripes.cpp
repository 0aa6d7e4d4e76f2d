#include "sim/network/flow/stripes.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace fabricast {

void Stripes::find_in(const Node& node) {
  const Machine& machine = resources_.machine();
  const auto is_switch = [&](DeviceId each) {
    return machine.model(each).kind == DeviceKind::nvswitch;
  };
  std::size_t switches = 0;
  std::map<DeviceId, std::vector<DirectionId>> into_switches;
  for (DeviceId device = node.first_device; device < node.first_device + node.device_count;
       ++device) {
    switches += static_cast<std::size_t>(is_switch(device));
    for (const DirectionId direction : machine.leaving(device)) {
      if (is_switch(machine.target(direction))) into_switches[device].push_back(direction);
    }
  }
  for (const auto& [device, stripes] : into_switches) {
    const auto is_like_first = [&, first = stripes[0]](DirectionId each) {
      return machine.capacity(each) == machine.capacity(first);
    };
    if (is_switch(device) || stripes.size() != switches ||
        !std::ranges::all_of(stripes, is_like_first))
      return;
  }
  for (const auto& [device, stripes] : into_switches) {
    for (const DirectionId stripe : stripes) {
      first_stripes_[stripe] = stripes[0];
      first_stripes_[reverse(stripe)] = reverse(stripes[0]);
    }
  }
}

/// After a fault, a stripe may have another speed or another share than the first.
std::span<const Use> Stripes::thin_out(std::span<const Use> uses) {
  if (first_stripes_.empty()) {
    first_stripes_.resize(forward(resources_.machine().first_network_link()));
    std::iota(first_stripes_.begin(), first_stripes_.end(), 0);
    weights_.resize(first_stripes_.size());
    for (const Node& node : resources_.machine().nodes()) find_in(node);
  }
  kept_.clear();
  for (const Use& use : uses) {
    if (use.resource >= std::ssize(first_stripes_)) {
      kept_.push_back(use);
      continue;
    }
    const DirectionId first = first_stripes_[use.resource];
    if (std::abs(weights_[first] - use.weight) <= 1e-9 * use.weight &&
        resources_.speed(first) == resources_.speed(use.resource))
      continue;
    weights_[use.resource] = use.weight;
    kept_.push_back(use);
  }
  for (const Use& use : kept_) {
    if (use.resource < std::ssize(weights_)) weights_[use.resource] = 0;
  }
  return kept_;
}

}  // namespace fabricast
