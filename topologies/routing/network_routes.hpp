#pragma once

#include <cstdint>

#include "topologies/routing/shortest_path_router.hpp"
#include "topologies/routing/ways.hpp"

namespace fabricast {

/// Routes between the ports of a network: the routings, on top of its router, and around the links
/// that are down.
class NetworkRoutes {
 public:
  /// `router` is null when there is no network.
  NetworkRoutes(const Machine& machine, const Router* router, const DownLinks& down,
                std::uint64_t seed);

  void set_load(std::function<double(DirectionId)> load) { load_ = std::move(load); }
  /// To be called when a cable has failed or recovered.
  void forget_failures() { survivors_ = ShortestPathRouter(&down_); }

  bool reaches(DeviceId from, DeviceId to);
  /// Returns false, with `route` as it was, when there is no way.
  bool append(Routing routing, DeviceId from, DeviceId to, std::uint64_t stream, Route& route);

 private:
  [[nodiscard]] HostId host(DeviceId port) const { return machine_.devices()[port].host; }
  [[nodiscard]] bool has_live_cable(DeviceId port) const;
  bool walk(DeviceId from, DeviceId to, std::optional<std::uint64_t> hash, Route& route);
  DirectionId hashed_choice(DeviceId at, HostId destination, std::uint64_t hash);
  bool explore(DeviceId from, DeviceId to);

  /// The time that a byte would take there, were one more stream to join those that share it.
  [[nodiscard]] double crowding(DirectionId direction) const;
  [[nodiscard]] double worst_crowding(const Route& way) const;
  void append_adaptive(DeviceId from, DeviceId to, std::uint64_t hash, Route& route);
  void append_least_loaded(std::uint64_t hash, Route& route);
  bool find_detour(DeviceId from, DeviceId to, std::uint64_t lot, Route& way);

  const Machine& machine_;
  const Router* router_;
  const DownLinks& down_;
  std::uint64_t seed_;
  std::function<double(DirectionId)> load_;
  ShortestPathRouter survivors_;  ///< For pairs that have lost all of the router's ways.
  Ways ways_;
  std::vector<DirectionId> choices_;
  Route best_;
  Route trial_;
};

}  // namespace fabricast
