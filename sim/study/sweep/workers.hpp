#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/units.hpp"

namespace fabricast {

/// Why a point has no result.
struct Failure {
  std::string message;
  bool bad_input = false;  ///< Otherwise it could not finish.
};

/// What to tell the user of an exception.
Failure failure_from(const std::exception& error);

struct WorkerOptions {
  std::size_t jobs = 1;
  std::optional<Duration> time_limit;  ///< The wall-clock time that each task may take.
  std::optional<Bytes> memory_limit;   ///< The resident memory that each task may use.
};

struct WorkerReply {
  std::string text;
  std::optional<Failure> failure;
};

/// The cores that this process may use.
std::size_t usable_cores();

/// Calls `task(0)` to `task(count - 1)`, each in a process of its own, and `done` here as each
/// ends. A process is a fork of this one, which must not have run a simulation, as SimGrid keeps
/// global state. No worker outlives this process. Tasks that find no free memory beside the others
/// run again with half as many jobs, and at last alone.
void run_in_workers(std::size_t count, const WorkerOptions& options,
                    const std::function<std::string(std::size_t)>& task,
                    const std::function<void(std::size_t, WorkerReply)>& done);

}  // namespace fabricast
