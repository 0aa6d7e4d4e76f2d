#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "sim/comm/folding/closed_form.hpp"
#include "sim/network/flow/bulk_flows.hpp"

namespace fabricast {

/// Sends what is left of a folded call as one bulk flow for each of its parts, and finds out how
/// much longer that takes than on an idle machine. Its events and flows keep it alive.
class BulkRun : public std::enable_shared_from_this<BulkRun> {
 public:
  using FormFinder = std::function<std::shared_ptr<ClosedForm>()>;

  struct Outcome {
    Time end;        ///< When the last part's tail will have passed too.
    Duration delay;  ///< By how much that is later than the closed form has it.
    TimeCategory cause = categories::software;
  };

  using Done = Closure<const Outcome&>;

  /// Sends the share `left` of the bytes, from later in this instant on. A part is cut into at most
  /// `slices` flows in a row, each of which looks at the rivals anew.
  static void start(Engine& engine, Network& network, ClosedForm& planned, FormFinder present_form,
                    double left, int slices, Done done);

  BulkRun(Engine& engine, Network& network, FormFinder present_form, Done done)
      : engine_(engine),
        network_(network),
        present_form_(std::move(present_form)),
        done_(std::move(done)) {}

 private:
  struct Part {
    double bytes_left = 0;    ///< Those that no flow has been started for.
    ClosedForm::Loads loads;  ///< This keeps the uses of its running flow alive.
    BulkFlows::Ticket flow = 0;
    int flows_ended = 0;
    Duration lost;  ///< What it has yet to wait for the time lost between its chunks.
    ResourceId slowed_at = no_resource;
  };

  void follow_routes();
  void send(std::size_t number);
  void meet_rivals(std::size_t number, double share);
  void end_flow(std::size_t part, BulkFlows::Outcome outcome);
  void go_on(std::size_t part);

  Engine& engine_;
  Network& network_;
  FormFinder present_form_;
  Done done_;
  std::shared_ptr<ClosedForm> form_;  // That of the present routes.
  ClosedForm::Loads loads_;
  double slice_bytes_ = 0;
  std::vector<Part, SmallAllocator<Part>> parts_;
  std::size_t unfinished_ = 0;
  Time planned_end_;
  Time end_;
  std::size_t last_part_ = 0;  // The part that has set `end_`.
};

}  // namespace fabricast
