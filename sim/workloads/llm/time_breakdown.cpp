#include "sim/workloads/llm/time_breakdown.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/names.hpp"

namespace fabricast::llm {
namespace {

constexpr auto time_parts = std::to_array<spec::Named<Duration TimeBreakdown::*>>({
    {"compute", &TimeBreakdown::compute},
    {"waiting for the host", &TimeBreakdown::host},
    {"the pipeline bubble", &TimeBreakdown::bubble},
    {"waiting for other GPUs", &TimeBreakdown::waiting},
    {"exposed tensor traffic", &TimeBreakdown::tensor},
    {"exposed context traffic", &TimeBreakdown::context},
    {"exposed pipeline traffic", &TimeBreakdown::pipeline},
    {"exposed data-parallel traffic", &TimeBreakdown::data},
    {"exposed expert traffic", &TimeBreakdown::expert},
    {"other traffic beside the kernels", &TimeBreakdown::other},
});

}  // namespace

TimeBreakdown& TimeBreakdown::operator+=(const TimeBreakdown& more) {
  for (const auto& part : time_parts) this->*part.value += more.*part.value;
  return *this;
}

TimeBreakdown operator-(TimeBreakdown all, const TimeBreakdown& some) {
  for (const auto& part : time_parts) all.*part.value -= some.*part.value;
  return all;
}

void TimeBreakdownSum::add(const TimeBreakdown& more, double weight) {
  for (std::size_t i = 0; i < time_parts.size(); ++i)
    picoseconds_.at(i) += (more.*time_parts.at(i).value).as_double() * weight;
}

TimeBreakdown TimeBreakdownSum::over(double divisor) const {
  TimeBreakdown mean;
  for (std::size_t i = 0; i < time_parts.size(); ++i)
    mean.*time_parts.at(i).value = Duration::nearest(picoseconds_.at(i) / divisor);
  return mean;
}

std::string_view largest_part(const TimeBreakdown& breakdown) {
  return std::ranges::max(time_parts, {}, [&](const auto& part) { return breakdown.*part.value; })
      .name;
}

std::string breakdown_text(const TimeBreakdown& breakdown, std::string_view whole) {
  auto parts = time_parts;
  std::ranges::stable_sort(parts, std::ranges::greater(),
                           [&](const auto& part) { return breakdown.*part.value; });
  Duration all(1);
  for (const auto& part : parts) all += breakdown.*part.value;
  const auto share = [&](const auto& part) { return 100 * (breakdown.*part.value / all); };
  std::string text = fmt::format("{}, {:.1f}% of {}", parts[0].name, share(parts[0]), whole);
  for (std::size_t i = 1; i < parts.size() && share(parts.at(i)) >= 0.05; ++i) {
    text += fmt::format("{} {}, {:.1f}%", i == 1 ? ". Then" : ";", parts.at(i).name,
                        share(parts.at(i)));
  }
  return text + ".";
}

std::string bottleneck_summary(const TimeBreakdown& breakdown, std::string_view whole) {
  return "Bottleneck: " + breakdown_text(breakdown, whole);
}

}  // namespace fabricast::llm
