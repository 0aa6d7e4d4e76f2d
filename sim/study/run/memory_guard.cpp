#include "sim/study/run/memory_guard.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <fstream>

#include "base/config/parse_named.hpp"
#include "base/files.hpp"
#include "base/quantity_text.hpp"

namespace fabricast {
namespace {

constexpr std::string_view free_at_start = "was free at its start";

/// The first number after `key` in a file of the kernel, or else `otherwise`. It allocates nothing.
std::int64_t figure_in(const char* path, std::string_view key, std::int64_t otherwise) {
  std::array<char, 8192> buffer;
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  std::string_view text(buffer.data(), std::max<ssize_t>(0, read(file, &buffer, buffer.size())));
  close(file);
  text.remove_prefix(std::min(text.find_first_of("0123456789", text.find(key)), text.size()));
  std::from_chars(text.begin(), text.end(), otherwise);
  return otherwise;
}

Bytes resident_memory() { return kibibytes(figure_in("/proc/self/status", "VmRSS:", 0)); }

/// All that the timer's handler reads. It changes only while the timer is off.
struct MemoryWatch {
  std::vector<ControlGroup> groups;
  std::optional<Bytes> allowed;
  Bytes resident_at_start;
  Bytes reserve;
  std::string error;
  int descriptor = STDERR_FILENO;

  [[nodiscard]] Bytes spare() const {
    Bytes least = kibibytes(figure_in("/proc/meminfo", "MemAvailable:", INT32_MAX));
    for (const ControlGroup& group : groups) least = std::min(least, group.spare());
    return least;
  }

  /// A run that has taken less than what is left goes on, because another process is the cause.
  [[nodiscard]] bool has_run_out() const {
    const Bytes taken = resident_memory() - resident_at_start;
    return allowed ? taken > *allowed : spare() < std::min(reserve, taken);
  }
} memory_watch;

void check_memory(int /*signal*/) {
  const int error = errno;
  if (memory_watch.has_run_out()) {
    if (memory_watch.descriptor == STDERR_FILENO) spec::remove_unfinished_outputs();
    [[maybe_unused]] const ssize_t ignored =
        write(memory_watch.descriptor, memory_watch.error.data(), memory_watch.error.size());
    _exit(2);
  }
  errno = error;
}

/// It counts CPU time, so it does not disturb a process that waits. Zero stops it.
void set_memory_timer(suseconds_t microseconds) {
  const itimerval timer{{0, microseconds}, {0, microseconds}};
  setitimer(ITIMER_PROF, &timer, nullptr);
}

}  // namespace

bool is_lack_of_memory(std::string_view message) { return message.ends_with(memory_remedy); }

bool is_lack_of_free_memory(std::string_view message) {
  return message.ends_with(fmt::format("{}; {}", free_at_start, memory_remedy));
}

MemoryGuard::MemoryGuard(const std::string& file) {
  MemoryWatch& watch = memory_watch;
  const char* const stated = std::getenv("FABRICAST_MEMORY");
  if (stated != nullptr && *stated != '\0')
    watch.allowed = spec::parse_named("FABRICAST_MEMORY", stated, spec::parse_bytes);
  watch.groups = control_groups("/");
  watch.resident_at_start = resident_memory();
  const Bytes spare = watch.allowed.value_or(watch.spare());
  // The reserve is for what this process and others may take between two checks.
  watch.reserve = std::clamp(spare / 16, mebibytes(64), gibibytes(2));
  watch.error =
      fmt::format("{}{}: the run needs more memory than the {} that {}; {}\n",
                  isatty(watch.descriptor) != 0 ? "\r\033[K" : "", file, spec::to_text(spare),
                  watch.allowed ? "FABRICAST_MEMORY allows" : free_at_start, memory_remedy);
  std::signal(SIGPROF, check_memory);
  set_memory_timer(10'000);
}

MemoryGuard::~MemoryGuard() { set_memory_timer(0); }

void MemoryGuard::report_to(int descriptor) { memory_watch.descriptor = descriptor; }

Bytes ControlGroup::spare() const {
  const char* const statistics = statistics_file.c_str();
  const Bytes used(
      figure_in(usage_file.c_str(), "", 0) -
      figure_in(statistics, is_version_2 ? "\nactive_file" : "total_active_file", 0) -
      figure_in(statistics, is_version_2 ? "inactive_file" : "total_inactive_file", 0));
  return limit - std::clamp(used, Bytes(0), limit);
}

std::vector<ControlGroup> control_groups(const std::filesystem::path& root) {
  std::vector<ControlGroup> groups;
  std::ifstream memberships(root / "proc/self/cgroup");
  // Each line is "number:controllers:/path", and version 2 names no controllers.
  for (std::string line; std::getline(memberships, line);) {
    const std::size_t start = line.find(":/");
    const bool v2 = line.starts_with("0::");
    if (start == std::string::npos || (!v2 && line.find("memory") > start)) continue;
    for (std::filesystem::path group = line.substr(start + 2);; group = group.parent_path()) {
      const auto folder = root / (v2 ? "sys/fs/cgroup" : "sys/fs/cgroup/memory") / group;
      const auto limit = folder / (v2 ? "memory.max" : "memory.limit_in_bytes");
      if (const Bytes size(figure_in(limit.c_str(), "", 0)); size > Bytes(0)) {
        groups.push_back({size, folder / (v2 ? "memory.current" : "memory.usage_in_bytes"),
                          folder / "memory.stat", v2});
      }
      if (!group.has_relative_path()) break;
    }
  }
  return groups;
}

}  // namespace fabricast
