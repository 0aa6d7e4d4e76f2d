#pragma once

#include <chrono>
#include <optional>
#include <string>

namespace fabricast::cli {

using HostSeconds = std::chrono::duration<double>;

/// What a command is doing.
struct WorkStatus {
  std::string doing;   ///< "Simulating"
  std::string detail;  ///< "43%, 1.20 ms simulated"
  std::optional<double> fraction;
  std::optional<HostSeconds> left;
};

/// While it lives, standard error hears of the latest status: on a terminal in one line that is
/// redrawn after the first second and wiped at the end, and elsewhere in a plain line now and then.
/// A timer does the writing, so it goes on through work that never calls here. One lives at a time.
class StatusLine {
 public:
  /// Throws an InputError for a bad FABRICAST_PROGRESS.
  StatusLine();
  ~StatusLine();
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;

  void set(const WorkStatus& status) const;
  /// On a terminal, without waiting for the timer.
  void draw() const;

 private:
  bool redraws_ = false;
};

/// Makes way for other text on the terminal.
void wipe_status_line();

/// From now on SIGINT, SIGTERM and SIGHUP remove unfinished output files, say in one line what the
/// latest status was, and end the process by that signal. A StatusLine calls it too.
void stop_cleanly_on_signals();

}  // namespace fabricast::cli
