#include "sim/cli/render/progress_bar.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/quantity_text.hpp"

namespace fabricast::cli {
namespace {

constexpr std::chrono::milliseconds between_updates{50};

constexpr auto phase_titles = std::to_array<spec::Named<RunProgress::Phase>>(
    {{"Building the machine", RunProgress::Phase::building},
     {"Planning the workload", RunProgress::Phase::planning},
     {"Simulating", RunProgress::Phase::simulating},
     {"Summing up", RunProgress::Phase::summing_up}});

std::string how_far(const RunProgress& progress) {
  if (progress.simulated == Duration(0)) return "";
  std::string time = spec::to_text(progress.simulated) + " simulated";
  if (!progress.fraction) return time;
  return fmt::format("{}%, {}", std::min(99, static_cast<int>(100 * *progress.fraction)), time);
}

}  // namespace

ProgressBar::ProgressBar(std::string title, std::string pieces)
    : title_(std::move(title)), pieces_(std::move(pieces)) {
  line_.set({title_});
}

void ProgressBar::operator()(std::size_t done, std::size_t total) {
  if (total == 0) return;
  const Clock::time_point now = Clock::now();
  const double fraction = static_cast<double>(done) / static_cast<double>(total);
  line_.set({title_, fmt::format("{}/{} {}", done, total, pieces_), fraction,
             time_left_.after(now - start_, fraction)});
  if (now < next_drawing_ && done < total) return;
  next_drawing_ = now + between_updates;
  line_.draw();
}

RunStatus::RunStatus() { line_.set({"Reading the scenario"}); }

void RunStatus::operator()(const RunProgress& progress) {
  const Clock::time_point now = Clock::now();
  if (progress.phase == phase_ && now < next_update_) return;
  if (progress.phase != phase_) {
    phase_start_ = now;
    time_left_ = {};
  }
  phase_ = progress.phase;
  // The first word of simulated time comes at once, since the next may be long in coming.
  next_update_ = progress.simulated == Duration(0) ? now : now + between_updates;
  WorkStatus status{std::string(spec::name_of(phase_titles, progress.phase)), how_far(progress)};
  if (!progress.rerun.empty()) status.doing += fmt::format(" ({})", progress.rerun);
  if (progress.fraction && !status.detail.empty()) {
    status.fraction = progress.fraction;
    status.left = time_left_.after(now - phase_start_, *progress.fraction);
  }
  line_.set(status);
}

void RunStatus::begin_writing() const { line_.set({"Writing the results"}); }

}  // namespace fabricast::cli
