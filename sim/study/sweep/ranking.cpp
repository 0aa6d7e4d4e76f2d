#include "sim/study/sweep/ranking.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace fabricast {
namespace {

/// Closer than this fraction, two points are called level.
constexpr double level_within = 0.0005;

Standing standing_of(std::vector<std::size_t> members, std::span<const PointFindings> points) {
  const PointFindings& first = points[members[0]];
  Standing standing{first.at.without_seed(), std::move(members), 0, *first.value, *first.value,
                    first.cost_usd};
  const auto seeds = static_cast<double>(standing.points.size());
  for (const std::size_t index : standing.points) {
    standing.losses.dropped += points[index].losses.dropped / seeds;
    standing.losses.late += points[index].losses.late / seeds;
    standing.fits = standing.fits && !points[index].exceeds_memory;
    standing.mean += *points[index].value;
    if (points[index].by) standing.by = standing.by.value_or(0) + *points[index].by / seeds;
    standing.min = std::min(standing.min, *points[index].value);
    standing.max = std::max(standing.max, *points[index].value);
  }
  standing.mean = std::clamp(standing.mean / seeds, standing.min, standing.max);
  return standing;
}

/// Whether any of a standing's seeds has this flaw.
bool has_flaw(const Standing& standing, std::span<const PointFindings> points,
              bool PointFindings::*flaw) {
  return std::ranges::any_of(standing.points,
                             [&](std::size_t index) { return points[index].*flaw; });
}

void keep_best_tuned(std::vector<Standing>& ranking, std::span<const PointFindings> points) {
  // For each line, the flaws of its best standing so far, and that standing's first point.
  std::map<std::string, std::pair<std::pair<bool, bool>, std::size_t>> best;
  for (const Standing& standing : ranking) {
    const std::pair flaws(has_flaw(standing, points, &PointFindings::misses_expectation),
                          has_flaw(standing, points, &PointFindings::exceeds_memory));
    auto& entry =
        best.try_emplace(standing.at.untuned().identity(), flaws, standing.points[0]).first->second;
    if (flaws < entry.first) entry = {flaws, standing.points[0]};
  }
  std::erase_if(ranking, [&](const Standing& standing) {
    return best[standing.at.untuned().identity()].second != standing.points[0];
  });
}

void mark_pareto_front(std::vector<Standing>& ranking) {
  const Standing* cheapest = nullptr;  // Of those that are at least as good.
  for (Standing& standing : ranking) {
    if (!standing.cost_usd || drops(standing) || !standing.fits) continue;
    standing.pareto = cheapest == nullptr || *standing.cost_usd < *cheapest->cost_usd ||
                      (standing.cost_usd == cheapest->cost_usd && standing.mean == cheapest->mean);
    if (standing.pareto) cheapest = &standing;
  }
}

}  // namespace

bool are_level(const Standing& a, const Standing& b) {
  return a.fits == b.fits && a.losses.dropped == b.losses.dropped &&
         std::abs(a.mean - b.mean) <= level_within * std::abs(a.mean);
}

Losses losses_in(const Figures& figures) {
  Losses losses;
  if (!figures.has_column("dropped")) return losses;
  for (std::size_t row = 0; row < figures.rows(); ++row) {
    losses.dropped += number_in(figures.cell(row, "dropped")).value_or(0);
    losses.late += number_in(figures.cell(row, "late")).value_or(0);
  }
  return losses;
}

std::vector<Standing> rank_points(std::span<const PointFindings> points, const RankBy& rank_by,
                                  bool only_if_met) {
  std::map<std::string, std::vector<std::size_t>> groups;
  for (std::size_t index = 0; index < points.size(); ++index) {
    if (points[index].value) groups[points[index].at.without_seed().identity()].push_back(index);
  }
  std::vector<Standing> ranking;
  ranking.reserve(groups.size());
  for (auto& group : groups) ranking.push_back(standing_of(std::move(group.second), points));
  std::ranges::sort(ranking, [&](const Standing& a, const Standing& b) {
    if (a.fits != b.fits) return a.fits;
    if (a.losses.dropped != b.losses.dropped) return a.losses.dropped < b.losses.dropped;
    if (a.mean != b.mean) return rank_by.better(a.mean, b.mean);
    return std::pair(cost_or_infinity(a), a.points[0]) <
           std::pair(cost_or_infinity(b), b.points[0]);
  });
  std::erase_if(ranking, [&](const Standing& one) {
    return only_if_met && has_flaw(one, points, &PointFindings::misses_expectation);
  });
  keep_best_tuned(ranking, points);
  mark_pareto_front(ranking);
  return ranking;
}

}  // namespace fabricast
