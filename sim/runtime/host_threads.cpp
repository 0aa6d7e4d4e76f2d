#include "sim/runtime/host_threads.hpp"

namespace fabricast {

HostThreads::HostThreads(Hardware& hardware, std::vector<Seat> seats)
    : hardware_(hardware), seats_(std::move(seats)), threads_(seats_.size()) {}

const CpuModel& HostThreads::cpu(RankId rank) const {
  return hardware_.machine().model(seat(rank).host).cpu;
}

bool HostThreads::is_ideal(RankId rank) const {
  return hardware_.machine().model(seat(rank).host).kind == DeviceKind::endpoint;
}

void HostThreads::spend(RankId rank, Duration cost, Callback then) {
  if (is_ideal(rank)) cost = {};
  threads_[rank].push([this, cost, then = std::move(then)](Callback release) {
    hardware_.engine().after(cost, both(std::move(release), then));
  });
}

void HostThreads::copy_blocking(RankId rank, const Buffer& from, const Buffer& to, Callback then) {
  GpuModel gpu;
  for (const DeviceId place : {to.place, from.place}) {
    const DeviceModel& model = hardware_.machine().model(place);
    if (model.kind == DeviceKind::gpu) gpu = model.gpu;
  }
  threads_[rank].push([this, from, to, gpu, then = std::move(then)](Callback release) {
    hardware_.engine().after(
        gpu.launch_cost, [this, from, to, gpu, done = both(std::move(release), then)] {
          hardware_.copy(from, to, 1,
                         [this, gpu, done] { hardware_.engine().after(gpu.sync_latency, done); });
        });
  });
}

}  // namespace fabricast
