#include "sim/study/sweep/confirmation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "sim/study/sweep/answer.hpp"
#include "sim/study/sweep/ranking.hpp"

namespace fabricast {
namespace {

std::span<const Standing> best_standings(const SweepFindings& findings, std::size_t count) {
  return std::span(findings.ranking).first(std::min(count, findings.ranking.size()));
}

/// Whether packets put one standing clearly ahead of another that flows ranked above it.
bool changes_order(const SweepFindings& findings, std::span<const Standing> best) {
  const Standing* last_so_far = nullptr;
  for (const Standing& standing : best) {
    const Standing* rerun = findings.rerun_of(standing);
    if (rerun == nullptr) continue;
    if (last_so_far == nullptr || rerun > last_so_far) {
      last_so_far = rerun;
    } else if (!are_level(*rerun, *last_so_far)) {
      return true;
    }
  }
  return false;
}

std::string order_sentence(const SweepFindings& findings, std::size_t reruns) {
  const Confirmation& packets = *findings.confirmation;
  if (packets.ranking.empty()) return "With packets, none of the best could be ranked.";
  std::string verdict = "With packets";
  if (packets.ranking.size() > 1) {
    verdict += fmt::format(", the order of {} {} {}",
                           packets.ranking.size() == reruns ? "the best" : "the remaining",
                           packets.ranking.size(), packets.order_changed ? "changes" : "holds");
  }
  std::vector<std::string> entries;
  entries.reserve(packets.ranking.size());
  for (const Standing& rerun : packets.ranking) {
    entries.push_back(
        fmt::format("{} has {}", standing_name(rerun), findings.rank_by.amount(rerun.mean)));
  }
  constexpr std::size_t max_named = 5;
  if (entries.size() > max_named) {
    entries.resize(max_named);
    entries.emplace_back("and so on");
  }
  std::string sentence = fmt::format("{}: {}.", verdict, fmt::join(entries, ", "));
  for (const Standing& standing : best_standings(findings, reruns)) {
    if (findings.rerun_of(standing) == nullptr)
      sentence += fmt::format(" {} has no figure with packets.", standing_name(standing));
  }
  return sentence;
}

void warn_if_too_few_confirmed(SweepFindings& findings, std::size_t reruns) {
  if (reruns == findings.ranking.size() || findings.confirmation->ranking.empty()) return;
  const Standing& winner = findings.confirmation->ranking[0];
  const Standing& next = findings.ranking[reruns];
  if (findings.rank_by.better(winner.mean, next.mean) && !are_level(winner, next)) return;
  findings.warnings.push_back(fmt::format(
      "{} was not run with packets, and might win: with flows it has {}, which the best with "
      "packets does not beat. Raise --confirm.",
      standing_name(next), findings.rank_by.amount(next.mean)));
}

}  // namespace

void leave_packet_expectations_to_reruns(std::span<Point> points) {
  const auto needs_packets = [](const Expectation& expectation) {
    return std::ranges::any_of(spec::split(expectation.metric, "."), [](std::string_view step) {
      return step == "packets" || step == "queue_max_bytes" || step == "paused_us";
    });
  };
  for (Point& point : points) {
    if (std::ranges::any_of(point.expectations, needs_packets) &&
        point.scenario().settings.fidelity != Fidelity::packet)
      std::erase_if(point.expectations, needs_packets);
  }
}

std::vector<Point> points_of_best(const SweepPlan& plan, const SweepFindings& findings,
                                  std::size_t count) {
  std::vector<Point> points;
  for (const PointFindings& point : findings.points) {
    if (point.rank > 0 && point.rank <= count) points.push_back(plan.point_at(point.at));
  }
  return points;
}

void add_confirmation(SweepFindings& findings, SweepFindings reruns, std::size_t count) {
  const std::span<const Standing> best = best_standings(findings, count);
  const auto was_run_before = [&](const PointFindings& rerun) {
    return std::ranges::count(findings.points, rerun.key, &PointFindings::key) > 0;
  };
  if (std::ranges::all_of(reruns.points, was_run_before)) {
    findings.warnings.emplace_back("--confirm adds nothing, as the best already ran with packets.");
    return;
  }
  for (std::string& message : reruns.bad_inputs)
    spec::add_once(findings.bad_inputs, std::move(message));
  findings.confirmation = {std::move(reruns.points), std::move(reruns.ranking)};
  findings.confirmation->order_changed = changes_order(findings, best);
  findings.answer = fmt::format(
      "{}{} With flows: {}", order_sentence(findings, best.size()),
      reruns.too_close_to_call ? " The first two are too close to call." : "", findings.answer);
  warn_if_too_few_confirmed(findings, best.size());
  if (findings.chosen < best.size()) return;
  findings.warnings.push_back(fmt::format(
      "The chosen entry was not run with packets; --confirm {} reaches it.", *findings.chosen + 1));
}

void warn_of_incast(SweepFindings& findings) {
  const auto first = std::ranges::find(findings.points, true, &PointFindings::has_incast);
  if (first == findings.points.end() || findings.confirmation) return;
  findings.warnings.push_back(fmt::format(
      "Flows met heavy incast at {}, such as {}, and packets would differ there; "
      "`sweep --confirm 3` runs the best three again with packets.",
      counted(std::ranges::count(findings.points, true, &PointFindings::has_incast), "point"),
      first->at.label()));
}

}  // namespace fabricast
