#include "sim/network/resources.hpp"

#include <algorithm>
#include <utility>

namespace fabricast {
namespace {

int slot_count(const Device& device) {
  const PcieModel& pcie = device.model->pcie;
  return pcie.iommu.enabled ? pcie.iommu.walkers : pcie.tags.value_or(0);
}

}  // namespace

Resources::Resources(const Machine& machine) : machine_(machine) {
  built_.reserve(slots_of(machine, 0));
  for (DirectionId direction = 0; is_link(machine, direction); ++direction)
    built_.push_back({machine.capacity(direction), machine.link_model(direction).framing.weight()});
  for (const Device& device : machine.devices()) {
    const TranslationModel& translation = device.model->nic.translation;
    built_.push_back({translation.firmware_time > Duration(0)
                          ? translation.packet / translation.firmware_time
                          : device.model->memory.bandwidth});
  }
  if (std::ranges::any_of(machine.devices(), slot_count)) {
    for (const Device& device : machine.devices())
      built_.push_back({slot_weight / slot_time * std::max(slot_count(device), 1)});
  }
}

ResourceId Resources::first_failed(std::span<const Use> uses) const {
  if (speeds_.empty()) return no_resource;
  const auto failed =
      std::ranges::find(uses, 0.0, [this](const Use& use) { return speed(use.resource); });
  return failed == uses.end() ? no_resource : failed->resource;
}

Resources::Narrowest Resources::narrowest(std::span<const Use> uses) {
  if (weights_.empty()) weights_.resize(built_.size());
  for (const Use& use : uses) weights_[use.resource] += use.weight;
  Narrowest found;
  for (const Use& use : uses) {
    const double cost = std::exchange(weights_[use.resource], 0) /
                        (built_[use.resource].capacity.count() * running_speed(use.resource));
    if (cost > found.seconds_per_byte) found = {use.resource, cost};
  }
  return found;
}

double Resources::seconds_per_byte(std::span<const Use> uses) const {
  double most = 0;
  for (const Use& use : uses)
    most = std::max(most, use.weight / built_[use.resource].capacity.count());
  return most;
}

}  // namespace fabricast
