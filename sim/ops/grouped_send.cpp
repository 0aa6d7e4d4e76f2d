#include "sim/ops/grouped_send.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "sim/comm/folding/bulk_run.hpp"
#include "sim/comm/nccl/exchange_load.hpp"

namespace fabricast::ops {

GroupedSend::GroupedSend(Hardware& hardware, P2p& p2p, std::vector<DeviceId> gpus, Bytes size)
    : hardware_(hardware), p2p_(p2p), gpus_(std::move(gpus)), size_(size) {
  for (std::size_t i = 0; i < gpus_.size(); ++i) {
    const P2pSend send{gpus_[i % pairs()], gpus_[pairs() + i % pairs()], size};
    kernels_.emplace_back(&hardware.gpu(gpus_[i]),
                          static_cast<int>(std::ceil(p2p.channels_of(send))));
    kernel_start_ = std::max(kernel_start_, p2p.kernel_start(send.from));
  }
}

void GroupedSend::hold(std::size_t first, int sign) {
  for (const auto& [gpu, channels] : std::span(kernels_).subspan(first, pairs()))
    gpu->hold_multiprocessors(sign * channels);
}

const std::shared_ptr<ClosedForm>& GroupedSend::closed_form() {
  if (!form_ || routes_version_ != hardware_.routes().version()) {
    form_ = make_exchange_form(hardware_.network().resources(), [this](Rivals rivals) {
      return pairs_load(hardware_, p2p_, gpus_, size_, rivals);
    });
  }
  routes_version_ = hardware_.routes().version();
  return form_;
}

void GroupedSend::send(Callback sent, Callback arrived) {
  hold(0, 1);
  hardware_.engine().after(
      kernel_start_,
      [this, sent = std::move(sent), arrived = std::move(arrived)] { transmit(sent, arrived); });
}

void GroupedSend::transmit(Callback sent, Callback arrived) {
  Engine& engine = hardware_.engine();
  const auto done = [this, &engine, before = engine.critical_path(), sent = std::move(sent),
                     arrived = std::move(arrived)](const BulkRun::Outcome& outcome) {
    const auto path_to = [&](Time end) {
      const Duration delay = std::min(outcome.delay, end - before.end());
      CriticalPath path = before.stretched_to(end + (Duration(0) - delay), form_->totals().causes);
      path.add({outcome.cause, delay});
      return path;
    };
    for (std::size_t i = 0; hardware_.trace() != nullptr && i < pairs(); ++i) {
      const Path path = p2p_.transfer({gpus_[i], gpus_[pairs() + i], size_}).path;
      hardware_.trace()->message(path.sender, path.receiver, size_, before.end(), engine.now(),
                                 outcome.end);
    }
    engine.at(path_to(outcome.end), arrived);
    engine.adopt(path_to(engine.now()));
    hold(0, -1);
    sent();
  };
  BulkRun::start(
      engine, hardware_.network(), *closed_form(), [this] { return closed_form(); }, 1, 1, done);
}

}  // namespace fabricast::ops
