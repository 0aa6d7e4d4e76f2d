#include "sim/cli/render/status_line.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cctype>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <cstdlib>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/quantity_text.hpp"
#include "sim/exec/server/launcher.hpp"

namespace fabricast::cli {
namespace {

constexpr Duration first_drawing = seconds(1);
constexpr Duration between_drawings = seconds(0.25);
constexpr Duration between_plain_lines = seconds(30);
constexpr std::string_view wipe_line = "\r\033[K";

/// Text that a signal handler can build, since it allocates nothing. It drops what does not fit.
class FixedText {
 public:
  FixedText& add(std::string_view text) {
    length_ += text.copy(letters_.data() + length_, letters_.size() - length_);
    return *this;
  }
  FixedText& add(std::int64_t number) {
    std::array<char, 20> digits{};
    return add({digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr});
  }
  /// "42 s", "3 min 20 s", "2 h 5 min".
  FixedText& add(std::chrono::seconds time) {
    const std::int64_t count = time.count();
    if (count >= 3600) return add(count / 3600).add(" h ").add(count / 60 % 60).add(" min");
    if (count >= 60) add(count / 60).add(" min ");
    return add(count % 60).add(" s");
  }

  [[nodiscard]] std::string_view view() const { return {letters_.data(), length_}; }
  void write_aside() const {
    [[maybe_unused]] const ssize_t ignored = write(STDERR_FILENO, letters_.data(), length_);
  }

 private:
  std::array<char, 384> letters_{};
  std::size_t length_ = 0;
};

struct StatusTexts {
  FixedText line;
  FixedText when_stopped;  ///< " while simulating: 43%"
};

/// All that the handlers read. New texts go into the pair that is not `current`.
struct SignalState {
  std::array<StatusTexts, 2> texts;
  std::atomic<int> current = 0;
  std::atomic<bool> redraws = false;
  std::atomic<bool> is_drawn = false;
  std::atomic<std::size_t> columns = 0;
  pid_t owner = 0;  ///< Workers inherit the handlers, but not the files or the line.
  std::chrono::steady_clock::time_point start;
} signal_state;

void publish(std::string_view line, std::string_view when_stopped) {
  constexpr std::size_t longest = 300;
  const int next = 1 - signal_state.current;
  StatusTexts& texts = signal_state.texts.at(next) = {};
  texts.line.add(line.substr(0, longest));
  texts.when_stopped.add(when_stopped.substr(0, longest));
  signal_state.current = next;
}

std::chrono::seconds time_so_far() {
  return std::chrono::round<std::chrono::seconds>(std::chrono::steady_clock::now() -
                                                  signal_state.start);
}

void write_status(int /*signal*/) {
  const int error = errno;
  FixedText line = signal_state.texts[signal_state.current].line;
  line.add(" (").add(time_so_far()).add(" so far)");
  if (!signal_state.redraws) {
    line.add("\n").write_aside();
  } else if (const pid_t front = tcgetpgrp(STDERR_FILENO); front <= 0 || front == getpgrp()) {
    // A line that wrapped could not be drawn over.
    const std::string_view fitting = line.view().substr(0, signal_state.columns - 1);
    signal_state.is_drawn = true;
    FixedText().add("\r").add(fitting).add("\033[K").write_aside();
  }
  errno = error;
}

/// It does all its work at once, since much of a run never returns to a place that could check a
/// flag. Workers and the ranks of programs are killed by the kernel when this process ends.
void stop_at_signal(int number) {
  if (getpid() == signal_state.owner) {
    spec::remove_unfinished_outputs();
    FixedText()
        .add(signal_state.is_drawn ? wipe_line : "")
        .add(number == SIGINT ? "Interrupted after " : "Terminated after ")
        .add(time_so_far())
        .add(signal_state.texts[signal_state.current].when_stopped.view())
        .add(".\n")
        .write_aside();
  }
  // A shell leaves a loop only if the signal itself ended the command.
  std::signal(number, SIG_DFL);
  sigset_t own{};
  sigemptyset(&own);
  sigaddset(&own, number);
  pthread_sigmask(SIG_UNBLOCK, &own, nullptr);
  raise(number);
  _exit(128 + number);  // The first process of a container outlives its own signal.
}

void handle_signal(int number, void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigfillset(&action.sa_mask);
  sigaction(number, &action, nullptr);
}

/// Zeros stop it.
void set_status_timer(Duration first, Duration interval) {
  const auto as_timeval = [](Duration time) {
    const auto us = static_cast<std::int64_t>(in_us(time));
    return timeval{us / 1'000'000, us % 1'000'000};
  };
  const itimerval timer{as_timeval(interval), as_timeval(first)};
  setitimer(ITIMER_REAL, &timer, nullptr);
}

Duration stated_interval(std::string_view text) {
  constexpr Duration shortest = seconds(0.01);
  try {
    if (const Duration interval = spec::parse_duration(text); interval >= shortest) return interval;
    throw InputError("it is too short; use 10 ms or more");
  } catch (const InputError& error) {
    throw InputError(fmt::format(R"(FABRICAST_PROGRESS: {}, or "off")", error.what()));
  }
}

std::size_t terminal_columns() {
  constexpr std::size_t usual = 80;
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : usual;
}

std::string bar_of(double fraction) {
  constexpr int width = 12;
  const auto filled = static_cast<std::size_t>(width * std::clamp(fraction, 0.0, 1.0));
  return fmt::format(" [{:{}}] ", std::string(filled, '#'), width);
}

}  // namespace

StatusLine::StatusLine() {
  stop_cleanly_on_signals();
  const char* variable = std::getenv("FABRICAST_PROGRESS");
  const std::string_view wish = variable == nullptr ? "" : variable;
  if (wish == "off") return;
  const Duration plain = wish.empty() ? between_plain_lines : stated_interval(wish);
  // A program writes to the same terminal, and a line that is drawn over would mangle its output.
  redraws_ = isatty(STDERR_FILENO) != 0 && program_access() == ProgramAccess::refused;
  signal_state.redraws = redraws_;
  signal_state.columns = terminal_columns();
  handle_signal(SIGALRM, write_status);
  set_status_timer(redraws_ ? std::min(first_drawing, plain) : plain,
                   redraws_ ? between_drawings : plain);
}

StatusLine::~StatusLine() {
  set_status_timer({}, {});
  wipe_status_line();
  publish("", " while writing the results");
}

void StatusLine::set(const WorkStatus& status) const {
  const std::string detail = status.detail.empty() ? "" : ": " + status.detail;
  std::string line = redraws_ && status.fraction
                         ? status.doing + bar_of(*status.fraction) + status.detail
                         : status.doing + detail;
  if (status.left) {
    const auto left = std::chrono::ceil<std::chrono::seconds>(*status.left);
    line += FixedText().add(", about ").add(left).add(" left").view();
  }
  const auto initial = static_cast<char>(std::tolower(status.doing.at(0)));
  publish(line, fmt::format(" while {}{}{}", initial, status.doing.substr(1), detail));
}

void StatusLine::draw() const {
  if (redraws_) write_status(0);
}

void wipe_status_line() {
  if (signal_state.is_drawn.exchange(false)) FixedText().add(wipe_line).write_aside();
}

void stop_cleanly_on_signals() {
  if (signal_state.owner != 0) return;
  signal_state.owner = getpid();
  signal_state.start = std::chrono::steady_clock::now();
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction before {};
    sigaction(number, nullptr, &before);
    if (before.sa_handler == SIG_DFL) handle_signal(number, stop_at_signal);  // Not under nohup.
  }
}

}  // namespace fabricast::cli
