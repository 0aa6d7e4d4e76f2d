#pragma once

#include <map>
#include <span>
#include <vector>

#include "base/random.hpp"
#include "sim/network/packet/forwarding.hpp"
#include "sim/network/packet/port.hpp"
#include "sim/network/packet/timing_wheel.hpp"
#include "sim/network/packet_counts.hpp"

namespace fabricast::packet {

/// What the fabric tells the NICs at its edge.
class Endpoints {
 public:
  virtual ~Endpoints() = default;

  /// The port could take another packet of this class from its NIC.
  virtual void feed(PortId port, int traffic_class) = 0;
  /// A packet that was injected begins to leave, and will have left by `end`. Returns the part of
  /// the line rate that its sender's software reaches.
  virtual double departs(Packet& packet, Time end) = 0;
  /// The packet is at its destination. One of data takes up the buffer there until `release`.
  virtual void receive(PacketId id) = 0;
  virtual void lose(PacketId id) = 0;
};

/// The cables and switches between the NICs. A switch queues packets at its output ports, and
/// counts them by the port on which they came in, for its flow control.
class Fabric {
 public:
  Fabric(const System& system, const Parameters& parameters, std::uint64_t seed, TimingWheel& wheel,
         Packets& packets, PacketCounts& counts);

  void attach(Endpoints& endpoints) { endpoints_ = &endpoints; }
  void handle(const Event& event);
  /// Fetches into the cache what the next events will read.
  void prefetch();

  [[nodiscard]] const Machine& machine() const { return machine_; }
  Forwarding& forwarding() { return forwarding_; }
  std::span<Port> ports() { return ports_; }
  /// The port by which a packet leaves a device, or `no_port` if there is no way.
  PortId route(DeviceId at, Packet& packet);

  [[nodiscard]] bool can_inject(PortId port, int traffic_class) const {
    return !ports_[port].is_dead &&
           (ports_[port].waiting & bit(traffic_class * queues_per_class + injection)) == 0;
  }
  /// When a packet that is injected now would begin to leave, if the port served nothing else.
  [[nodiscard]] Time next_departure(PortId port) const {
    return std::max(wheel_.now(), ports_[port].free_at);
  }
  /// The packet's queue is lane 0 of its class.
  void inject(PortId port, PacketId id);
  /// Sends a packet that is no data from a host.
  void reply(PacketId id);
  /// A packet that was received has to wait in its NIC, which has this `backlog`. Returns false if
  /// there is no room, and the packet has then been trimmed or lost.
  bool keep(PacketId id, std::int64_t backlog);
  /// A packet of data has left the device that it came to. `was_kept` says whether it waited there.
  void release(const Packet& packet, bool was_kept) {
    if (flow_control_ == FlowControl::credits || (was_kept && flow_control_ == FlowControl::pfc))
      free_buffer(packet, was_kept);
  }

  /// `speed` is a part of the cable's rate. With zero, it loses what it holds and what comes.
  void set_speed(PortId port, double speed);
  /// Ports that wait for each other in a circle, if there are any.
  [[nodiscard]] std::vector<PortId> deadlock() const;
  [[nodiscard]] Duration paused(PortId port) const;

 private:
  static std::uint64_t bit(int queue) { return std::uint64_t{1} << queue; }
  [[nodiscard]] std::int64_t bytes_of(const Packet& packet) const {
    return packet.size + parameters_.header;
  }
  Queue& queue(PortId port, int index) {
    if (queues_[index].empty()) queues_[index].resize(ports_.size());
    return queues_[index][port];
  }
  void add_port(DirectionId direction, const std::vector<int>& heights);

  // In fabric_routing.cpp.
  static PortId hashed(std::span<const PortId> ports, const Packet& packet, DeviceId at) {
    return ports.size() == 1 ? ports[0] : ports[spec::mix(packet.entropy, at) % ports.size()];
  }
  [[nodiscard]] Duration load(PortId port) const;
  PortId least_loaded(std::span<const PortId> ports, std::uint64_t hash) const;
  PortId choose(DeviceId at, Packet& packet, std::span<const PortId> ports);
  PortId consider_detour(DeviceId at, Packet& packet, PortId minimal);

  // In fabric.cpp.
  [[nodiscard]] PacketId likely_next(std::uint32_t port) const;
  void arrive(PacketId id);
  void send_data(PortId out, PacketId id);
  void send_control(PortId out, PacketId id);
  void enqueue(PortId out, int index, PacketId id);
  void wake(PortId port);
  void serve(PortId id);
  void note_wait(PortId id, const Queue& lane, Packet& packet);
  void transmit(PortId id, PacketId packet_id);
  void lose(PacketId id);

  // In fabric_buffers.cpp.
  bool admit(PortId out, PacketId& id);
  void turn_away(PortId out, PacketId id);
  bool take_buffer(const Packet& packet);
  void free_buffer(const Packet& packet, bool was_kept);
  [[nodiscard]] std::int64_t xoff_of(const Port& in, const Buffering& buffering) const;
  void signal(PortId port, EventKind kind, QueueIndex index, std::int64_t amount);
  void spend_credits(PortId id, const Packet& packet);
  void return_credits(const Event& event);
  void set_blocked(PortId id, QueueIndex index, bool blocked);
  void mark(Port& port, const Queue& queue, Packet& packet);
  void stamp(Port& port, Packet& packet) const;

  const Machine& machine_;
  const Parameters& parameters_;
  FlowControl flow_control_;
  TimingWheel& wheel_;
  Packets& packets_;
  PacketCounts& counts_;
  Forwarding forwarding_;
  spec::Random random_;
  Endpoints* endpoints_ = nullptr;
  int adaptive_lanes_;  // A packet in a later lane keeps to its static route.
  std::map<std::tuple<const DeviceModel*, std::int32_t, int>, Buffering> bufferings_;
  std::vector<Port> ports_;
  // These are listed by their index, which has none until it is used, and then by their port.
  std::vector<std::vector<Queue>> queues_{traffic_classes * queues_per_class};
  std::vector<std::int64_t> device_bytes_;  // What each device holds in all its queues.
};

}  // namespace fabricast::packet
