#include "sim/network/packet/packet_network.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/error.hpp"
#include "sim/network/packet/congestion_story.hpp"
#include "sim/network/packet/port_sampler.hpp"
#include "sim/network/packet/steady_state.hpp"
#include "topologies/routing/cable_groups.hpp"

namespace fabricast {
namespace packet {
namespace {

/// A message between two NICs.
struct Message {
  /// What it takes of one node, for so many bytes of packets.
  struct End {
    HostPaths::Id path = none;
    std::int64_t bytes = 0;
    Bandwidth rate;
  };

  Transfers::Ticket ticket = 0;
  int unsent_pieces = 0;
  int missing_pieces = 0;
  PortId waited_at = no_port;
  bool has_left = false;
  End source;
  End target;
  /// The engine's times before which its own limits and its nodes let it neither leave nor arrive.
  Time earliest_leaving;
  Time earliest_arrival;
  Duration beyond_cables;  ///< The latency of the nodes and the software, which packets do not see.
  Time start;
  Time left;
  std::unique_ptr<PreparedMessage> whole;  ///< It is kept only for a timeline or for faults.
};

class PacketNetwork final : public Network, private PacketModel, private Nics::Listener {
 public:
  PacketNetwork(Engine& engine, const System& system, Routes& routes,
                std::unique_ptr<Network> nodes, std::uint64_t seed, bool fast_forward, Trace* trace)
      : Network(system.machine, routes),
        engine_(engine),
        machine_(system.machine),
        nodes_(std::move(nodes)),
        trace_(trace),
        parameters_(system),
        fabric_(system, parameters_, seed, wheel_, packets_, counts_),
        nics_(parameters_, seed, wheel_, packets_, fabric_, host_paths_, counts_, *this) {
    counters_.regroup(std::make_shared<CableGroups>());
    if (fast_forward) steady_state_.emplace(parameters_, wheel_, fabric_, nics_, counts_);
    if (trace != nullptr) sampler_.emplace(*trace, wheel_, fabric_, counts_);
    engine.attach(*this);
  }

  void send(const PreparedMessage& message, Callback sent, Callback arrived) override {
    if (stays_a_flow(message)) return nodes_->send(message, std::move(sent), std::move(arrived));
    begin(transfers_.open(message.alone, std::move(sent), std::move(arrived)), message);
  }
  void send(const PreparedMessage& message, TransferListener& listener,
            TransferListener::Token token) override {
    if (stays_a_flow(message)) return nodes_->send(message, listener, token);
    begin(transfers_.open(message.alone, listener, token, false), message);
  }

  void expect_changes() override {
    Network::expect_changes();
    nodes_->expect_changes();
  }

  void change(std::span<const SpeedChange> speeds, bool reroute) override {
    nodes_->change(speeds, reroute);
    host_paths_.follow_speeds();
    if (reroute) fabric_.forwarding().follow(routes_);
    for (const SpeedChange& each : speeds) {
      resources_.set(each);
      if (is_cable(each.resource))
        fabric_.set_speed(fabric_.forwarding().port_of(each.resource), each.speed);
    }
    if (reroute) take_new_routes();
    if (steady_state_) steady_state_->disturb();
  }

  [[nodiscard]] std::int64_t transfers_ended() const override {
    return transfers_.ended() + nodes_->transfers_ended();
  }
  void watch_loads() override { nodes_->watch_loads(); }
  void watch_memory(DeviceId device, std::function<void(Bandwidth load)> changed) override {
    nodes_->watch_memory(device, std::move(changed));
  }
  [[nodiscard]] Bandwidth load(ResourceId resource) const override {
    return nodes_->load(resource);
  }

  std::span<const Carried> carried() override {
    if (std::exchange(counted_hops_, counts_.hops) != counts_.hops) count_cables();
    return Network::carried();
  }

  std::optional<PacketSummary> packet_summary() override {
    if (sampler_) sampler_->sample(engine_.now());
    return PacketSummary{counts_, congestion_story(parameters_, fabric_, nics_), has_flows_};
  }

  PortCounts port_counts(DirectionId direction) override {
    if (!is_cable(direction)) return {};
    const PortId port = fabric_.forwarding().port_of(direction);
    return {Bytes(fabric_.ports()[port].most_backlog), fabric_.paused(port)};
  }

 private:
  [[nodiscard]] bool is_cable(ResourceId resource) const {
    return is_link(machine_, resource) && machine_.in_network(resource);
  }
  [[nodiscard]] Time on_wheel(Time time) const { return time + (Duration(0) - skipped_); }
  [[nodiscard]] HostId host_of(DeviceId port) const { return machine_.devices()[port].host; }

  /// A reduction in switches has no connection, and pooled memory is reached by loads and stores.
  bool stays_a_flow(const PreparedMessage& message) {
    const std::optional<NetworkPart>& network = message.path.network;
    if (network && !machine_.model(network->connection.from_port).nic.pooled) return false;
    count(message.path.uses, message.bytes(), message.payload());
    has_flows_ = has_flows_ || std::ranges::any_of(message.path.uses, [this](const Use& use) {
                   return is_cable(use.resource);
                 });
    return true;
  }

