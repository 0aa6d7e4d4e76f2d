#pragma once

#include <span>
#include <vector>

#include "sim/network/resources.hpp"

namespace fabricast {

/// Where every GPU of a node has a like link to each of its NVSwitches, all traffic is striped
/// evenly over them. One stripe of a GPU is then as full as the others, and holds a flow back just
/// as they would.
class Stripes {
 public:
  explicit Stripes(const Resources& resources) : resources_(resources) {}

  /// The uses without the stripes that their first one stands for. Each resource appears once.
  std::span<const Use> thin_out(std::span<const Use> uses);

 private:
  void find_in(const Node& node);

  const Resources& resources_;
  std::vector<DirectionId> first_stripes_;  // For each direction inside a node; often itself.
  std::vector<double> weights_;             // These are zero except inside `thin_out`.
  std::vector<Use> kept_;
};

}  // namespace fabricast
