#pragma once

#include <chrono>
#include <string>

#include "sim/cli/render/status_line.hpp"
#include "sim/study/run/evaluate.hpp"
#include "sim/study/run/time_left.hpp"

namespace fabricast::cli {

/// The status of work that comes in a known number of pieces.
class ProgressBar {
 public:
  explicit ProgressBar(std::string title, std::string pieces = "points");

  void operator()(std::size_t done, std::size_t total);

 private:
  using Clock = std::chrono::steady_clock;

  StatusLine line_;
  std::string title_;
  std::string pieces_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_drawing_ = start_;
  TimeLeft time_left_;
};

/// The status of one scenario's run, as its `RunObserver`.
class RunStatus {
 public:
  RunStatus();

  void operator()(const RunProgress& progress);
  void begin_writing() const;

 private:
  using Clock = std::chrono::steady_clock;

  StatusLine line_;
  std::optional<RunProgress::Phase> phase_;
  Clock::time_point phase_start_;
  Clock::time_point next_update_;
  TimeLeft time_left_;
};

}  // namespace fabricast::cli
