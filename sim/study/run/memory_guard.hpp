#pragma once

#include <filesystem>
#include <new>
#include <string>
#include <string_view>
#include <vector>

#include "base/config/value.hpp"
#include "base/units.hpp"

namespace fabricast {

inline constexpr std::string_view memory_remedy =
    R"(use fewer nodes, ranks or flows, or smaller sizes, or set simulation.payload to "none")";

/// Whether an error's message says that the run needs more memory than it could get.
bool is_lack_of_memory(std::string_view message);
/// Whether it says that the computer's free memory ran out, which other runs may have used up.
bool is_lack_of_free_memory(std::string_view message);

/// While it lives, a run that is about to use up the memory is ended with an error and exit code 2,
/// before the kernel kills a process. A timer watches the computer and the control groups, or only
/// the amount that FABRICAST_MEMORY allows. One lives at a time.
class MemoryGuard {
 public:
  /// The error names `file`. Throws an InputError for a bad FABRICAST_MEMORY.
  explicit MemoryGuard(const std::string& file);
  ~MemoryGuard();
  MemoryGuard(const MemoryGuard&) = delete;
  MemoryGuard& operator=(const MemoryGuard&) = delete;

  /// Sends the error there in place of standard error. A worker process gives its pipe.
  static void report_to(int descriptor);
};

/// Does some work on a scenario's document, and makes an error of its running out of memory.
template <class Work>
auto within_memory(const spec::Value& document, const Work& work) {
  const MemoryGuard guard(document.file());
  try {
    return work();
  } catch (const std::bad_alloc&) {
    document.fail("the run needs more memory than the system or ulimit gives it; " +
                  std::string(memory_remedy));
  }
}

/// A Linux control group, of version 1 or 2, that limits this process's memory.
struct ControlGroup {
  Bytes limit;
  std::string usage_file;
  std::string statistics_file;
  bool is_version_2 = true;

  /// Cached files count as spare, because they give way. A signal handler may call it.
  [[nodiscard]] Bytes spare() const;
};

/// `root` is the folder that holds the system's `proc` and `sys`.
std::vector<ControlGroup> control_groups(const std::filesystem::path& root);

}  // namespace fabricast
