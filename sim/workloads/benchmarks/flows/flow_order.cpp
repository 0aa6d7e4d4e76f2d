#include "sim/workloads/benchmarks/flows/flow_order.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace fabricast {

std::optional<std::int64_t> whole_number_in(std::string_view text) {
  constexpr double largest_exact = 0x1p53;
  const auto number = spec::parse_number(text, -largest_exact, largest_exact);
  if (!number || std::trunc(*number) != *number) return std::nullopt;
  return static_cast<std::int64_t>(*number);
}

FlowEnd FlowEnds::rank(std::int64_t number) const {
  if (number < 0 || number >= std::ssize(bindings)) {
    throw InputError(
        fmt::format("there is no rank {}; use 0 to {}, or add nodes", number, bindings.size() - 1));
  }
  return {bindings[number].device(), static_cast<RankId>(number)};
}

FlowEnd FlowEnds::named(std::string_view text) const {
  if (const auto number = whole_number_in(text)) return rank(*number);
  const DeviceId device = machine.find(text);
  if (machine.model(device).is_switch())
    throw InputError(
        fmt::format("{} is a switch; name a GPU, a CPU or a NIC", machine.name(device)));
  return {device};
}

FlowEnd FlowEnds::read(const spec::Value& value) const {
  if (!value.is_text() && !value.is_number())
    value.fail_expecting("a rank or the name of a device");
  const std::string text = value.is_text() ? value.text() : std::to_string(value.integer());
  return at_place(value, [&] { return named(text); });
}

/// Each flow waits for at most one, so a walk from any flow ends or meets a cycle.
std::vector<std::int32_t> in_order_of_waits(std::span<const FlowOrder> flows,
                                            const spec::Value& place) {
  std::vector<std::int32_t> order;
  std::vector<std::int32_t> reached_from(flows.size(), FlowOrder::no_flow);
  for (std::int32_t first = 0; first < std::ssize(flows); ++first) {
    const auto sorted = std::ssize(order);
    std::int32_t flow = first;
    while (flow != FlowOrder::no_flow && reached_from[flow] == FlowOrder::no_flow) {
      reached_from[order.emplace_back(flow)] = first;
      if (flows[flow].after >= std::ssize(flows)) {
        place.fail(fmt::format("flow {} is after flow {}, which does not exist; use 0 to {}", flow,
                               flows[flow].after, flows.size() - 1));
      }
      flow = flows[flow].after;
    }
    if (flow != FlowOrder::no_flow && reached_from[flow] == first) {
      place.fail(
          fmt::format("flow {} waits for itself in a cycle of \"after\"; break the cycle", flow));
    }
    std::reverse(order.begin() + sorted, order.end());
  }
  return order;
}

}  // namespace fabricast
