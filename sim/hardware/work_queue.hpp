#pragma once

#include <memory>

#include "base/containers/fifo.hpp"
#include "sim/engine/engine.hpp"

namespace fabricast {

/// First come, first served, `width` jobs at a time: a GPU stream, a GPU's copy engines,
/// a queue pair.
class WorkQueue {
 public:
  /// A job calls its argument once, from a later event, when it no longer needs its place.
  using Job = Closure<Callback>;

  explicit WorkQueue(int width = 1) : idle_(width) {}
  WorkQueue(const WorkQueue&) = delete;
  WorkQueue& operator=(const WorkQueue&) = delete;

  void push(Job job) {
    if (idle_ == 0) {
      waiting_.push(std::move(job));
      return;
    }
    --idle_;
    job([this] { release(); });
  }

 private:
  void release() {
    ++idle_;
    if (!waiting_.empty()) push(waiting_.pop());
  }

  int idle_;
  Fifo<Job> waiting_;
};

/// A callback that runs `first` and then `second`.
inline Callback both(Callback first, Callback second) {
  return [first = std::move(first), second = std::move(second)] {
    first();
    second();
  };
}

/// A callback that runs `then` on the last of `count` calls.
inline Callback after_all(std::int64_t count, Callback then) {
  if (count == 1) return then;
  return [left = std::make_shared<std::int64_t>(count), then = std::move(then)] {
    if (--*left == 0) then();
  };
}

}  // namespace fabricast
