#include "topologies/routing/ways.hpp"

#include <boost/range/adaptor/reversed.hpp>

#include <algorithm>

#include "models/spec/random.hpp"

namespace fabricast {
namespace {

constexpr int no_fork = -1;
/// Spraying splits whole packets, so that what enters a fork is exactly what leaves it.
constexpr std::int64_t all_packets = std::int64_t{1} << 52;

}  // namespace

bool Ways::explore(const Router& router, DeviceId start, const Goal& goal) {
  router_ = &router;
  goal_ = goal;
  fork_of_.resize(machine_.devices().size(), no_fork);
  for (const Fork& fork : forks_) fork_of_[fork.device] = no_fork;
  forks_.clear();
  branches_.clear();
  discover(start);
  sort_forks();
  if (down_.any()) drop_dead_ends();
  return leads_to_goal(forks_.front());
}

int Ways::fork_at(DeviceId device) {
  if (fork_of_[device] == no_fork) {
    fork_of_[device] = static_cast<int>(forks_.size());
    forks_.push_back({device});
  }
  return fork_of_[device];
}

void Ways::discover(DeviceId start) {
  for (int at = fork_at(start); at < std::ssize(forks_); ++at) {
    if (goal_.holds(forks_[at].device)) continue;
    choices_.clear();
    router_->add_choices(machine_, forks_[at].device, goal_.towards, choices_);
    forks_[at].first_branch = static_cast<int>(branches_.size());
    for (const DirectionId direction : choices_) {
      if (down_.blocks(direction)) continue;
      const int next = fork_at(machine_.target(direction));
      branches_.push_back({direction, next});
      ++forks_[next].unsorted_entries;
      ++forks_[at].branch_count;
    }
  }
}

/// The order of discovery will not do, as a dragonfly's minimal ways differ in length.
void Ways::sort_forks() {
  order_.assign(1, 0);
  for (std::size_t next = 0; next < order_.size(); ++next) {
    for (const Branch& branch : branches(forks_[order_[next]])) {
      if (--forks_[branch.fork].unsorted_entries == 0) order_.push_back(branch.fork);
    }
  }
}

void Ways::drop_dead_ends() {
  for (const int at : boost::adaptors::reverse(order_)) {
    const auto dead = std::ranges::remove_if(branches(forks_[at]), [&](const Branch& branch) {
      return !leads_to_goal(forks_[branch.fork]);
    });
    forks_[at].branch_count -= static_cast<int>(dead.size());
  }
}

void Ways::append_cheapest(const Cost& cost, Ties ties, Route& route) {
  if (cost) price_branches(cost);
  for (int at = 0; forks_[at].branch_count > 0;) {
    const Branch& branch = cheapest_branch(forks_[at], ties);
    route.push_back({branch.direction});
    at = branch.fork;
  }
}

void Ways::price_branches(const Cost& cost) {
  for (const int at : boost::adaptors::reverse(order_)) {
    Fork& fork = forks_[at];
    if (fork.branch_count == 0) continue;
    for (Branch& branch : branches(fork)) {
      const double own = cost(branch.direction);
      const auto [dearest, total] = forks_[branch.fork].price;
      branch.price = {std::max(own, dearest), own + total};
    }
    fork.price = std::ranges::min_element(branches(fork), {}, &Branch::price)->price;
  }
}

/// Each cable draws its own lot, so the loss of one moves only the streams that it had won.
const Ways::Branch& Ways::cheapest_branch(const Fork& fork, Ties ties) {
  const DirectionId preferred = ties.static_first && fork.branch_count > 1
                                    ? router_->fixed_choice(machine_, fork.device, goal_.towards)
                                    : no_direction;
  return *std::ranges::min_element(branches(fork), {}, [&](const Branch& branch) {
    return std::pair(branch.price,
                     branch.direction == preferred ? 0 : spec::mix(ties.hash, branch.direction));
  });
}

void Ways::append_sprayed(Route& route) {
  split_packets();
  int start = 0;
  for (; forks_[start].branch_count == 1; start = branches(forks_[start]).front().fork) {
    route.push_back({branches(forks_[start]).front().direction});
  }
  if (forks_[start].branch_count == 0) return;

  const auto first = std::ssize(route);
  std::vector<Branch*> path;
  std::size_t own_hops = 0;
  std::int32_t strand = 0;
  double kept = 0;
  for (std::int64_t left = all_packets; left > 0;) {
    const std::int64_t packets = peel_strand(start, path);
    left -= packets;
    for (own_hops = path.size(); path[own_hops - 1]->takes_all;) --own_hops;
    const double fraction = static_cast<double>(packets) / static_cast<double>(all_packets);
    if (fraction < least_strand_fraction) continue;
    for (std::size_t i = 0; i < own_hops; ++i) {
      route.push_back({path[i]->direction, strand, fraction});
    }
    kept += fraction;
    ++strand;
  }
  for (Hop& hop : std::span(route).subspan(first)) hop.fraction /= kept;
  for (const Branch* last : std::span(path).subspan(own_hops)) route.push_back({last->direction});
}

void Ways::split_packets() {
  forks_.front().packets = all_packets;
  for (const int at : order_) {
    std::int64_t left = forks_[at].packets;
    int takers = forks_[at].branch_count;
    for (Branch& branch : branches(forks_[at])) {
      branch.packets = left / takers--;
      branch.takes_all = branch.packets == all_packets;
      left -= branch.packets;
      forks_[branch.fork].packets += branch.packets;
    }
  }
}

std::int64_t Ways::peel_strand(int start, std::vector<Branch*>& path) {
  path.clear();
  std::int64_t packets = all_packets;
  for (int at = start; !goal_.holds(forks_[at].device); at = path.back()->fork) {
    Fork& fork = forks_[at];
    for (; branches_[fork.first_branch].packets == 0; ++fork.first_branch) --fork.branch_count;
    path.push_back(&branches_[fork.first_branch]);
    packets = std::min(packets, path.back()->packets);
  }
  for (Branch* branch : path) branch->packets -= packets;
  return packets;
}

}  // namespace fabricast
