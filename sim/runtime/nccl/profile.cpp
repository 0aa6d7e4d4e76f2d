#include "sim/runtime/nccl/profile.hpp"

#include <algorithm>
#include <unordered_map>

namespace fabricast {
namespace {

/// Adds up the uses of many paths, by resource.
class UseTotals {
 public:
  explicit UseTotals(std::vector<Use>& uses) : uses_(uses) {}

  void add(const Path& path) {
    for (const Leg& leg : path.legs) {
      const Use use = leg.steady_use();
      if (use.weight <= 0) continue;
      const auto [place, is_new] = places_.try_emplace(use.resource, uses_.size());
      if (is_new) uses_.push_back({use.resource, Use::every_strand, 0, 0});
      uses_[place->second].weight += use.weight;
      uses_[place->second].fraction += use.fraction;
    }
  }

 private:
  std::vector<Use>& uses_;
  std::unordered_map<ResourceId, std::size_t> places_;
};

}  // namespace

Profile profile_of(const Pipelines& pipelines, int used,
                   std::span<const ProtocolModel* const> protocols, Transport& transport,
                   std::span<const Resource> resources) {
  Profile profile{.chain_latency = std::vector<Duration>(protocols.size())};
  UseTotals totals(profile.uses);
  std::unordered_map<DeviceId, Duration> proxies;
  std::vector<Duration> latencies;  // By edge, and then by protocol.
  for (int index = 0; index < used; ++index) {
    latencies.clear();
    static_cast<void>(pipelines.longest_chain(index, [&](const Edge& edge) {
      const Connection connection = transport.connect(edge);
      totals.add(connection.path);
      ++profile.edges;
      if (connection.from_kernel && connection.path.crosses_network) {
        profile.crosses_network = true;
        profile.proxy_time =
            std::max(profile.proxy_time, proxies[connection.path.sender] += connection.proxy_cost);
      }
      if (connection.through_host || connection.over_pcie_alone) profile.allows_ll128 = false;
      for (const ProtocolModel* protocol : protocols)
        latencies.push_back(connection.latency(*protocol));
      return Duration(0);
    }));
    for (std::size_t protocol = 0; protocol < protocols.size(); ++protocol) {
      std::size_t edge = 0;
      const Duration chain = pipelines.longest_chain(
          index, [&](const Edge&) { return latencies[edge++ * protocols.size() + protocol]; });
      profile.chain_latency[protocol] = std::max(profile.chain_latency[protocol], chain);
    }
  }
  for (const Use& use : profile.uses)
    profile.rate = std::min(profile.rate, resources[use.resource].capacity / use.weight);
  return profile;
}

}  // namespace fabricast