  void count_cables() {
    counted_.resize(fabric_.ports().size());
    for (PortId id = 0; id < std::ssize(counted_); ++id) {
      const Port& port = fabric_.ports()[id];
      const Carried before = std::exchange(counted_[id], {port.payload, port.wire});
      counters_.add(fabric_.forwarding().direction_of(id),
                    {port.payload - before.payload, port.wire - before.wire});
    }
  }

  void begin(Transfers::Ticket ticket, const PreparedMessage& message) {
    const NetworkPart& network = *message.path.network;
    const std::span<const Use> uses = message.path.uses;
    const double in_nodes = std::max({1 / message.traffic.max_rate.count(),
                                      resources_.seconds_per_byte(uses.first(network.first)),
                                      resources_.seconds_per_byte(uses.subspan(network.end))});
    count(uses.first(network.first), message.bytes(), message.payload());
    count(uses.subspan(network.end), message.bytes(), message.payload());
    Duration flight;
    for (const Segment& segment : message.alone.flight) flight += segment.amount;
    const Time leaving = engine_.now() + seconds(message.bytes() * in_nodes);
    const std::uint32_t id =
        messages_.put({.ticket = ticket,
                       .earliest_leaving = leaving,
                       .earliest_arrival = leaving + std::min(flight, network.latency),
                       .beyond_cables = std::max(Duration(0), flight - network.latency),
                       .start = engine_.now()});
    if (trace_ != nullptr || expects_changes())
      messages_[id].whole = std::make_unique<PreparedMessage>(message);
    ++open_messages_;
    if (sampler_) sampler_->begin(engine_.now());
    launch(id, message,
           static_cast<std::int64_t>(std::ceil(message.bytes() / message.traffic.payload_share)));
  }

  /// Divides whole packets among the queue pairs, which take turns at the message's own rate.
  void launch(std::uint32_t id, const PreparedMessage& message, std::int64_t bytes) {
    const auto& [connection, latency, first, end] = *message.path.network;
    const Traffic& traffic = message.traffic;
    const Bandwidth own_rate = traffic.max_rate / traffic.payload_share;
    const auto open = [&](std::span<const Use> uses, DeviceId port) {
      const Bandwidth rate = std::min(own_rate, nics_.line_rate(host_of(port)));
      return Message::End{host_paths_.open(uses, traffic.payload_share, bytes, rate), bytes, rate};
    };
    Message& own = messages_[id];
    own.source = open(std::span(message.path.uses).first(first), connection.from_port);
    own.target = open(std::span(message.path.uses).subspan(end), connection.to_port);
    const std::int64_t packet = parameters_.max_payload;
    const std::int64_t packets = ceil_div(bytes, packet);
    const int pieces = static_cast<int>(std::min<std::int64_t>(connection.queue_pairs, packets));
    own.missing_pieces = own.unsent_pieces = pieces;
    const Piece piece{.message = id,
                      .source = own.source.path,
                      .target = own.target.path,
                      .picoseconds_per_byte = 1e12 * pieces / own_rate.count()};
    if (steady_state_) steady_state_->disturb();
    for (int stream = 0; stream < pieces; ++stream) {
      const bool has_last = stream == (packets - 1) % pieces;
      const std::int64_t part =
          ceil_div(packets - stream, pieces) * packet - (has_last ? packets * packet - bytes : 0);
      nics_.send(connection, stream, piece, part, wheel_.now() + Bytes(stream * packet) / own_rate);
    }
  }

  void close(Message::End& end) {
    host_paths_.close(std::exchange(end.path, none), end.bytes, end.rate);
  }

  /// A message whose ports no longer reach each other, or whose way to them has failed, goes on
  /// between others. Finding those throws if there are none.
  void take_new_routes() {
    std::map<std::uint32_t, std::int64_t> moved;
    const auto is_open = [this](PieceId id) { return nics_.pieces()[id].queue_pair != none; };
    for (PieceId id = 0; id < nics_.pieces().size(); ++id) {
      const Piece& piece = nics_.pieces()[id];
      if (!is_open(id)) continue;
      const Connection& connection = messages_[piece.message].whole->path.network->connection;
      if (host_paths_.has_failed(piece.source) || host_paths_.has_failed(piece.target) ||
          !routes_.reaches(connection.from_port, connection.to_port))
        moved[piece.message] = 0;
    }
    for (PieceId id = 0; id < nics_.pieces().size(); ++id) {
      if (const auto found = moved.find(nics_.pieces()[id].message);
          is_open(id) && found != moved.end())
        found->second += nics_.withdraw(id);
    }
    nics_.follow_routes();
    for (const auto& [id, bytes] : moved) move(id, bytes);
  }

  void move(std::uint32_t id, std::int64_t bytes) {
    Message& own = messages_[id];
    close(own.source);
    close(own.target);
    PreparedMessage& whole = *own.whole;
    const std::uint8_t traffic_class = whole.path.network->connection.traffic_class;
    if (whole.find_again) whole.path.weigh(whole.find_again(), whole.size, whole.traffic);
    if (!whole.path.network)
      throw SimulationError("a failure has left a message no way across the network");
    whole.path.network->connection.traffic_class = traffic_class;
    launch(id, whole, bytes);
  }

