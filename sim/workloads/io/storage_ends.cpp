#include "sim/workloads/io/storage_ends.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>

namespace fabricast {
namespace {

std::vector<NodeId> nodes_from(NodeId first, std::size_t count) {
  std::vector<NodeId> nodes(count);
  std::iota(nodes.begin(), nodes.end(), first);
  return nodes;
}

std::vector<NodeId> all_nodes(const Machine& machine) {
  return nodes_from(0, machine.nodes().size());
}

std::vector<DeviceId> devices_in(const Machine& machine, const std::vector<NodeId>& nodes,
                                 DeviceKind wanted) {
  std::vector<DeviceId> devices;
  for (const NodeId node : nodes) {
    for (const DeviceId device : machine.devices_of(node, wanted)) devices.push_back(device);
  }
  return devices;
}

constexpr std::size_t max_storage_queues = 262'144;

DeviceId driver_host(Hardware& hardware, DeviceId device, const spec::Value& place) {
  const DeviceId host = hardware.routes().host_of(device);
  if (host != no_device) return host;
  place.fail(fmt::format("{} has no way to a CPU, which runs the driver; link it to one",
                         hardware.machine().name(device)));
}

/// Lays the clients and the drives along one line, and makes a queue wherever two overlap.
void stripe_evenly(std::span<const DeviceId> clients, std::span<const DeviceId> drives,
                   std::vector<StorageEnds>& ends) {
  const std::size_t per_client = drives.size();
  const std::size_t per_drive = clients.size();
  for (std::size_t at = 0; at < per_client * per_drive;) {
    const std::size_t client = at / per_client;
    const std::size_t drive = at / per_drive;
    const std::size_t next = std::min((client + 1) * per_client, (drive + 1) * per_drive);
    const auto fraction = [&](std::size_t place) {
      return static_cast<double>(place - client * per_client) / static_cast<double>(per_client);
    };
    ends.push_back({drives[drive], clients[client], fraction(at), fraction(next)});
    at = next;
  }
}

class StorageEndsReader {
 public:
  StorageEndsReader(Hardware& hardware, const spec::Value& value, const StorageLayout& layout)
      : hardware_(hardware), machine_(hardware.machine()), value_(value), layout_(layout) {}

  std::vector<StorageEnds> read() {
    const std::vector<DeviceId> drives = read_drives();
    const std::vector<DeviceId> clients =
        layout_.clients ? named_clients() : default_clients(drives);
    const std::size_t count = std::max(drives.size(), clients.size());
    bound(count, value_);
    std::vector<StorageEnds> ends;
    if (layout_.shards) ends = stripe_over_nearest(machine_, clients, drives);
    for (std::size_t i = 0; i < count && !layout_.shards; ++i)
      ends.push_back({drives[i * drives.size() / count], clients[i * clients.size() / count]});
    for (const StorageEnds& each : ends) check_storage_ends(hardware_, each, value_);
    return ends;
  }

 private:
  static void bound(std::size_t count, const spec::Value& place) {
    if (count <= max_storage_queues) return;
    place.fail(fmt::format(R"(this makes more than {} queues; name fewer in "from" and "to")",
                           max_storage_queues));
  }

  [[nodiscard]] DeviceKind kind(DeviceId device) const { return machine_.model(device).kind; }

  /// Those of a group, or one node. None when the name is a device's.
  [[nodiscard]] std::vector<NodeId> nodes_named(const std::string& name,
                                                const spec::Value& place) const {
    for (const NodeGroup& group : machine_.groups()) {
      if (!name.empty() && spec::same_name(group.name, name))
        return nodes_from(group.first_node, group.node_count);
    }
    const NodeId node = machine_.node_of(at_place(place, [&] { return machine_.find(name); }));
    if (spec::same_name(name, fmt::format("node{}", node))) return {node};
    return {};
  }

  static std::vector<std::string> names_at(const spec::Value& place) {
    auto names = spec::read<std::vector<std::string>>(place);
    if (names.empty()) place.fail_expecting("at least one device, node or group");
    return names;
  }

  [[nodiscard]] std::vector<DeviceId> read_drives() const {
    const spec::Value& place = layout_.drives;
    std::vector<DeviceId> drives;
    if (!place) {
      drives = all_drives(machine_);
      if (!drives.empty()) return drives;
      value_.fail(
          R"(the machine has no NVMe drive; use a node such as "nvme-4gpu", or add a group of "storage-server" nodes)");
    }
    for (const std::string& name : names_at(place)) {
      const std::vector<NodeId> nodes = nodes_named(name, place);
      const std::vector<DeviceId> found = nodes.empty()
                                              ? std::vector{machine_.find(name)}
                                              : devices_in(machine_, nodes, DeviceKind::nvme);
      if (found.empty() || kind(found[0]) != DeviceKind::nvme) {
        place.fail(fmt::format(R"({} {} no NVMe drive; name one such as "nvme0", or its node)",
                               spec::in_quotes(name), nodes.empty() ? "is" : "has"));
      }
      drives.insert(drives.end(), found.begin(), found.end());
      bound(drives.size(), place);
    }
    return drives;
  }

