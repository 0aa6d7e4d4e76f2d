#pragma once

#include <functional>
#include <memory>

#include "sim/comm/collectives/call.hpp"
#include "sim/comm/collectives/executor.hpp"

namespace fabricast {

/// What other than a link set the pace for most of a collective's time.
enum class KernelLimit { none, thread_blocks, proxy_thread };

/// How a library ran a collective.
struct Choice {
  Algorithm algorithm = Algorithm::automatic;
  Protocol protocol = Protocol::automatic;  ///< Stays `automatic` where no GPU kernel is involved.
  int channels = 0;
  bool folded = false;  ///< The communicator decides this, and not the library.
  KernelLimit kernel_limit = KernelLimit::none;
  double messages = 0;
};

class ClosedForm;

/// A schedule, which says what to send, and the transport that gives it its timing.
struct Plan {
  Choice choice;
  std::unique_ptr<Schedule> schedule;
  std::unique_ptr<StepTransport> transport;
  Duration before;  ///< The time from a rank's start to its first step.
  Duration after;   ///< The time from its last step to its end.
  /// Describes the schedule on the present routes. It is empty if the schedule has no closed form.
  std::function<std::shared_ptr<ClosedForm>()> closed_form;
};

/// A library's knowledge of one communicator.
class Planner {
 public:
  virtual ~Planner() = default;

  /// Throws an InputError for an algorithm that cannot run here. The plan refers to the planner.
  virtual Plan plan(const Call& call) = 0;
};

}  // namespace fabricast
