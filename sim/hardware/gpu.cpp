#include "sim/hardware/gpu.hpp"

#include <algorithm>
#include <utility>

namespace fabricast {

Gpu::Gpu(Engine& engine, Network& network, const Faults& faults, Trace* trace, DeviceId id,
         const DeviceModel& model)
    : model_(model),
      engine_(engine),
      network_(network),
      faults_(faults),
      trace_(trace),
      id_(id),
      copy_engines_(model.gpu.copy_engines) {}

void Gpu::enqueue(int stream, std::string name, WorkQueue::Job work) {
  has_run_kernels_ = true;
  auto& [row, queue] = streams_[stream];
  if (trace_ == nullptr) return queue.push(std::move(work));
  if (row.empty())
    row = stream == 0 ? "stream" : "stream " + std::to_string(streams_.size() - streams_.count(0));
  queue.push([this, &row = row, name = std::move(name), work = std::move(work)](Callback release) {
    work([this, &row, name, start = engine_.now(), release = std::move(release)] {
      trace_->device_span(id_, row, name, start, engine_.now());
      release();
    });
  });
}

void Gpu::launch(std::string name, KernelTime time, Callback done) {
  enqueue(0, std::move(name), [this, time, done = std::move(done)](Callback release) {
    execute(time, both(std::move(release), done));
  });
}

/// Following the memory's load costs time, so a GPU that only communicates does not.
void Gpu::begin_computing() {
  has_run_kernels_ = true;
  if (std::exchange(watches_memory_, true)) return;
  network_.watch_memory(id_, [this](Bandwidth load) {
    update_progress();
    memory_load_ = load;
    await_kernel();
  });
}

void Gpu::execute(KernelTime time, Callback done) {
  begin_computing();
  if (holder_ != nullptr) holder_->evict();
  kernels_.push([this, time, done = std::move(done)](Callback release) {
    is_computing_ = true;
    work_left_ = {faults_.stretch(id_, time.total), time.memory_bound};
    updated_ = engine_.now();
    kernel_done_ = both(std::move(release), done);
    await_kernel();
  });
}

/// Sets the running kernel's end by its present speed.
void Gpu::await_kernel() {
  if (!is_computing_) return;
  const Time end =
      engine_.now() + std::max(Duration(0), work_left_.total) / free_shares().speed_of(work_left_);
  faults_.require_up(id_, end);
  kernel_end_.set(end, categories::compute);
}

void Gpu::end_kernel() {
  update_progress();
  is_computing_ = false;
  std::exchange(kernel_done_, {})();
}

void Gpu::update_progress() {
  if (holder_ != nullptr) holder_->catch_up();
  if (!is_computing_) return;
  const Duration elapsed = engine_.now() - std::exchange(updated_, engine_.now());
  const double speed = free_shares().speed_of(work_left_);
  const Duration work = speed == 1 ? elapsed : elapsed * speed;
  work_left_.total -= work;
  time_lost_ += elapsed - work;
}

void Gpu::hold_multiprocessors(int count) {
  update_progress();
  held_ += count;
  await_kernel();
}

/// A compute kernel always finds one multiprocessor, and as large a share of the memory.
FreeShares Gpu::free_shares(int more_blocks, Bandwidth more_load) const {
  const double all = model_.gpu.multiprocessors;
  return {std::max(1.0, all - held_ - more_blocks) / all,
          std::max(1 / all, 1 - (memory_load_ + more_load) / model_.memory.bandwidth)};
}

void Gpu::reserve(Holder& holder) {
  begin_computing();
  holder_ = &holder;
}

}  // namespace fabricast
