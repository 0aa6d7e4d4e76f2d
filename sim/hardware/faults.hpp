#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "sim/network/network.hpp"

namespace fabricast {

/// A link or a device fails, recovers or changes its speed. A device takes its links with it, and
/// its speed is also that of its memory and its kernels.
struct Fault {
  Time at;
  std::optional<LinkId> link;
  DeviceId device = no_device;
  std::optional<bool> up;
  std::optional<double> scale;
  Duration reroute_after;  ///< Until then, traffic over a failed link waits.
};

/// Plays faults on a machine at their times.
class Faults {
 public:
  Faults(Engine& engine, const Machine& machine, Routes& routes, Network& network)
      : engine_(engine), machine_(machine), routes_(routes), network_(network) {}

  /// Before any traffic. Those of the present instant take effect at once.
  void schedule(std::vector<Fault> faults);
  [[nodiscard]] bool any() const { return !faults_.empty(); }
  /// How many have yet to happen.
  [[nodiscard]] std::size_t pending() const { return faults_.size() - applied_; }

  /// How long a device takes, from now, over work that at full speed would take `work`.
  [[nodiscard]] Duration stretch(DeviceId device, Duration work) const;

  /// The part of its speed that a device has now, and the time of its next fault if one will come.
  [[nodiscard]] double speed_now(DeviceId device) const;
  [[nodiscard]] std::optional<Time> next_fault(DeviceId device) const;

  /// Throws a SimulationError if the device is down at any time from now until `end`.
  void require_up(DeviceId device, Time end) const;

 private:
  struct Condition {
    bool up = true;
    double scale = 1;
  };

  void apply_due();
  void apply(const Fault& fault, std::set<LinkId>& links, std::vector<SpeedChange>& speeds);
  double speed_of(LinkId link);
  [[nodiscard]] std::span<const Fault> faults_of(DeviceId device) const;
  bool tell_speeds(const std::set<LinkId>& links);
  void tell_routes(const std::set<LinkId>& links);

  Engine& engine_;
  const Machine& machine_;
  Routes& routes_;
  Network& network_;
  std::vector<Fault> faults_;  // In order of time.
  std::map<DeviceId, std::vector<Fault>> of_device_;
  std::size_t applied_ = 0;
  std::map<LinkId, Condition> links_;
  std::map<DeviceId, Condition> devices_;
};

}  // namespace fabricast
