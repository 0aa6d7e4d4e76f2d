#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "sim/comm/folding/closed_form.hpp"
#include "sim/network/flow/bulk_flows.hpp"

namespace fabricast {

/// Sends what is left of a folded call as one bulk flow for each of its parts, and finds out how
/// much longer that takes than on an idle machine.
class BulkRun {
 public:
  using FormFinder = std::function<std::shared_ptr<ClosedForm>()>;

  struct Outcome {
    Time drained;    ///< When the last byte has left.
    Time end;        ///< When the last part's tail has passed too.
    Duration delay;  ///< By how much that is later than the closed form has it.
    TimeCategory cause = categories::software;
  };

  /// It starts later in this instant, with the share `left` of the bytes. A part is cut into at
  /// most `slices` flows in a row, each of which looks at the rivals anew.
  BulkRun(Engine& engine, Network& network, ClosedForm& planned, FormFinder present_form,
          double left, int slices, std::function<void(Outcome)> done);
  BulkRun(const BulkRun&) = delete;
  BulkRun& operator=(const BulkRun&) = delete;

 private:
  struct Part {
    double bytes_left = 0;    ///< Those that no flow has been started for.
    ClosedForm::Loads loads;  ///< This keeps the uses of its running flow alive.
    BulkFlows::Ticket flow = 0;
    /// The flow's share of the part's bytes. Its event does nothing once this has been dropped.
    std::shared_ptr<double> probe;
    Duration lost;  ///< What it has yet to wait for the time lost between its chunks.
    ResourceId slowed_at = no_resource;
  };

  void follow_routes();
  void send(std::size_t number);
  void meet_rivals(std::size_t number);
  void end_flow(std::size_t part, BulkFlows::Outcome outcome);
  void go_on(std::size_t part);

  Engine& engine_;
  Network& network_;
  FormFinder present_form_;
  std::function<void(Outcome)> done_;
  std::shared_ptr<ClosedForm> form_;  // That of the present routes.
  ClosedForm::Loads loads_;
  double slice_bytes_;
  std::vector<Part> parts_;
  std::size_t unfinished_;
  Time planned_end_;
  Time end_;
  std::size_t last_part_ = 0;  // The part that has set `end_`.
};

}  // namespace fabricast
