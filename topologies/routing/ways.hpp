#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "topologies/graph/down_links.hpp"
#include "topologies/routing/route.hpp"
#include "topologies/routing/router.hpp"

namespace fabricast {

/// All the ways that a router offers from one device to a goal, over links that are up. They are
/// held as a graph without cycles, so the work grows with their cables and not with their number.
class Ways {
 public:
  /// What taking a direction costs; not negative.
  using Cost = std::function<double(DirectionId)>;
  /// How a device chooses among ways that cost the same.
  struct Ties {
    bool static_first = false;
    std::uint64_t hash = 0;
  };

  Ways(const Machine& machine, const DownLinks& down) : machine_(machine), down_(down) {}

  /// Forgets the last ways. Returns whether there are any, which the `append_` functions need.
  bool explore(const Router& router, DeviceId start, const Goal& goal);

  /// The way whose dearest hop is cheapest; among those, one of low total. `cost` may be empty.
  void append_cheapest(const Cost& cost, Ties ties, Route& route);
  /// All the ways: each device splits what reaches it evenly over its cables towards the goal.
  /// There are no more strands than cables.
  void append_sprayed(Route& route);

 private:
  using Price = std::pair<double, double>;  ///< Of the dearest hop, and of all together.

  struct Fork {
    DeviceId device = no_device;
    int first_branch = 0;
    int branch_count = 0;  ///< Zero at the goal, and at a dead end.
    int unsorted_entries = 0;
    Price price;
    std::int64_t packets = 0;
  };
  struct Branch {
    DirectionId direction = no_direction;
    int fork = 0;  ///< Where it leads.
    Price price;
    std::int64_t packets = 0;
    bool takes_all = false;
  };

  [[nodiscard]] std::span<Branch> branches(const Fork& fork) {
    return std::span(branches_).subspan(fork.first_branch, fork.branch_count);
  }
  [[nodiscard]] bool leads_to_goal(const Fork& fork) const {
    return fork.branch_count > 0 || goal_.holds(fork.device);
  }
  int fork_at(DeviceId device);
  void discover(DeviceId start);
  void sort_forks();
  void drop_dead_ends();
  void price_branches(const Cost& cost);
  const Branch& cheapest_branch(const Fork& fork, Ties ties);
  void split_packets();
  /// Takes as many packets as it can off one way from `start`, and returns their number.
  std::int64_t peel_strand(int start, std::vector<Branch*>& path);

  const Machine& machine_;
  const DownLinks& down_;
  const Router* router_ = nullptr;
  Goal goal_;
  std::vector<Fork> forks_;  ///< The first is the start.
  std::vector<Branch> branches_;
  std::vector<int> order_;    ///< Of the forks: each before all that it leads to.
  std::vector<int> fork_of_;  ///< For each device.
  std::vector<DirectionId> choices_;
};

}  // namespace fabricast
