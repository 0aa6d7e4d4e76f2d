#include "sim/comm/nccl/step_transports.hpp"

#include <algorithm>
#include <utility>

#include "sim/comm/collectives/untimed_replay.hpp"

namespace fabricast {
namespace {

/// Sends an executor's messages. It hears of them by number, and so allocates nothing for each.
class NetworkSender : protected TransferListener {
 protected:
  explicit NetworkSender(Hardware& hardware) : hardware_(hardware) {}

  /// Keeps a message's address and bytes until it arrives, under the number that this returns.
  Token admit(Executor& executor, const StepMessage& message, Payload payload) {
    executor_ = &executor;
    const Token token = in_flight_.put({message.from, message.to, message.step});
    if (payload) {
      payloads_.resize(in_flight_.size());
      payloads_[token] = carried(hardware_, std::move(payload));
    }
    return token;
  }

  Network& network() { return hardware_.network(); }
  [[nodiscard]] std::uint64_t routes_version() const { return hardware_.routes().version(); }

 private:
  struct Address {
    ThreadBlockId from = 0;
    ThreadBlockId to = 0;
    int step = 0;
  };

  void sent(Token token) override { executor_->sent(in_flight_[token].from); }
  void arrived(Token token) override {
    const auto [from, to, step] = in_flight_.take(token);
    executor_->delivered({from, to, step},
                         payloads_.empty() ? nullptr : std::move(payloads_[token]));
  }

  Hardware& hardware_;
  Executor* executor_ = nullptr;
  Pool<Address> in_flight_;
  std::vector<Payload> payloads_;  // Real payloads wait here under their tokens.
};

class ChannelTransport final : public StepTransport, private NetworkSender {
 public:
  ChannelTransport(Hardware& hardware, Transport& transport, const Schedule& schedule,
                   LimitFinder limits_on, int channels_per_edge)
      : NetworkSender(hardware),
        transport_(transport),
        schedule_(schedule),
        limits_on_(std::move(limits_on)),
        channels_per_edge_(channels_per_edge) {}

  void send(Executor& executor, const StepMessage& message, Payload payload) override {
    const OpenEdge& edge = prepared(message);
    network().send(edge.prepared, *this, admit(executor, message, std::move(payload)));
  }

  void skip(const StepMessage& message, Bytes gone) override {
    const OpenEdge& edge = prepared(message);
    network().count(edge.prepared.path.uses, gone.as_double(), gone.as_double());
  }

 private:
  /// One edge, with its latest message, which the next nearly always equals.
  struct OpenEdge {
    ThreadBlockId to = 0;
    PreparedMessage prepared{.size = Bytes(-1)};
    std::unique_ptr<Path> path;
    Traffic traffic;
  };

  const OpenEdge& prepared(const StepMessage& message) {
    OpenEdge& edge = edge_for(message);
    if (edge.prepared.size != message.size)
      network().prepare(edge.prepared, *edge.path, message.size, edge.traffic);
    return edge;
  }

  OpenEdge& edge_for(const StepMessage& message) {
    if (std::exchange(version_, routes_version()) != routes_version()) edges_.clear();
    if (edges_.empty()) edges_.resize(schedule_.thread_blocks());
    std::vector<OpenEdge>& edges = edges_[message.from];
    const auto known = std::ranges::find(edges, message.to, &OpenEdge::to);
    if (known != edges.end()) return *known;
    NcclConnection connection =
        transport_.connect(schedule_.edge(message.from, message.to), channels_per_edge_);
    const Traffic traffic = limits_on_(connection);
    return edges.emplace_back() = {.to = message.to,
                                   .path = std::make_unique<Path>(std::move(connection.path)),
                                   .traffic = traffic};
  }

  Transport& transport_;
  const Schedule& schedule_;
  LimitFinder limits_on_;
  int channels_per_edge_;
  std::uint64_t version_ = 0;  // The routing version at which `edges_` were connected.
  std::vector<std::vector<OpenEdge>> edges_;  // These are listed by their sender.
};

class P2pTransport final : public StepTransport, private NetworkSender {
 public:
  P2pTransport(Hardware& hardware, P2p& p2p, const Schedule& schedule, Protocol protocol)
      : NetworkSender(hardware), p2p_(p2p), schedule_(schedule), protocol_(protocol) {}

  void send(Executor& executor, const StepMessage& message, Payload payload) override {
    P2pSend whole = send_of(message);
    whole.size += std::exchange(gone_, {});
    p2p_.send(whole, message.size, *this, admit(executor, message, std::move(payload)));
  }

  void skip(const StepMessage& message, Bytes gone) override {
    const P2p::Transfer transfer = p2p_.transfer(send_of(message));
    skipped_.weigh(transfer.path, message.size, transfer.traffic);
    if (gone < message.size) gone_ = gone;
    network().count(skipped_.uses, gone.as_double(), gone.as_double());
  }

 private:
  [[nodiscard]] P2pSend send_of(const StepMessage& message) const {
    const Edge edge = schedule_.edge(message.from, message.to);
    return {edge.from, edge.to, message.size, message.at_once, protocol_};
  }

  WeightedPath skipped_;
  Bytes gone_;  // What was skipped of the message whose rest is sent next.
  P2p& p2p_;
  const Schedule& schedule_;
  Protocol protocol_;
};

}  // namespace

std::unique_ptr<StepTransport> channel_transport(Hardware& hardware, Transport& transport,
                                                 const Schedule& schedule, LimitFinder limits_on,
                                                 int channels_per_edge) {
  return std::make_unique<ChannelTransport>(hardware, transport, schedule, std::move(limits_on),
                                            channels_per_edge);
}

std::unique_ptr<StepTransport> p2p_transport(Hardware& hardware, P2p& p2p, const Schedule& schedule,
                                             Protocol protocol) {
  return std::make_unique<P2pTransport>(hardware, p2p, schedule, protocol);
}

}  // namespace fabricast