  void piece_left(std::uint32_t id, Time time, PortId waited_at) override {
    Message& own = messages_[id];
    if (waited_at != no_port) own.waited_at = waited_at;
    if (--own.unsent_pieces > 0 || std::exchange(own.has_left, true)) return;
    wheel_.push({std::max(time, on_wheel(own.earliest_leaving)), id, EventKind::message_left});
  }

  void piece_arrived(std::uint32_t id, PortId waited_at) override {
    Message& own = messages_[id];
    if (steady_state_) steady_state_->disturb();
    if (waited_at != no_port) own.waited_at = waited_at;
    if (--own.missing_pieces > 0) return;
    wheel_.push(
        {std::max(wheel_.now(), on_wheel(own.earliest_arrival)), id, EventKind::message_arrived});
  }

  std::optional<Time> run_until(std::optional<Time> limit) override {
    // The engine gets a turn after so many events, to show its progress or to be stopped.
    constexpr int events_per_turn = 1 << 18;
    if (!limit && open_messages_ == 0) return std::nullopt;
    const Time end = limit.value_or(Time(Duration::nearest(1e19)));
    for (int events = 0; events < events_per_turn || open_messages_ == 0; ++events) {
      const Event* next = wheel_.pop(on_wheel(end));
      if (next == nullptr) return wait_until(limit);
      const Event event = *next;
      fabric_.prefetch();
      if (event.kind <= EventKind::resume) {
        fabric_.handle(event);
        last_move_ = event.time;
      } else if (event.kind <= EventKind::grant) {
        nics_.handle(event);
      } else if (event.kind == EventKind::review) {
        skipped_ +=
            steady_state_->review(open_messages_ > 0 ? on_wheel(end) - event.time : Duration(0));
      } else if (event.kind == EventKind::sample) {
        sampler_->sample(event.time + skipped_);
      } else if (open_messages_ > 0 || event.kind != EventKind::host_load) {
        notice_ = event;
        break;
      } else {
        host_paths_.update(event.id);
      }
    }
    return wheel_.now() + skipped_;
  }

  std::optional<Time> wait_until(std::optional<Time> limit) {
    if (!limit) throw SimulationError(deadlock_story(parameters_, fabric_, last_move_ + skipped_));
    wheel_.advance_to(on_wheel(*limit));
    return open_messages_ > 0 ? limit : std::nullopt;
  }

  void step() override {
    if (!notice_) return;
    const Event event = *std::exchange(notice_, std::nullopt);
    if (event.kind == EventKind::host_load) return host_paths_.update(event.id);
    engine_.at_once([this, id = event.id, has_arrived = event.kind == EventKind::message_arrived] {
      has_arrived ? arrive(id) : leave(id);
    });
  }

  void note_congestion(const Message& own) {
    if (own.waited_at != no_port)
      transfers_.held_at(
          own.ticket,
          resource_class_of(machine_, fabric_.forwarding().direction_of(own.waited_at)));
  }

  void leave(std::uint32_t id) {
    Message& own = messages_[id];
    close(own.source);
    own.left = engine_.now();
    note_congestion(own);
    transfers_.leave(own.ticket);
  }

  void arrive(std::uint32_t id) {
    Message own = messages_.take(id);
    --open_messages_;
    close(own.source);
    close(own.target);
    note_congestion(own);
    const Time arrival = engine_.now() + own.beyond_cables;
    if (trace_ != nullptr)
      trace_->message(own.whole->sender, own.whole->receiver, own.whole->size, own.start, own.left,
                      arrival);
    transfers_.land(own.ticket, arrival);
  }

  Engine& engine_;
  const Machine& machine_;
  std::unique_ptr<Network> nodes_;
  Trace* trace_;
  Parameters parameters_;
  TimingWheel wheel_;
  Packets packets_;
  PacketCounts counts_;
  Fabric fabric_;
  HostPaths host_paths_{*nodes_, wheel_};
  Nics nics_;
  std::optional<SteadyState> steady_state_;
  std::optional<PortSampler> sampler_;
  Transfers transfers_{engine_};
  Pool<Message> messages_;
  std::int64_t open_messages_ = 0;
  Duration skipped_;             // By so much the engine's clock is ahead of the wheel's.
  Time last_move_;               // The wheel's time of the fabric's latest event.
  std::optional<Event> notice_;  // What the engine is to hear of in its next step.
  std::vector<Carried> counted_;
  std::int64_t counted_hops_ = 0;
  bool has_flows_ = false;
};

}  // namespace
}  // namespace packet

std::unique_ptr<Network> make_packet_network(Engine& engine, const System& system, Routes& routes,
                                             std::unique_ptr<Network> nodes, std::uint64_t seed,
                                             bool fast_forward, Trace* trace) {
  return std::make_unique<packet::PacketNetwork>(engine, system, routes, std::move(nodes), seed,
                                                 fast_forward, trace);
}

}  // namespace fabricast
