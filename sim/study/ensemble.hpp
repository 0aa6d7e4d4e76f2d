#pragma once

#include <deque>
#include <vector>

#include "sim/study/scenario.hpp"
#include "sim/study/slowdown.hpp"

namespace fabricast {

/// A scenario's `workload`, or all its `workloads`, prepared on one machine.
class Ensemble {
 public:
  Ensemble(const Scenario& scenario, const Stage& stage);

  void check();
  /// Each starts at its own `start`.
  void start();
  /// When the last has ended.
  [[nodiscard]] Time end() const;

  /// Once the engine has run. Of several workloads the table is empty, and `take_runs` has theirs.
  Findings findings();
  /// Empty for a lone `workload`.
  std::vector<WorkloadRun> take_runs();

 private:
  struct Player {
    spec::Value value;
    Tenancy arrival;  ///< Before it claimed anything.
    Stage stage;
    std::unique_ptr<Workload> workload;
    Time end;
  };

  void add(const spec::Value& value, const Tenancy& tenancy, const Stage& stage);

  std::deque<Player> players_;
  bool named_;
};

/// The same scenario with one of its workloads, on the seats that it had and without payloads.
Scenario alone_in(Scenario scenario, const WorkloadRun& run);

}  // namespace fabricast
