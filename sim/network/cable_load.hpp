#pragma once

#include <functional>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "sim/network/network.hpp"
#include "sim/network/use_totals.hpp"

namespace fabricast {

/// Adds up what equal messages between very many pairs of ports put on the cables between switches.
/// It finds one route for all the pairs that routing treats alike. Static routes depend only on the
/// first switch and the destination, and routes that spread packets only on the two switches.
/// Only ECMP needs every pair.
class CableLoad {
 public:
  /// A sender or a receiver, with the port that it uses.
  struct End {
    int number = 0;
    NodeId node = no_node;
    DeviceId port = no_device;
  };
  using QueuePairs = std::function<std::uint64_t(int sender, int receiver)>;

  CableLoad(Network& network, Routes& routes, Rivals rivals)
      : machine_(network.resources().machine()),
        routes_(routes),
        resources_(network.resources()),
        load_(network.planned_load(rivals)) {}

  /// The uses of a path between nodes that this class leaves to its caller, at each end.
  [[nodiscard]] std::vector<Use> before_switches(const WeightedPath& path) const;
  [[nodiscard]] std::vector<Use> after_switches(const WeightedPath& path) const;

  /// Adds a message like `typical` from each sender to each receiver in another node. No node has
  /// two senders on different ports, or two such receivers. Returns false if a pair has no route.
  bool add(std::span<const End> senders, std::span<const End> receivers,
           const PreparedMessage& typical, const QueuePairs& queue_pairs);
  /// Adds just this message.
  void add(const PreparedMessage& message);
  /// The numbers of the sender and the receiver whose route has the most latency so far.
  [[nodiscard]] std::pair<int, int> farthest_pair() const { return farthest_pair_; }
  /// Adds the cables to `totals`, which must hold the rest of the messages' uses.
  void add_to(UseTotals& totals);

 private:
  /// Ends that routing treats alike.
  struct Group {
    End first;
    double count = 0;
  };
  struct Groups {
    std::vector<Group> all;
    std::vector<std::size_t> of_end;
  };
  /// Messages that adaptive routing steers together.
  struct Stream {
    Connection connection;
    double messages = 0;
    std::vector<Use> uses;  ///< Those of one message.
  };

  [[nodiscard]] DirectionId access_cable(DeviceId port) const;
  [[nodiscard]] Groups group(std::span<const End> ends, bool by_switch) const;
  void take_after(const PreparedMessage& typical);
  bool add_pair(const End& from, const End& to, std::uint64_t queue_pair, double messages);
  std::span<const Use> uses_between(const Connection& connection);
  void steer(Bandwidth rate);

  const Machine& machine_;
  Routes& routes_;
  const Resources& resources_;
  NetworkLoad* load_;  // It is null unless routes depend on the load.
  Connection connection_;
  Bytes size_;
  double payload_share_ = 1;
  std::vector<Use> use_by_class_;  // What one message takes of a cable of each class of links.
  UseTotals totals_;
  std::map<std::pair<DeviceId, DeviceId>, Stream> streams_;
  Route route_;
  std::vector<Use> uses_;
  Duration route_latency_;  // That of the latest route.
  Duration most_latency_{-1};
  std::pair<int, int> farthest_pair_;
};

}  // namespace fabricast
