#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "sim/comm/host/rank_binding.hpp"
#include "sim/workloads/framework/workload.hpp"

namespace fabricast {

inline constexpr std::int64_t max_flows = 10'000'000;

/// One end of a flow, as a rank or a named device.
struct FlowEnd {
  DeviceId device = no_device;
  RankId rank = -1;  ///< Negative when it was given by name.
};

/// One flow as the scenario gives it.
struct FlowOrder {
  static constexpr std::int32_t no_flow = -1;

  FlowEnd from;
  FlowEnd to;
  Bytes size;
  Duration start;
  std::int32_t after = no_flow;
};

/// Turns ranks and names into the ends of flows. The caller adds the place to an InputError of
/// `rank` or `named`.
struct FlowEnds {
  const Machine& machine;
  std::span<const RankBinding> bindings;

  [[nodiscard]] FlowEnd rank(std::int64_t number) const;
  [[nodiscard]] FlowEnd named(std::string_view text) const;
  [[nodiscard]] FlowEnd read(const spec::Value& value) const;
};

/// Reads a whole number, also as a spreadsheet writes it: "3.0", "1.2E+01".
std::optional<std::int64_t> whole_number_in(std::string_view text);

/// Sorts the flows' numbers so that each comes after the flow that it waits for, and otherwise in
/// the order of the list. Fails at `place` if they wait for each other in a cycle.
std::vector<std::int32_t> in_order_of_waits(std::span<const FlowOrder> flows,
                                            const spec::Value& place);

}  // namespace fabricast
