#include "sim/study/sweep/workers.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <fstream>
#include <list>
#include <numeric>
#include <system_error>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/names.hpp"
#include "base/quantity_text.hpp"
#include "sim/study/run/memory_guard.hpp"
#include "sim/workloads/framework/own_kinds.hpp"

namespace fabricast {
namespace {

using HostClock = std::chrono::steady_clock;

constexpr int watch_interval_ms = 20;

// A worker's exit code says whether its output is an answer or the message of a failure.
constexpr int exit_for_bad_input = 2;
constexpr int exit_for_unfinished = 3;

[[noreturn]] void live_as_worker(pid_t parent, int pipe,
                                 const std::function<std::string()>& task) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);  // It died before the line above.
  dup2(STDERR_FILENO, STDOUT_FILENO);
  MemoryGuard::report_to(pipe);
  std::string reply;
  int code = 0;
  try {
    reply = task();
  } catch (const std::exception& error) {
    const Failure failure = failure_from(error);
    reply = failure.message;
    code = failure.bad_input ? exit_for_bad_input : exit_for_unfinished;
  }
  for (std::string_view rest = reply; !rest.empty();) {
    const ssize_t written = write(pipe, rest.data(), rest.size());
    if (written < 0 && errno != EINTR) _exit(1);
    if (written > 0) rest.remove_prefix(written);
  }
  _exit(code);  // The parent's buffers and files are not this process's to close.
}

class WorkerProcess {
 public:
  WorkerProcess(std::size_t index, const WorkerOptions& options,
                const std::function<std::string()>& task)
      : index_(index), options_(options) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category());
    const pid_t parent = getpid();
    pid_ = fork();
    if (pid_ == 0) live_as_worker(parent, ends[1], task);
    const int error = errno;
    close(ends[1]);
    pipe_ = ends[0];
    if (pid_ > 0) return;
    close(pipe_);
    throw std::system_error(error, std::generic_category());
  }
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess() {
    close(pipe_);
    if (pid_ <= 0) return;
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  [[nodiscard]] std::size_t index() const { return index_; }
  [[nodiscard]] int pipe() const { return pipe_; }

  /// False at the end of its output.
  bool read_some() {
    std::array<char, 1 << 16> block;
    const ssize_t count = read(pipe_, block.data(), block.size());
    if (count > 0) output_.append(block.data(), count);
    return count > 0 || (count < 0 && errno == EINTR);
  }

  void enforce_limits() {
    // One that has begun to answer has finished, and may only be waiting for this process.
    if (!output_.empty() || !stopped_for_.empty()) return;
    const std::chrono::duration<double> taken = HostClock::now() - start_;
    if (options_.time_limit && seconds(taken.count()) > *options_.time_limit) {
      stopped_for_ = fmt::format("it passed the time limit of {}; raise --time-limit",
                                 spec::to_text(*options_.time_limit));
    }
    if (options_.memory_limit) hold_to_memory_limit(resident());
    if (!stopped_for_.empty()) kill(pid_, SIGKILL);
  }

  WorkerReply finish() {
    int status = 0;
    rusage usage{};
    while (wait4(pid_, &status, 0, &usage) < 0 && errno == EINTR) {
    }
    pid_ = 0;
    // A peak may fall between two looks.
    if (options_.memory_limit) hold_to_memory_limit(kibibytes(usage.ru_maxrss));
    if (!stopped_for_.empty()) return {.failure = Failure{stopped_for_}};
    const int code = WIFEXITED(status) && !output_.empty() ? WEXITSTATUS(status) : -1;
    if (code == 0) return {std::move(output_)};
    if (code != exit_for_bad_input && code != exit_for_unfinished)
      return {.failure = Failure{crash_text(status)}};
    return {.failure = Failure{std::string(spec::trimmed(output_)), code == exit_for_bad_input}};
  }

 private:
  static std::string crash_text(int status) {
    if (!WIFSIGNALED(status))
      return fmt::format("its process exited with code {} and no result", WEXITSTATUS(status));
    return fmt::format("its process died of signal {} ({}); {}", WTERMSIG(status),
                       strsignal(WTERMSIG(status)),
                       WTERMSIG(status) == SIGKILL ? "if memory ran out, use fewer --jobs"
                                                   : "please report it with the scenario");
  }

  [[nodiscard]] Bytes resident() const {
    std::int64_t mapped_pages = 0;
    std::int64_t resident_pages = 0;
    std::ifstream(fmt::format("/proc/{}/statm", pid_)) >> mapped_pages >> resident_pages;
    return Bytes(resident_pages * sysconf(_SC_PAGESIZE));
  }

  void hold_to_memory_limit(Bytes used) {
    if (used <= *options_.memory_limit || !stopped_for_.empty()) return;
    stopped_for_ = fmt::format("it passed the memory limit of {}; raise --memory-limit",
                               spec::to_text(*options_.memory_limit));
  }

  std::size_t index_;
  const WorkerOptions& options_;
  HostClock::time_point start_ = HostClock::now();
  pid_t pid_ = 0;
  int pipe_ = -1;
  std::string output_;
  std::string stopped_for_;
};

