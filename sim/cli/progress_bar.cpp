#include "sim/cli/progress_bar.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

namespace fabricast::cli {

ProgressBar::ProgressBar(std::string title)
    : title_(std::move(title)), visible_(isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() {
  if (visible_) std::fputs("\r\033[K", stderr);
}

void ProgressBar::operator()(std::size_t done, std::size_t total) {
  constexpr std::size_t width = 30;
  const Clock::time_point now = Clock::now();
  if (!visible_ || total == 0 || (now < next_drawing_ && done < total)) return;
  next_drawing_ = now + std::chrono::milliseconds(50);
  std::string line = fmt::format("\r{} [{:{}}] {}/{}", title_,
                                 std::string(width * done / total, '#'), width, done, total);
  if (done > 0 && done < total) {
    const auto left =
        std::chrono::ceil<std::chrono::seconds>((now - start_) / done * (total - done));
    line += fmt::format(", about {} s left", left.count());
  }
  std::fputs((line + "\033[K").c_str(), stderr);
}

}  // namespace fabricast::cli
