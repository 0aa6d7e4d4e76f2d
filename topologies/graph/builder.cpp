#include "topologies/graph/builder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "base/names.hpp"
#include "topologies/graph/limits.hpp"
#include "topologies/graph/names.hpp"

namespace fabricast {
namespace {

constexpr std::array<spec::Named<DeviceKind>, 10> roles_of_kinds{{
    {"GPU", DeviceKind::gpu},
    {"NIC", DeviceKind::nic},
    {"CXL memory", DeviceKind::cxl_memory},
    {"accelerator", DeviceKind::accelerator},
    {"drive", DeviceKind::nvme},
    {"host", DeviceKind::endpoint},
    {"NVSwitch", DeviceKind::nvswitch},
    {"PCIe switch", DeviceKind::pcie_switch},
    {"CPU", DeviceKind::cpu},
    {"switch", DeviceKind::network_switch},
}};

std::int32_t role_of_kind(DeviceKind kind) {
  const auto* const row = std::ranges::find(roles_of_kinds, kind, &spec::Named<DeviceKind>::value);
  return static_cast<std::int32_t>(row - roles_of_kinds.begin());
}

}  // namespace

void check_machine_size(std::int64_t devices, std::int64_t links, const spec::Value& place) {
  const auto check = [&](std::int64_t count, int limit, std::string_view what) {
    if (count <= limit) return;
    place.fail(
        fmt::format("the machine would have at least {} {}, and the limit is {}; use fewer nodes, "
                    "or a network with fewer switches and cables",
                    count, what, limit));
  };
  check(devices, limits::devices, "devices");
  check(links, limits::links, "links");
}

MachineBuilder::MachineBuilder() {
  for (const auto& role : roles_of_kinds) role_id(std::string(role.name));
}

void MachineBuilder::make_room(std::int64_t devices, std::int64_t links, const spec::Value& place) {
  devices += std::ssize(machine_.devices_);
  links += std::ssize(machine_.links_);
  check_machine_size(devices, links, place);
  machine_.devices_.reserve(devices);
  machine_.links_.reserve(links);
}

void MachineBuilder::add_nodes(std::string group_name, const NodeLayout& layout, int count) {
  NodeGroup group{.name = std::move(group_name),
                  .node_name = layout.name,
                  .first_node = static_cast<NodeId>(machine_.nodes_.size()),
                  .node_count = count};
  for (const NodeLayout::Member& member : layout.devices) {
    group.device_names.push_back(member.name);
    if (member.is_host) ++group.hosts_per_node;
    machine_.models_.push_back(member.model);
  }

  std::vector<Link> links;
  for (const NodeLayout::Wire& wire : layout.links) {
    const std::int32_t wire_class = link_class(role_of_kind(layout.devices[wire.a].model->kind),
                                               role_of_kind(layout.devices[wire.b].model->kind),
                                               add_link_model(layout.link_models[wire.model]));
    links.push_back({wire.a, wire.b, wire_class, wire.count});
  }

  for (int i = 0; i < count; ++i) {
    const Node node{.group = static_cast<std::int32_t>(machine_.groups_.size()),
                    .first_device = static_cast<DeviceId>(machine_.devices_.size()),
                    .device_count = static_cast<std::int32_t>(layout.devices.size()),
                    .first_link = static_cast<LinkId>(machine_.links_.size()),
                    .link_count = static_cast<std::int32_t>(links.size())};
    add_node_devices(layout);
    for (Link link : links) {
      link.a += node.first_device;
      link.b += node.first_device;
      machine_.links_.push_back(link);
    }
    machine_.nodes_.push_back(node);
  }
  machine_.groups_.push_back(std::move(group));
  machine_.first_network_switch_ = static_cast<DeviceId>(machine_.devices_.size());
  machine_.first_network_link_ = static_cast<LinkId>(machine_.links_.size());
}

void MachineBuilder::add_node_devices(const NodeLayout& layout) {
  for (const NodeLayout::Member& member : layout.devices) {
    Device device{member.model.get(), static_cast<NodeId>(machine_.nodes_.size())};
    if (member.is_host) {
      device.host = static_cast<HostId>(machine_.hosts_.size());
      machine_.hosts_.push_back(static_cast<DeviceId>(machine_.devices_.size()));
    }
    machine_.devices_.push_back(device);
    device_roles_.push_back(role_of_kind(member.model->kind));
  }
}

DeviceId MachineBuilder::add_switches(const std::string& name, const std::string& role, int count,
                                      const DeviceModel& model) {
  return add_switch_row({.name = name, .count = count}, role_id(role),
                        std::make_shared<const DeviceModel>(model));
}

DeviceId MachineBuilder::add_named_switch(const std::string& name,
                                          std::shared_ptr<const DeviceModel> model) {
  return add_switch_row({.name = name, .numbered = false}, role_of_kind(DeviceKind::network_switch),
                        std::move(model));
}

DeviceId MachineBuilder::add_switch_row(Machine::SwitchRow row, RoleId role,
                                        std::shared_ptr<const DeviceModel> model) {
  row.first = static_cast<DeviceId>(machine_.devices_.size());
  machine_.devices_.insert(machine_.devices_.end(), row.count, Device{model.get()});
  device_roles_.insert(device_roles_.end(), row.count, role);
  machine_.models_.push_back(std::move(model));
  machine_.switch_row_by_name_.emplace(lower_case(row.name), machine_.switch_rows_.size());
  return machine_.switch_rows_.emplace_back(std::move(row)).first;
}

MachineBuilder::ModelId MachineBuilder::add_link_model(const LinkModel& model, const Cable& cable) {
  const ModelKey key{
      model.name,           model.family,     model.lanes,      model.lane_rate,
      model.coding,         data_rate(model), model.efficiency, model.framing.max_payload,
      model.framing.header, model.latency,    cable.span};
  const auto [entry, added] = model_ids_.emplace(key, static_cast<ModelId>(link_models_.size()));
  if (added) link_models_.push_back({.model = model, .cable = cable});
  return entry->second;
}

LinkId MachineBuilder::connect(DeviceId a, DeviceId b, ModelId model, int count) {
  machine_.links_.push_back({a, b, link_class(device_roles_[a], device_roles_[b], model), count});
  return static_cast<LinkId>(machine_.links_.size() - 1);
}

Machine MachineBuilder::finish() && {
  tell_spans_apart();
  machine_.index_links();
  return std::move(machine_);
}

void MachineBuilder::tell_spans_apart() {
  std::map<std::string, std::set<CableSpan>> spans;
  for (const LinkClass& each : machine_.link_classes_) spans[each.name].insert(each.cable.span);
  for (LinkClass& each : machine_.link_classes_) {
    if (spans[each.name].size() == 1) continue;
    each.name += fmt::format(" ({})", spec::name_of(cable_span_names, each.cable.span));
  }
}

MachineBuilder::RoleId MachineBuilder::role_id(const std::string& role) {
  const auto [entry, added] = role_ids_.emplace(role, static_cast<RoleId>(role_names_.size()));
  if (added) role_names_.push_back(role);
  return entry->second;
}

std::int32_t MachineBuilder::link_class(RoleId a, RoleId b, ModelId model) {
  if (b < a) std::swap(a, b);
  std::vector<LinkClass>& classes = machine_.link_classes_;
  const auto [entry, added] =
      class_ids_.try_emplace({a, b, model}, static_cast<std::int32_t>(classes.size()));
  if (added)
    classes.emplace_back(link_models_[model]).name = role_names_[a] + " to " + role_names_[b];
  return entry->second;
}

}  // namespace fabricast
