#include "sim/comm/host/host_threads.hpp"

namespace fabricast {

HostThreads::HostThreads(Hardware& hardware, std::vector<RankBinding> bindings)
    : hardware_(hardware), bindings_(std::move(bindings)), threads_(bindings_.size()) {}

const CpuModel& HostThreads::cpu(RankId rank) const {
  return hardware_.machine().model(binding(rank).host).cpu;
}

bool HostThreads::is_ideal(RankId rank) const {
  return hardware_.machine().model(binding(rank).host).kind == DeviceKind::endpoint;
}

void HostThreads::spend(RankId rank, Duration cost, Callback then, TimeCategory category) {
  push(rank, {std::move(then), is_ideal(rank) ? Duration(0) : cost, category});
}

void HostThreads::push(RankId rank, Task task) {
  const bool is_idle = threads_[rank].empty();
  threads_[rank].push(std::move(task));
  if (is_idle) start(rank);
}

void HostThreads::start(RankId rank) {
  const Task& task = threads_[rank].front();
  if (task.is_copy) return task.then();
  hardware_.engine().after(
      hardware_.faults().stretch(binding(rank).host, task.cost), [this, rank] { finish(rank)(); },
      task.category);
}

Callback HostThreads::finish(RankId rank) {
  Callback then = threads_[rank].pop().then;
  then.prefetch();
  if (!threads_[rank].empty()) start(rank);
  return then;
}

DeviceId HostThreads::copier(const Buffer& from, const Buffer& to) const {
  return hardware_.machine().model(from.place).kind == DeviceKind::gpu ? from.place : to.place;
}

void HostThreads::copy_blocking(RankId rank, const Buffer& from, const Buffer& to, Callback then) {
  const GpuModel& gpu = hardware_.machine().model(copier(from, to)).gpu;
  const Callback seen = both([this, rank] { finish(rank); }, std::move(then));
  const Callback copied = [this, &gpu, seen] { hardware_.engine().after(gpu.sync_latency, seen); };
  const Callback copy = [this, from, to, copied] { hardware_.copy(from, to, 1, copied); };
  push(rank, {.then = [this, &gpu, copy] { hardware_.engine().after(gpu.launch_cost, copy); },
              .is_copy = true});
}

void HostThreads::copy_in_stream(RankId rank, const Buffer& from, const Buffer& to,
                                 Duration overhead, Callback then) {
  const GpuModel& gpu = hardware_.machine().model(copier(from, to)).gpu;
  const Callback copied = [this, &gpu, then = std::move(then)] {
    hardware_.engine().after(gpu.sync_latency, then);
  };
  spend(rank, overhead + gpu.launch_cost, [this, rank, from, to, copied] {
    const DeviceId owner = binding(rank).gpu != no_device ? binding(rank).gpu : copier(from, to);
    hardware_.gpu(owner).enqueue(first_copy_stream_ + rank, "copy",
                                 [this, from, to, copied](Callback release) {
                                   hardware_.copy(from, to, 1, both(std::move(release), copied));
                                 });
  });
}

}  // namespace fabricast
