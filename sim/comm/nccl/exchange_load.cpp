// A path between two nodes has three pieces. The first depends only on the sender and on the place
// of the receiver in its node, and the last only on the receiver and the sender's place. So a few
// paths for each rank give those, and `CableLoad` counts the cables between them.
#include "sim/comm/nccl/exchange_load.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "sim/network/cable_load.hpp"
#include "sim/network/use_totals.hpp"

namespace fabricast {
namespace {

/// Ranks in rising order.
using Ranks = std::vector<int>;

class ExchangeCounter {
 public:
  ExchangeCounter(Hardware& hardware, P2p& p2p, std::span<const DeviceId> gpus, Bytes block,
                  Protocol protocol, Rivals rivals)
      : hardware_(hardware),
        machine_(hardware.machine()),
        p2p_(p2p),
        gpus_(gpus),
        protocol_(protocol),
        load_{.block = block},
        cables_(hardware.network(), hardware.routes(), rivals) {
    for (int rank = 0; rank < std::ssize(gpus); ++rank) {
      load_.nodes.push_back(machine_.node_of(gpus[rank]));
      in_node_[load_.nodes.back()].push_back(rank);
    }
  }

  /// With `by_pairs` it assumes that no two ranks are alike. Without, it returns nothing if some
  /// ports prove not to reach each other, since the ranks are then not as alike as they seem.
  std::optional<ExchangeLoad> count(bool by_pairs) {
    for (const auto& [node, ranks] : in_node_) add_inside(ranks);
    const std::vector<Ranks> sets =
        in_node_.size() > 1 ? alike_ranks(by_pairs) : std::vector<Ranks>();
    for (const Ranks& senders : sets) {
      for (const Ranks& receivers : sets) {
        if (!add_between(senders, receivers)) return std::nullopt;
      }
    }
    if (!sets.empty()) wait_for_proxies();
    return finish();
  }

  ExchangeLoad count_pairs() {
    group_size_ = 1;
    const int pairs = static_cast<int>(gpus_.size()) / 2;
    for (int from = 0, to = pairs; from < pairs; ++from, ++to) {
      const WeightedPath& path = sample(from, to).path;
      if (load_.nodes[from] == load_.nodes[to]) {
        totals_[0].add(path.uses, 1);
        continue;
      }
      totals_[1].add(cables_.before_switches(path), 1);
      totals_[1].add(cables_.after_switches(path), 1);
      cables_.add(message_);
    }
    return finish();
  }

 private:
  ExchangeLoad finish() {
    cables_.add_to(totals_[1]);
    load_.parts[0].uses = totals_[0].take();
    load_.parts[1].uses = totals_[1].take();
    load_.of_one_rank = of_one_rank_.take();
    load_.of_one_node = of_one_node_.take();
    return std::move(load_);
  }

  /// Ranks are alike if they have the same place in nodes of one group that have no link down.
  [[nodiscard]] std::vector<Ranks> alike_ranks(bool by_pairs) const {
    std::map<std::tuple<int, int, int>, Ranks> sets;
    for (const auto& [number, ranks] : in_node_) {
      const Node& node = machine_.nodes()[number];
      const int apart = by_pairs || is_damaged(node) ? number : no_node;
      for (const int rank : ranks)
        sets[{node.group, apart, gpus_[rank] - node.first_device}].push_back(rank);
    }
    std::vector<Ranks> list;
    for (auto& [key, ranks] : sets) {
      std::ranges::sort(ranks);
      list.push_back(std::move(ranks));
    }
    return list;
  }

  [[nodiscard]] bool is_damaged(const Node& node) const {
    const auto is_down = [&](DirectionId each) {
      return !hardware_.routes().is_link_up(link_of(each));
    };
    for (DeviceId device = 0; device < node.device_count; ++device) {
      if (std::ranges::any_of(machine_.leaving(node.first_device + device), is_down)) return true;
    }
    return false;
  }

  /// Finds one message's path, and notes its times for its part.
  const PreparedMessage& sample(int from, int to) {
    const auto [path, traffic, by_proxy] =
        p2p_.transfer({gpus_[from], gpus_[to], load_.block, group_size_, protocol_});
    hardware_.network().prepare(message_, path, load_.block, traffic);
    const std::size_t number = load_.nodes[from] == load_.nodes[to] ? 0 : 1;
    ExchangeLoad::Part& part = load_.parts.at(number);
    const UnloadedTime& alone = message_.alone;
    const Duration flight = path.latency(load_.block) + traffic.overhead;
    const Duration total = alone.serialising + alone.held_back + flight;
    if (!longest_.at(number) || flight < part.quickest) part.quickest = flight;
    if (total > longest_.at(number)) {
      longest_.at(number) = total;
      part.slowest = alone;
    }
    by_proxy_ = by_proxy_ || by_proxy;
    return message_;
  }