void attend_to_workers(std::list<WorkerProcess>& workers,
                       const std::function<void(std::size_t, WorkerReply)>& done) {
  std::vector<pollfd> pipes;
  pipes.reserve(workers.size());
  for (const WorkerProcess& worker : workers) pipes.push_back({worker.pipe(), POLLIN, 0});
  poll(pipes.data(), pipes.size(), watch_interval_ms);
  auto worker = workers.begin();
  for (const pollfd& pipe : pipes) {
    if (pipe.revents == 0 || worker->read_some()) {
      (worker++)->enforce_limits();
    } else {
      done(worker->index(), worker->finish());
      worker = workers.erase(worker);
    }
  }
}

void run_round(const std::vector<std::size_t>& indices, const WorkerOptions& options,
               const std::function<std::string(std::size_t)>& task,
               const std::function<void(std::size_t, WorkerReply)>& done) {
  std::list<WorkerProcess> workers;
  for (auto next = indices.begin(); next != indices.end() || !workers.empty();) {
    try {
      for (; next != indices.end() && workers.size() < options.jobs; ++next)
        workers.emplace_back(*next, options, [&] { return task(*next); });
    } catch (const std::system_error& error) {
      // Short of processes or files, it tries again as workers end.
      if (workers.empty())
        throw SimulationError(fmt::format("cannot start a worker process: {}", error.what()));
    }
    attend_to_workers(workers, done);
  }
}

}  // namespace

Failure failure_from(const std::exception& error) {
  if (dynamic_cast<const InputError*>(&error) != nullptr) return {error.what(), true};
  if (dynamic_cast<const SimulationError*>(&error) != nullptr) return {error.what()};
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr)
    return {fmt::format("out of memory; {}", memory_remedy)};
  if (!own_kinds().empty()) return {fmt::format("uncaught exception: {}", error.what())};
  return {fmt::format("internal error: {}; please report it with the scenario", error.what())};
}

std::size_t usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

void run_in_workers(std::size_t count, const WorkerOptions& options,
                    const std::function<std::string(std::size_t)>& task,
                    const std::function<void(std::size_t, WorkerReply)>& done) {
  std::signal(SIGCHLD, SIG_DFL);  // If the caller ignored it, exit statuses would be lost.
  std::vector<std::size_t> pending(count);
  std::iota(pending.begin(), pending.end(), 0);
  for (WorkerOptions round = options; !pending.empty(); round.jobs /= 2) {
    round.jobs = std::min(round.jobs, pending.size());
    run_round(std::exchange(pending, {}), round, task, [&](std::size_t index, WorkerReply reply) {
      if (round.jobs > 1 && reply.failure && is_lack_of_free_memory(reply.failure->message)) {
        pending.push_back(index);
      } else {
        done(index, std::move(reply));
      }
    });
  }
}

}  // namespace fabricast
