#pragma once

#include <memory>

#include "sim/comm/collectives/executor.hpp"

namespace fabricast {

class ClosedForm;

/// The call that is folded. Its schedule and its transport are made only when they are asked for.
class FoldSource {
 public:
  virtual ~FoldSource() = default;

  /// The closed form on the present routes.
  virtual std::shared_ptr<ClosedForm> closed_form() = 0;
  virtual const Schedule& schedule() = 0;
  virtual StepTransport& transport() = 0;
};

}  // namespace fabricast
