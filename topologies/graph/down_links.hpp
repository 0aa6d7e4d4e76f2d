#pragma once

#include <set>
#include <vector>

#include "topologies/graph/machine.hpp"

namespace fabricast {

/// The links that have failed. A link fails in both directions.
class DownLinks {
 public:
  [[nodiscard]] bool any() const { return !links_.empty(); }
  [[nodiscard]] bool blocks(DirectionId direction) const {
    const auto link = static_cast<std::size_t>(link_of(direction));
    return link < flags_.size() && flags_[link];
  }
  [[nodiscard]] bool any_in(const Node& node) const {
    const auto next = links_.lower_bound(node.first_link);
    return next != links_.end() && *next < node.first_link + node.link_count;
  }
  [[nodiscard]] const std::set<LinkId>& links() const { return links_; }

  /// Returns whether that is a change.
  bool set(LinkId link, bool down) {
    if (link >= std::ssize(flags_)) flags_.resize(link + 1);
    flags_[link] = down;
    return down ? links_.insert(link).second : links_.erase(link) > 0;
  }

 private:
  std::set<LinkId> links_;
  std::vector<bool> flags_;  ///< The same by id, as every hop of a route asks.
};

}  // namespace fabricast
