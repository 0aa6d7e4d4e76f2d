#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/catalog/parts.hpp"

namespace fabricast {

/// A row of a node's `adapters`: the NIC and the slot that the node has on some networks.
struct Adapter {
  std::string link;
  std::optional<LinkFamily> family;
  Bandwidth up_to = unlimited_bandwidth;
  std::string nic;
  std::string slot;

  void describe(spec::Fields& fields);
};

std::vector<Adapter> read_adapters(const spec::Value& table, const Parts& parts);

/// The row that names the link. Otherwise the slowest that is fast enough, of the link's family if
/// one is. Otherwise the fastest. `table` is not empty.
const Adapter& adapter_for(const LinkModel& link, const std::vector<Adapter>& table);

}  // namespace fabricast
