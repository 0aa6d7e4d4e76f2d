#pragma once

#include <unordered_map>
#include <vector>

#include "base/containers/fifo.hpp"
#include "sim/network/packet/fabric.hpp"
#include "sim/network/packet/host_paths.hpp"
#include "sim/network/packet/queue_pair.hpp"

namespace fabricast::packet {

/// The NICs of all hosts. They cut messages into packets, send those as their congestion control
/// allows, acknowledge what comes, and repair what is lost. A port serves its queue pairs in turn.
class Nics final : public Endpoints {
 public:
  /// Hears of the pieces of messages.
  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void piece_left(std::uint32_t message, Time time, PortId waited_at) = 0;
    virtual void piece_arrived(std::uint32_t message, PortId waited_at) = 0;
  };

  Nics(const Parameters& parameters, std::uint64_t seed, TimingWheel& wheel, Packets& packets,
       Fabric& fabric, HostPaths& host_paths, PacketCounts& counts, Listener& listener);

  /// Sends so many bytes of `piece.message` on one queue pair of the connection, from `start` on.
  void send(const Connection& connection, int stream, Piece piece, std::int64_t bytes, Time start);
  /// Takes a piece off its queue pair, which has lost its route. Returns the bytes that it lacks.
  std::int64_t withdraw(PieceId id);
  /// Leaves out the last bytes of a piece that is being sent.
  void shorten(PieceId id, std::int64_t bytes);
  /// Lets the queue pairs that wait for a port choose again.
  void follow_routes();
  void handle(const Event& event);

  [[nodiscard]] const Pool<Piece>& pieces() const { return pieces_; }
  [[nodiscard]] const Pool<QueuePair>& queue_pairs() const { return pairs_; }
  [[nodiscard]] Bandwidth line_rate(HostId host) const { return hosts_[host].line_rate; }

  void feed(PortId port, int traffic_class) override;
  double departs(Packet& packet, Time end) override;
  void receive(PacketId id) override;
  void lose(PacketId id) override;

 private:
  struct Host {
    Bandwidth line_rate;  ///< That of all its cables.
    PortId only_port = no_port;
    std::int64_t backlog = 0;  ///< What it has received and its node has yet to take.
    Time busy_until;           ///< When its node will have taken that.
    Fifo<QueuePairId> askers;  ///< The senders that wait for its grants.
    Time next_grant;
  };

  // In nic_sender.cpp.
  QueuePairId idle_pair(const Connection& connection, int stream);
  Chain& ready(PortId port, int traffic_class);
  [[nodiscard]] std::int64_t next_payload(const QueuePair& pair) const;
  [[nodiscard]] bool may_send(const QueuePair& pair, std::int64_t payload) const;
  PortId port_for(QueuePair& pair);
  void schedule(QueuePairId id);
  PacketId next_packet(QueuePairId id, Time departure);
  void acknowledged(PacketId id);
  void report_loss(PacketId id, bool by_timeout);
  void go_to(QueuePair& pair, std::int64_t offset);
  void time_out(const Event& event);

  // In nic_receiver.cpp.
  void take(PacketId id);
  void land(PacketId id, bool was_kept);
  bool is_next_in_order(PacketId id);
  void report_holes(QueuePair& pair, Time sent);
  void complete(QueuePair& pair, PieceId id);
  void answer(PacketId id, Kind kind);

  // In congestion/rccc.cpp.
  void speculate(QueuePair& pair);
  void ask_for_grants(QueuePairId id);
  void grant(HostId receiver);

  const Parameters& parameters_;
  std::uint64_t seed_;
  TimingWheel& wheel_;
  Packets& packets_;
  Fabric& fabric_;
  HostPaths& host_paths_;
  PacketCounts& counts_;
  Listener& listener_;
  bool goes_back_;
  bool grants_;
  Duration timeout_;
  std::vector<Host> hosts_;
  Pool<QueuePair> pairs_;
  Pool<Piece> pieces_;
  std::unordered_map<std::uint64_t, QueuePairId> pairs_by_hash_;
  // The queue pairs that wait for a port are listed by their class, and then by that port.
  std::vector<std::vector<Chain>> ready_{traffic_classes};
};

}  // namespace fabricast::packet
