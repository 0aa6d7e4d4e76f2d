#include "sim/workloads/placement.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

namespace fabricast {
namespace {

/// The devices of one node that can hold a rank.
struct Room {
  std::vector<DeviceId> gpus;
  std::vector<DeviceId> cpus;  ///< Starting with the one nearest to the first NIC.
  int cores = 0;
  bool ideal = false;
};

Room room_in(Hardware& hardware, NodeId node) {
  const Machine& machine = hardware.machine();
  Room room{machine.devices_of(node, DeviceKind::gpu), machine.devices_of(node, DeviceKind::cpu)};
  if (const auto endpoints = machine.devices_of(node, DeviceKind::endpoint);
      !endpoints.empty() && room.gpus.empty()) {
    return {endpoints, endpoints, most_ranks, true};
  }
  for (const DeviceId cpu : room.cpus) room.cores += machine.model(cpu).cpu.cores;
  if (const auto nics = machine.devices_of(node, DeviceKind::nic); !nics.empty()) {
    const auto nearest =
        std::find(room.cpus.begin(), room.cpus.end(), hardware.routes().host_of(nics[0]));
    if (nearest != room.cpus.end()) std::rotate(room.cpus.begin(), nearest, room.cpus.end());
  }
  return room;
}

void seat_node(Hardware& hardware, NodeId node, const Room& room, int count,
               std::vector<Seat>& seats) {
  std::map<DeviceId, int> on_host;
  for (int place = 0; place < count; ++place) {
    Seat seat{.node = node};
    if (room.ideal) {
      seat.host = seat.gpu = room.gpus[place % room.gpus.size()];
    } else if (count <= std::ssize(room.gpus)) {
      seat.gpu = room.gpus[place];
      seat.host = hardware.routes().host_of(seat.gpu);
      if (seat.host == no_device) seat.host = seat.gpu;  // A node of GPUs alone.
    } else {
      seat.host = room.cpus[place * room.cpus.size() / count];
    }
    seat.place_on_host = on_host[seat.host]++;
    seats.push_back(seat);
  }
}

void require_room(const Room& room, int count, bool need_gpus, NodeId node,
                  const spec::Value& place) {
  const bool by_gpus = need_gpus && !room.ideal;
  const int most = by_gpus ? static_cast<int>(room.gpus.size())
                           : std::max(room.cores, static_cast<int>(room.gpus.size()));
  if (count <= most) return;
  place.fail(fmt::format("node{} has {}, and each rank needs its own; use at most {}", node,
                         counted(most, by_gpus ? "GPU" : "core"), most));
}

}  // namespace

void Placement::describe(spec::Fields& fields) {
  fields.add("ranks", ranks, "How many ranks take part; by default all that fit")
      .at_least(1)
      .at_most(most_ranks);
  fields
      .add("ranks_per_node", ranks_per_node, "By default one a GPU, or one where a node has no GPU")
      .at_least(1)
      .at_most(1 << 16);
}

std::vector<Seat> Placement::seats(const Stage& stage, const spec::Value& workload,
                                   bool need_gpus) const {
  const Machine& machine = stage.hardware.machine();
  const std::int64_t wanted =
      ranks ? *ranks
            : (ranks_per_node ? std::nullopt : stage.system.gpus_asked).value_or(most_ranks + 1);
  std::vector<Seat> seats;
  for (NodeId node = 0; node < std::ssize(machine.nodes()) && std::ssize(seats) < wanted; ++node) {
    const Room room = room_in(stage.hardware, node);
    if (room.gpus.empty() && (need_gpus || room.cpus.empty())) {
      stage.note(fmt::format("Nodes without a {} hold no rank.", need_gpus ? "GPU" : "processor"));
      continue;
    }
    const int count = ranks_per_node.value_or(std::max(1, static_cast<int>(room.gpus.size())));
    require_room(room, count, need_gpus, node, workload["ranks_per_node"]);
    seat_node(stage.hardware, node, room, count, seats);
  }
  if (seats.empty()) {
    workload.fail(
        need_gpus
            ? R"(it needs GPUs and the system has none; use a node with GPUs, or "library": "mpi" with "memory": "host")"
            : "the system has no processor to run it; give the node a CPU or a GPU");
  }
  if (ranks && std::ssize(seats) < *ranks) {
    workload["ranks"].fail(fmt::format("the system has room for {}; use at most that, or add nodes",
                                       counted(std::ssize(seats), "rank")));
  }
  if (std::ssize(seats) > wanted) seats.resize(wanted);
  if (std::ssize(seats) > most_ranks)
    workload.fail(fmt::format(R"(more than {} ranks; limit them with "ranks")", most_ranks));
  return seats;
}

bool has_gpus(const Machine& machine) {
  return std::any_of(machine.devices().begin(), machine.devices().end(), [](const Device& device) {
    return device.model->kind == DeviceKind::gpu || device.model->kind == DeviceKind::endpoint;
  });
}

void require_connected(const Stage& stage, std::span<const Seat> seats, const spec::Value& place) {
  at_place(place, [&] {
    for (std::size_t rank = 1; rank < seats.size(); ++rank) {
      if (seats[rank].node != seats[rank - 1].node)
        stage.hardware.path(seats[0].device(), seats[rank].device());
    }
  });
}

bool fully_wired(const Stage& stage, std::span<const Seat> seats, MemoryKind memory) {
  // The nodes of a group are alike, and none has more ranks than its first.
  std::set<DeviceId> places;
  const Machine& machine = stage.hardware.machine();
  for (const Seat& seat : seats) {
    if (seat.node == machine.groups()[machine.nodes()[seat.node].group].first_node)
      places.insert(seat.place(memory));
  }
  for (const DeviceId from : places) {
    for (const DeviceId to : places) {
      const bool neighbours = from != to && machine.node_of(from) == machine.node_of(to);
      if (neighbours && stage.hardware.routes().distance(from, to) < 0) return false;
    }
  }
  return true;
}

std::string describe_ranks(const Machine& machine, std::span<const Seat> seats, MemoryKind memory) {
  const bool gpus =
      memory == MemoryKind::gpu && machine.model(seats[0].device()).kind == DeviceKind::gpu;
  return counted(std::ssize(seats), gpus ? "GPU" : "rank");
}

}  // namespace fabricast
