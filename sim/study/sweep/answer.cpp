#include "sim/study/sweep/answer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "sim/study/sweep/ranking.hpp"

namespace fabricast {
namespace {

std::string level_sentence(const SweepFindings& findings, const std::string& figure) {
  const std::vector<Standing>& ranking = findings.ranking;
  const auto end = std::ranges::find_if_not(
      ranking, [&](const Standing& other) { return are_level(ranking[0], other); });
  const auto [cheapest, dearest] =
      std::ranges::minmax_element(ranking.begin(), end, {}, cost_or_infinity);
  const std::string who =
      end - ranking.begin() == 2
          ? fmt::format("{} and {}", standing_name(ranking[0]), standing_name(ranking[1]))
          : fmt::format("{} and {} others", standing_name(ranking[0]), end - ranking.begin() - 1);
  const std::string text = fmt::format("{} are level, with {}", who, figure);
  if (cheapest->cost_usd == dearest->cost_usd) return text + '.';
  return fmt::format("{}; of these, {} costs least.", text, standing_name(*cheapest));
}

std::string best_sentence(const SweepFindings& findings) {
  const Standing& best = findings.ranking[0];
  const RankBy& rank_by = findings.rank_by;
  const std::string figure = fmt::format("{} for {}", rank_by.amount(best.mean), findings.measure);
  if (findings.ranking.size() == 1)
    return fmt::format("There is one entry, {}, with {}.", standing_name(best), figure);
  const Standing& second = findings.ranking[1];
  if ((drops(second) && !drops(best)) || second.fits != best.fits)
    return fmt::format("{} is best, with {}.", standing_name(best), figure);
  if (drops(best)) {
    return fmt::format("Every entry drops events; {} drops fewest, with {}.", standing_name(best),
                       figure);
  }
  if (are_level(best, second)) return level_sentence(findings, figure);
  const std::string change = relative_text(second.mean, best.mean);
  const bool overlap = best.min <= second.max && second.min <= best.max;
  return fmt::format("{} is best, with {}; next is {}, with {}{}{}.", standing_name(best), figure,
                     standing_name(second), rank_by.amount(second.mean),
                     change.empty() ? "" : " (" + change + ')',
                     overlap ? ", and their ranges over the seeds overlap" : "");
}

/// Empty when no event is lost.
std::string loss_sentence(std::span<const Standing> ranking) {
  const auto dropping = std::ranges::count_if(ranking, drops);
  const auto late = std::ranges::count_if(
      ranking, [](const Standing& one) { return !drops(one) && one.losses.late > 0; });
  if (dropping + late == 0 || dropping == std::ssize(ranking)) return "";
  return fmt::format(" Entries that decide every event in time: {} of {}.{}",
                     std::ssize(ranking) - dropping - late, ranking.size(),
                     dropping > 0 ? " Those that drop events rank last." : "");
}

}  // namespace

std::string standing_name(const Standing& standing) {
  const PointId& at = standing.at;
  if (!at.design) return at.parameters.empty() ? at.label() : at.untuned().label();
  if (at.parameters.empty()) return *at.design;
  return fmt::format("{} ({})", *at.design, PointId{{}, at.parameters}.label());
}

std::string tuned_text(const Standing& standing) {
  const PointId& at = standing.at;
  if (at.tuned.empty() || (!at.design && at.parameters.empty())) return "";
  return ", tuned to " + PointId{{}, at.tuned}.label();
}

std::string relative_text(double value, double reference) {
  if (reference == 0) return "";
  return fmt::format("{:+.1f}%", 100 * (value - reference) / std::abs(reference));
}

std::string answer_sentence(const SweepFindings& findings) {
  if (findings.ranking.empty()) return "No point could be ranked.";
  const Standing& best = findings.ranking[0];
  const std::string tuned =
      tuned_text(best).empty()
          ? ""
          : fmt::format(" The first is tuned to {}.", PointId{{}, best.at.tuned}.label());
  return best_sentence(findings) + tuned + loss_sentence(findings.ranking);
}

}  // namespace fabricast
