#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "models/spec/fields.hpp"
#include "topologies/generators/tree.hpp"
#include "topologies/graph/limits.hpp"

namespace fabricast {
namespace {

/// Takes as many nodes at a time as a leaf has ports, and puts NIC k of them all on one leaf.
/// Where the nodes are few, a leaf holds several such rails.
Leaves leaves_by_rail(const Machine& machine, std::size_t ports) {
  Leaves leaves;
  std::vector<std::vector<HostId>> rails;
  const auto place_rails = [&] {
    for (const std::vector<HostId>& rail : rails) {
      if (leaves.empty() || leaves.back().size() + rail.size() > ports) leaves.emplace_back();
      leaves.back().insert(leaves.back().end(), rail.begin(), rail.end());
    }
    rails.clear();
  };
  HostId host = 0;
  for (const Node& node : machine.nodes()) {
    const std::size_t nics = machine.groups()[node.group].hosts_per_node;
    if (rails.size() < nics) rails.resize(nics);
    for (std::size_t rail = 0; rail < nics; ++rail) rails[rail].push_back(host++);
    if (!rails.empty() && rails.front().size() == ports) place_rails();
  }
  place_rails();
  return leaves;
}

/// A folded Clos network of equal switches, with as many tiers as its hosts need. Only the leaves
/// may be oversubscribed.
class FatTree final : public Generator {
 public:
  void describe(spec::Fields& fields) override {
    fields.add("radix", radix_, "Ports of each switch").at_least(4).at_most(limits::radix);
    fields
        .add("oversubscription", oversubscription_,
             "A leaf's ports down over its ports up, rounded to whole ports")
        .above(0)
        .at_most(limits::radix);
    fields.add("rails", rails_, "Whether NIC k of each node joins the same leaves");
  }

  Network build(Site& site) const override {
    if (site.host_count() <= radix_) return build_one_switch(site);
    const auto nearest = static_cast<int>(std::lround(radix_ / (1 + oversubscription_)));
    const int up = std::clamp(nearest, 1, radix_ - 1);
    const int down = radix_ - up;
    const Leaves leaves =
        rails_ ? leaves_by_rail(site.machine(), down) : leaves_in_order(site.host_count(), down);
    note_ratio(site, leaves, down, up);
    const std::vector<Stage> stages = plan_stages(static_cast<int>(leaves.size()), up);
    Network network = build_tree(site, "leaf", leaves, stages);
    network.summary = fmt::format("fat tree of {} tiers", stages.size() + 1);
    return network;
  }

 private:
  Network build_one_switch(Site& site) const {
    if (oversubscription_ != 1) {
      site.note(fmt::format("One switch of {} ports holds all hosts, so nothing is oversubscribed.",
                            radix_));
    }
    Network network = build_tree(site, "leaf", leaves_in_order(site.host_count(), radix_), {});
    network.summary = "fat tree of one switch";
    return network;
  }

  /// Middle tiers turn half of their ports down. The top turns all of them down, and has parallel
  /// cables where that saves switches.
  [[nodiscard]] std::vector<Stage> plan_stages(int blocks, int uplinks) const {
    const int half = radix_ / 2;
    std::vector<Stage> stages;
    while (blocks > radix_) {
      stages.push_back({.uplinks = uplinks, .parents = uplinks, .children = half});
      blocks = static_cast<int>(ceil_div(blocks, half));
      uplinks = half;
    }
    const auto parents = static_cast<int>(ceil_div(uplinks, radix_ / blocks));
    stages.push_back({.uplinks = uplinks, .parents = parents, .children = blocks});
    return stages;
  }

  void note_ratio(Site& site, const Leaves& leaves, int down, int up) const {
    const double ratio = static_cast<double>(down) / up;
    if (std::abs(ratio / oversubscription_ - 1) > 1e-3) {
      site.note(fmt::format(
          "The oversubscription of {:g} is rounded to {:.3g}: a leaf has {} ports down and {} up.",
          oversubscription_, ratio, down, up));
    }
    const auto fullest = std::ssize(*std::ranges::max_element(leaves, {}, std::ranges::size));
    if (fullest < down && down > up) {
      site.note(fmt::format(
          "Whole rails fill at most {} of a leaf's {} ports down, so the oversubscription in "
          "effect is {:.3g}.",
          fullest, down, static_cast<double>(fullest) / up));
    }
  }

  int radix_ = 64;
  double oversubscription_ = 1;
  bool rails_ = true;
};

}  // namespace

std::unique_ptr<Generator> make_fat_tree() { return std::make_unique<FatTree>(); }

}  // namespace fabricast
