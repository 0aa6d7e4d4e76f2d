#pragma once

#include <memory>
#include <vector>

#include "sim/comm/nccl/p2p.hpp"

namespace fabricast {
class ClosedForm;
}

namespace fabricast::ops {

/// NCCL's sends of one size from some GPUs that keep in step, each to its own peer. They run as one
/// bulk flow, whose routes are found once for any number of sendings.
class GroupedSend {
 public:
  /// `gpus` lists the senders, and then their peers in the same order.
  GroupedSend(Hardware& hardware, P2p& p2p, std::vector<DeviceId> gpus, Bytes size);

  /// `sent` runs when the last byte of all has left, and `arrived` when it is there.
  void send(Callback sent, Callback arrived);
  /// The receivers' kernels hold multiprocessors from the first of these until the second.
  void begin_receiving() { hold(pairs(), 1); }
  void end_receiving() { hold(pairs(), -1); }

 private:
  [[nodiscard]] std::size_t pairs() const { return gpus_.size() / 2; }
  void hold(std::size_t first, int sign);
  const std::shared_ptr<ClosedForm>& closed_form();
  void transmit(Callback sent, Callback arrived);

  Hardware& hardware_;
  P2p& p2p_;
  std::vector<DeviceId> gpus_;
  Bytes size_;
  std::vector<std::pair<Gpu*, int>> kernels_;  // Each GPU, with the channels that it needs.
  Duration kernel_start_;
  std::shared_ptr<ClosedForm> form_;
  std::uint64_t routes_version_ = 0;  // That at which `form_` was found.
};

}  // namespace fabricast::ops
