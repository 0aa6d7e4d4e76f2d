#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "sim/network/resources.hpp"
#include "topologies/routing/routes.hpp"

namespace fabricast {

/// The traffic of one queue pair between two ports, each of which is a NIC or an ideal endpoint.
struct Connection {
  DeviceId from_port = no_device;
  DeviceId to_port = no_device;
  std::uint64_t queue_pair = 0;  ///< ECMP hashes it together with the ports.
  double efficiency = 1;  ///< The part of a NIC's line rate that the sender's software reaches.
  int queue_pairs = 1;    ///< So many, numbered from `queue_pair` on, each carry an equal part.
  std::uint8_t traffic_class = 0;  ///< With packets, each class has queues of its own.
};

/// The part of a path that lies between two ports, where the network chooses the cables.
struct NetworkPart {
  Connection connection;
  Duration latency;        ///< The part of the path's wire latency that is spent here.
  std::int32_t first = 0;  ///< The index of its first leg.
  std::int32_t end = 0;
};

/// One resource of a path, and what a message costs there.
struct Leg {
  ResourceId resource = 0;
  std::int32_t subflow = Use::every_subflow;
  double fraction = 1;
  Framing framing;
  bool requests_only = false;  ///< Whether it carries only the requests of a read.
  double efficiency = 1;     ///< The part of the resource's rate that this kind of traffic reaches.
  bool adds_latency = true;  ///< Not so for requests that were timed before the bytes set out.
  double cable_share = 1;    ///< As in `Hop`.

  [[nodiscard]] Use use(Bytes size) const;
  /// Returns the use by a message of many packets.
  [[nodiscard]] Use steady_use() const;
};

/// Everything between one memory and another.
struct Path {
  std::vector<Leg> legs;
  Duration wire_latency;    ///< Of links and of what forwards between them.
  Duration device_latency;  ///< What NICs and the target's memory add.
  /// A NIC holds a whole packet before it sends it on, so the first one is serialised again.
  Bandwidth store_and_forward = unlimited_bandwidth;
  Bytes packet;
  /// What the requests that its reader keeps in flight allow one transfer.
  Bandwidth max_rate = unlimited_bandwidth;
  /// Where a timeline shows the message: the NICs when it crosses the network, else the two ends.
  DeviceId sender = no_device;
  DeviceId receiver = no_device;
  bool crosses_network = false;
  /// It is empty inside a node, and on the fixed cables of a reduction in switches.
  std::optional<NetworkPart> network;
  /// Finds the path between the same ends after a fault. It is set only where faults may come.
  std::function<Path()> find_again;

  [[nodiscard]] Duration latency() const { return wire_latency + device_latency; }
  [[nodiscard]] Duration latency(Bytes size) const {
    return latency() + std::min(size, packet) / store_and_forward;
  }
  void set_traffic_class(std::uint8_t traffic_class) {
    if (network) network->connection.traffic_class = traffic_class;
  }
  /// Leaves only the latency of links and of what forwards between them.
  void drop_device_latency() {
    device_latency = {};
    packet = {};
  }
};

/// Whether a route inside a node joins two PCIe devices by way of a socket.
bool crosses_root_complex(const Machine& machine, const Route& route);

/// How a device moves bytes along a route inside its node.
struct Dma {
  /// Whether it is at the route's end and asks for them. Otherwise it posts them from the start.
  bool reads = false;
  Bytes window;          ///< The span of the addresses that it uses again and again.
  Bytes largest_packet;  ///< That of a kernel's stores; zero for a DMA engine.
  double efficiency = 1;
  double new_pages = 1;  ///< The part of its transfers that start on another page than the last.
  bool bare = false;     ///< Whether reads send requests even if the device does not describe them.
  /// Whether the reads are a kernel's loads, each of which asks for one packet over any link. The
  /// time that their requests travel is part of the path.
  bool by_loads = false;
};

/// The socket that translates the addresses of this DMA, or `no_device`.
DeviceId iommu_on(const Machine& machine, const Route& route, bool reads);
/// The time from a request's leaving the reader, at the route's end, until the first byte is back.
Duration read_round_trip(const Machine& machine, const Route& route);

/// Assembles a path from routes, in the order in which the bytes travel.
class PathBuilder {
 public:
  PathBuilder(const Machine& machine, DeviceId from);

  /// `largest_packet`, if given, cuts packets shorter than the links would.
  PathBuilder& follow(const Route& route, Bytes largest_packet = Bytes(0), double efficiency = 1);
  /// Follows a route whose cables the network has chosen for a connection. The ports are those at
  /// which the route enters and leaves the network.
  PathBuilder& cross(const Route& route, const Connection& connection);
  /// Follows a route as PCIe transactions, with every limit that they meet: the sizes of packets,
  /// read tags, the IOMMU, and the rate at which a GPU answers a NIC. The time until a read's first
  /// request arrives is left out.
  PathBuilder& follow_dma(const Route& route, const Dma& dma);
  /// The bytes rest in a buffer of this device on their way.
  PathBuilder& stage_in(DeviceId device);
  /// `buffer` is the size of what a NIC writes there, for its TLB. Bare transfers have none, and
  /// are not translated.
  Path end_at(DeviceId to, std::optional<Bytes> buffer = Bytes(0));

 private:
  void add_hop(const Hop& hop, Bytes largest_packet, double efficiency);
  void note_cable(const Hop& hop, Duration latency_before);
  void add_memory(DeviceId device);
  void add_requests(const Route& route, Bytes request, bool by_loads);
  void add_waits(const Route& route, const Dma& dma, Bytes request);
  void add_slots(DeviceId owner, int slots, Bytes unit, Duration held);
  void add_pool_reads(const DeviceModel& reader);
  void add_translation(const DeviceModel& target, Bytes buffer);

  const Machine& machine_;
  Path path_;
  NetworkPart cables_;
  Duration before_cables_;     // The wire latency up to the first cable.
  bool in_network_ = false;    // Whether the last hop was a link of the network.
  DeviceId pool_ = no_device;  // The shared memory that the bytes pass through,
  Duration until_pool_;        // and the latency up to there.
  bool over_pcie_ = false;
  Duration io_latency_;  // What the sockets add where the bytes start, rest and end.
  Duration io_passed_;   // What passing a root complex towards another socket has paid of that.
  LinkFamily last_family_ = LinkFamily::generic;
};

}  // namespace fabricast