  void add_sent(int rank, std::size_t part, const Use& use, double messages) {
    totals_.at(part).add(use, messages);
    if (rank == 0) of_one_rank_.add(use, messages);
    if (load_.nodes[rank] == load_.nodes[0]) of_one_node_.add(use, messages);
  }

  void add_inside(const Ranks& ranks) {
    for (const int from : ranks) {
      for (const int to : ranks) {
        if (from == to) continue;
        for (const Use& use : sample(from, to).path.uses) add_sent(from, 0, use, 1);
      }
    }
  }

  /// The number of these ranks that lie outside the node of `rank`, and the last of them before it.
  [[nodiscard]] std::pair<int, int> remote_among(const Ranks& ranks, int rank) const {
    auto count = static_cast<int>(ranks.size());
    for (const int neighbour : in_node_.at(load_.nodes[rank]))
      count -= static_cast<int>(std::ranges::binary_search(ranks, neighbour));
    if (count == 0) return {};
    auto place = std::ranges::lower_bound(ranks, rank);
    do {
      place = (place == ranks.begin() ? ranks.end() : place) - 1;
    } while (load_.nodes[*place] == load_.nodes[rank]);
    return {count, *place};
  }

  bool add_between(const Ranks& senders, const Ranks& receivers) {
    std::vector<CableLoad::End> from;
    std::vector<CableLoad::End> to;
    for (const int rank : senders) {
      const auto [count, peer] = remote_among(receivers, rank);
      if (count == 0) continue;
      const WeightedPath& path = sample(rank, peer).path;
      from.push_back({rank, load_.nodes[rank], path.network->connection.from_port});
      for (const Use& use : cables_.before_switches(path)) add_sent(rank, 1, use, count);
    }
    for (const int rank : receivers) {
      const auto [count, peer] = remote_among(senders, rank);
      if (count == 0) continue;
      const WeightedPath& path = sample(peer, rank).path;
      to.push_back({rank, load_.nodes[rank], path.network->connection.to_port});
      totals_[1].add(cables_.after_switches(path), count);
    }
    return from.empty() || cables_.add(from, to, message_, [this](int sender, int receiver) {
      return p2p_.queue_pair(gpus_[sender], gpus_[receiver]);
    });
  }

  /// A GPU's proxy thread serves its peers in turn, so the last message waits for all the others.
  void wait_for_proxies() {
    const auto [from, to] = cables_.farthest_pair();
    if (from != to) sample(from, to);
    std::size_t fewest = gpus_.size();
    for (const auto& [node, ranks] : in_node_) fewest = std::min(fewest, ranks.size());
    const Duration wait = p2p_.peer_cost() * (by_proxy_ ? gpus_.size() - fewest - 1.0 : 0);
    add_segment(load_.parts[1].slowest.flight, categories::software, wait);
    load_.parts[1].quickest += wait;
  }

  Hardware& hardware_;
  const Machine& machine_;
  P2p& p2p_;
  std::span<const DeviceId> gpus_;
  int group_size_ = static_cast<int>(gpus_.size()) - 1;
  Protocol protocol_;
  ExchangeLoad load_;
  CableLoad cables_;
  std::map<NodeId, Ranks> in_node_;
  std::array<UseTotals, 2> totals_;
  std::array<std::optional<Duration>, 2> longest_;
  UseTotals of_one_rank_;
  UseTotals of_one_node_;
  PreparedMessage message_;  // The latest sample.
  bool by_proxy_ = false;
};

}  // namespace

ExchangeLoad exchange_load(Hardware& hardware, P2p& p2p, std::span<const DeviceId> gpus,
                           Bytes block, Protocol protocol, Rivals rivals) {
  const auto count = [&](bool by_pairs) {
    return ExchangeCounter(hardware, p2p, gpus, block, protocol, rivals).count(by_pairs);
  };
  std::optional<ExchangeLoad> load = count(false);
  return std::move(load ? *load : *(load = count(true)));
}

ExchangeLoad pairs_load(Hardware& hardware, P2p& p2p, std::span<const DeviceId> gpus, Bytes size,
                        Rivals rivals) {
  return ExchangeCounter(hardware, p2p, gpus, size, Protocol::automatic, rivals).count_pairs();
}

}  // namespace fabricast
