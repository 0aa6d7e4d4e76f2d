#pragma once

/// The largest machine that is built. Each limit is checked before memory is taken.
namespace fabricast::limits {

inline constexpr int nodes = 1 << 20;
inline constexpr int gpus = 1 << 21;
inline constexpr int groups = 1 << 12;
inline constexpr int devices = 1 << 23;
inline constexpr int links = 1 << 25;
inline constexpr int devices_per_node = 1 << 12;
inline constexpr int links_per_node = 1 << 18;
inline constexpr int cables_per_link = 1 << 12;
inline constexpr int custom_switches = 1 << 16;
inline constexpr int radix = 1 << 16;
inline constexpr int host_places = 1 << 30;
inline constexpr int dimensions = 24;
/// The plain paths over which one transfer is striped inside a node.
inline constexpr int subflows = 256;

}  // namespace fabricast::limits
