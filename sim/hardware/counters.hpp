#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "sim/hardware/hardware.hpp"
#include "sim/network/causes.hpp"

namespace fabricast {

/// How busy a link direction or a memory was over some time, or the busiest of a class of them.
struct Usage {
  std::string name;
  std::string technology;  ///< The catalog name of the link, or of the device with the memory.
  Bytes bytes;             ///< Payload, in all the class's directions.
  double utilization = 0;  ///< From 0 to 1, headers included; of a class, its busiest member's.
  std::string busiest;     ///< Of a class: that member.
  bool is_memory = false;
  std::optional<PortCounts> port{};  ///< Only a link of a run with packets has these.
};

struct Bottleneck {
  std::string name;   ///< "NIC to leaf (ib-ndr)", "compute" or "latency".
  std::string story;  ///< A sentence or two, to follow "Bottleneck: ".
};

/// Measures the use of the machine from its construction until now.
class Meter {
 public:
  explicit Meter(Hardware& hardware);

  [[nodiscard]] Duration elapsed() const { return hardware_->engine().now() - start_; }
  /// Every class of link, and each kind of memory that was used, busiest first.
  [[nodiscard]] std::vector<Usage> classes() const;
  /// At most `limit` of the directions that carried anything, busiest first.
  [[nodiscard]] std::vector<Usage> links(std::size_t limit, bool has_packets = false) const;
  [[nodiscard]] Carried carried(ResourceId resource) const;
  /// Of the links between nodes that carried anything.
  [[nodiscard]] std::set<LinkFamily> network_families() const;
  /// The critical path since the start, which must be among the causes of the present moment.
  [[nodiscard]] std::vector<TimeShare> critical_path() const;
  /// What that path spent most on: draining, and then in which class; compute; or the rest.
  [[nodiscard]] Bottleneck bottleneck() const;

 private:
  [[nodiscard]] double utilization(ResourceId resource) const;
  [[nodiscard]] std::vector<Usage> link_classes() const;
  [[nodiscard]] std::vector<Usage> memory_classes() const;

  Hardware* hardware_;
  Time start_;
  CriticalPath critical_path_;
  std::vector<Carried> before_;
};

/// "Busiest: NIC to leaf links (ib-ndr), 40%."
std::string busiest_story(std::span<const Usage> classes);

}  // namespace fabricast