  /// Their GPUs, or else the sockets that hold their NICs.
  std::vector<DeviceId> clients_in(const std::vector<NodeId>& nodes) {
    std::vector<DeviceId> clients = devices_in(machine_, nodes, DeviceKind::gpu);
    if (!clients.empty() || layout_.memory == MemoryKind::gpu) return clients;
    for (const DeviceId nic : devices_in(machine_, nodes, DeviceKind::nic)) {
      const DeviceId host = hardware_.routes().host_of(nic);
      if (host != no_device && (clients.empty() || clients.back() != host)) clients.push_back(host);
    }
    return clients.empty() ? devices_in(machine_, nodes, DeviceKind::cpu) : clients;
  }

  /// All GPUs; or the nodes that have no drives; or each drive's own socket.
  std::vector<DeviceId> default_clients(const std::vector<DeviceId>& drives) {
    std::vector<DeviceId> clients = devices_in(machine_, all_nodes(machine_), DeviceKind::gpu);
    if (clients.empty() && layout_.memory == MemoryKind::gpu)
      value_["memory"].fail(R"(the machine has no GPU; use "host", or a node that has one)");
    if (clients.empty()) {
      std::vector<NodeId> nodes = all_nodes(machine_);
      std::erase_if(
          nodes, [&](NodeId node) { return !machine_.devices_of(node, DeviceKind::nvme).empty(); });
      clients = clients_in(nodes);
    }
    if (clients.empty()) clients = drives;
    for (DeviceId& client : clients) {
      if (layout_.memory == MemoryKind::host || kind(client) == DeviceKind::nvme)
        client = host_of(client);
    }
    return clients;
  }

  std::vector<DeviceId> named_clients() {
    const spec::Value& place = layout_.clients;
    std::vector<DeviceId> clients;
    for (const std::string& name : names_at(place)) {
      const std::vector<NodeId> nodes = nodes_named(name, place);
      const std::vector<DeviceId> found =
          nodes.empty() ? std::vector{machine_.find(name)} : clients_in(nodes);
      const auto suits = [&](DeviceId device) {
        return kind(device) == DeviceKind::gpu ||
               (kind(device) == DeviceKind::cpu && layout_.memory != MemoryKind::gpu);
      };
      if (found.empty() || !suits(found[0])) {
        place.fail(fmt::format("{} {} no {}; name one, or a node or group that has one",
                               spec::in_quotes(name), nodes.empty() ? "is" : "has",
                               layout_.memory == MemoryKind::gpu ? "GPU" : "GPU or CPU"));
      }
      for (const DeviceId device : found)
        clients.push_back(layout_.memory == MemoryKind::host ? host_of(device) : device);
      bound(clients.size(), place);
    }
    return clients;
  }

  DeviceId host_of(DeviceId device) { return driver_host(hardware_, device, value_); }

  Hardware& hardware_;
  const Machine& machine_;
  const spec::Value& value_;
  const StorageLayout& layout_;
};

}  // namespace

std::vector<StorageEnds> read_storage_ends(Hardware& hardware, const spec::Value& value,
                                           const StorageLayout& layout) {
  return StorageEndsReader(hardware, value, layout).read();
}

std::vector<DeviceId> all_drives(const Machine& machine) {
  return devices_in(machine, all_nodes(machine), DeviceKind::nvme);
}

std::vector<StorageEnds> stripe_over_nearest(const Machine& machine,
                                             std::span<const DeviceId> clients,
                                             std::span<const DeviceId> drives) {
  std::map<NodeId, std::vector<DeviceId>> drives_in;
  std::vector<DeviceId> shared_drives;
  for (const DeviceId drive : drives) {
    const NodeId node = machine.node_of(drive);
    drives_in[node].push_back(drive);
    if (machine.devices_of(node, DeviceKind::gpu).empty()) shared_drives.push_back(drive);
  }
  std::map<NodeId, std::vector<DeviceId>> clients_in;
  std::vector<DeviceId> remote_clients;
  for (const DeviceId client : clients) {
    const NodeId node = machine.node_of(client);
    (drives_in.contains(node) ? clients_in[node] : remote_clients).push_back(client);
  }
  std::vector<StorageEnds> ends;
  for (const auto& [node, local] : clients_in) stripe_evenly(local, drives_in[node], ends);
  stripe_evenly(remote_clients, shared_drives.empty() ? drives : shared_drives, ends);
  return ends;
}

void check_storage_ends(Hardware& hardware, const StorageEnds& ends, const spec::Value& place) {
  const DeviceId server = driver_host(hardware, ends.drive, place);
  driver_host(hardware, ends.client, place);
  const Machine& machine = hardware.machine();
  const bool local = machine.node_of(ends.drive) == machine.node_of(ends.client);
  at_place(place, [&] { hardware.path(local ? ends.drive : server, ends.client); });
}

}  // namespace fabricast
