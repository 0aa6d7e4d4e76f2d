#include "sim/study/sweep/choice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "sim/study/sweep/answer.hpp"

namespace fabricast {
namespace {

bool can_be_chosen(const Standing& standing, std::span<const PointFindings> points) {
  return standing.by && standing.losses.dropped == 0 && standing.fits &&
         std::ranges::all_of(standing.points,
                             [&](std::size_t index) { return points[index].failures.empty(); });
}

}  // namespace

void choose_line(SweepFindings& findings) {
  const RankBy& rank_by = findings.rank_by;
  if (!rank_by.choose) return;
  std::optional<double> margin;
  for (std::size_t line = 0; line < findings.ranking.size(); ++line) {
    Standing& standing = findings.ranking[line];
    if (!can_be_chosen(standing, findings.points)) continue;
    if (!margin) margin = rank_by.margin_of(standing.mean);
    standing.within = !rank_by.better(*margin, standing.mean);
    if (!standing.within) continue;
    const std::optional<double> so_far = findings.ranking[findings.chosen.value_or(line)].by;
    if (!findings.chosen ||
        (rank_by.choose->prefers_more() ? standing.by > so_far : standing.by < so_far))
      findings.chosen = line;
  }
}

std::string choice_sentence(const SweepFindings& findings) {
  const std::optional<Choose>& choose = findings.rank_by.choose;
  if (!choose || findings.ranking.empty()) return answer_sentence(findings);
  if (!findings.chosen) {
    return fmt::format(
        "Nothing can be chosen: each entry fails an expectation, does not fit in memory, drops "
        "events or has no {}. {}",
        choose->by, answer_sentence(findings));
  }
  const Standing& chosen = findings.ranking[*findings.chosen];
  const Standing& best = *std::ranges::find(findings.ranking, true, &Standing::within);
  const auto candidates = std::ranges::count(findings.ranking, true, &Standing::within);
  const RankBy& rank_by = findings.rank_by;
  std::string text = fmt::format("Choose {}{}, with {} for {}. ", standing_name(chosen),
                                 tuned_text(chosen), rank_by.amount(chosen.mean), findings.measure);
  const std::string margin = fmt::format("within {:g}% of the best{}", 100 * choose->within,
                                         &best == findings.ranking.data() ? "" : " that qualifies");
  if (candidates == 1) return text + fmt::format("No other entry is {}.", margin);
  text += fmt::format("Of the {} entries {}, it has the {} {}, {}.", candidates, margin,
                      choose->prefers_more() ? "most" : "least", choose->by,
                      amount_text(choose->meaning.unit, *chosen.by));
  if (&chosen == &best) return text;
  return text + fmt::format(" That is {} {} than the best, {}, which has {}.",
                            amount_text(choose->meaning.unit, std::abs(*best.by - *chosen.by)),
                            choose->prefers_more() ? "more" : "less", standing_name(best),
                            rank_by.amount(best.mean));
}

}  // namespace fabricast
