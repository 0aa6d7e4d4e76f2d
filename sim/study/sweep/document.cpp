#include <nlohmann/json.hpp>

#include <set>

#include "sim/study/results/report.hpp"
#include "sim/study/sweep/exports.hpp"
#include "sim/study/sweep/in_order.hpp"

namespace fabricast {
namespace {

using spec::Json;

/// The report draws the details of no more points than this.
constexpr std::size_t max_results_drawn = 200;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json rank_by_json(const SweepFindings& findings) {
  const RankBy& rank_by = findings.rank_by;
  const bool whole_run = rank_by.metric.starts_with(whole_run_prefix);
  return {{"metric", rank_by.metric.substr(whole_run ? whole_run_prefix.size() : 0)},
          {"per", rank_by.per.empty() ? Json() : Json(rank_by.per)},
          {"where", parameters_json(rank_by.where)},
          {"goal", rank_by.goal == RankBy::Goal::max ? "max" : "min"},
          {"text", findings.measure}};
}

/// What packets found for a standing, or null if they did not run it.
Json rerun_json(const SweepFindings& findings, const Standing& standing) {
  const Standing* rerun = findings.rerun_of(standing);
  if (rerun == nullptr) return {};
  const Confirmation& packets = *findings.confirmation;
  return {{"rank", rerun - packets.ranking.data() + 1},
          {"value", rerun->mean},
          {"min", rerun->min},
          {"max", rerun->max},
          {"bottleneck", packets.points[rerun->points[0]].bottleneck}};
}

Json standing_json(const SweepFindings& findings, const Standing& standing) {
  const PointFindings& first = findings.points[standing.points[0]];
  Json line{{"rank", first.rank}};
  line.update(point_id_json(standing.at));
  line.update(Json{{"point", standing.points[0]},
                   {"value", standing.mean},
                   {"min", standing.min},
                   {"max", standing.max},
                   {"seeds", standing.points.size()},
                   {"cost_usd", or_null(standing.cost_usd)},
                   {"network_cost_usd", or_null(first.network_cost_usd)},
                   {"dropped", standing.losses.dropped},
                   {"late", standing.losses.late},
                   {"fits", standing.fits},
                   {"pareto", standing.pareto},
                   {"uncertainty", or_null(first.uncertainty)},
                   {"unmeasured", first.unmeasured},
                   {"bottleneck", first.bottleneck}});
  if (findings.rank_by.choose)
    line.update(Json{{"by", or_null(standing.by)}, {"within", standing.within}});
  if (findings.confirmation) line["with_packets"] = rerun_json(findings, standing);
  return line;
}

Json search_json(const SearchSummary& search) {
  return {{"points", search.points},
          {"built", search.built},
          {"seed", search.seed},
          {"pruned",
           {{"expectations", search.missed_expectations},
            {"bounds", search.beaten_by_bounds},
            {"unworkable", search.unworkable}}}};
}

Json sweep_head(const SweepFindings& findings) {
  Json ranking = Json::array();
  for (const Standing& standing : findings.ranking)
    ranking.push_back(standing_json(findings, standing));
  Json skipped = Json::array();
  for (const SkippedPoint& point : findings.skipped)
    skipped.emplace_back(point_id_json(point.at))["reason"] = point.reason;
  std::vector<std::string> failures = findings.bad_inputs;
  failures.insert(failures.end(), findings.failures.begin(), findings.failures.end());
  Json head{{"version", format_version},     {"fabricast", product_version()},
            {"name", findings.name},         {"rank_by", rank_by_json(findings)},
            {"answer", findings.answer},     {"too_close_to_call", findings.too_close_to_call},
            {"warnings", findings.warnings}, {"failures", failures},
            {"ranking", std::move(ranking)}, {"skipped", std::move(skipped)}};
  const std::optional<Choose>& choose = findings.rank_by.choose;
  head["choose"] = choose ? Json{{"within", choose->within}, {"by", choose->by}} : Json();
  head["chosen"] =
      findings.chosen ? standing_json(findings, findings.ranking[*findings.chosen]) : Json();
  if (findings.search) {
    head["evaluations"] = findings.points.size();
    head["search"] = search_json(*findings.search);
  }
  if (findings.confirmation) head["order_changed"] = findings.confirmation->order_changed;
  return head;
}

Json point_json(const PointFindings& point, Json result) {
  if (result.is_object() && !point.verdicts.empty())
    result["expectations"] = verdicts_json(point.verdicts);
  Json json = point_id_json(point.at);
  json.update(Json{{"key", point.key},
                   {"status", point.status()},
                   {"ruled_out", point.ruled_out},
                   {"error", point.status() == "ok" ? Json() : Json(point.trouble())},
                   {"value", or_null(point.value)}});
  json["result"] = std::move(result);
  return json;
}

void write_points(std::string_view name, std::span<const PointFindings> points,
                  const ResultStore& store, std::size_t jobs, const TextSink& sink) {
  sink(",\n  \"" + std::string(name) + "\": [");
  make_in_order(
      points.size(), jobs,
      [&](std::size_t index) {
        const PointFindings& point = points[index];
        return json_text(point_json(point, point.error ? Json() : store.load(point.key).json()));
      },
      [&](std::size_t index, const std::string& text) {
        sink(index == 0 ? "\n    " : ",\n    ");
        sink(text);
      });
  sink("\n  ]");
}

/// The page has the details of all of a few points. Of many, it has the first seed of the best,
/// and of the chosen.
Json points_for_page(std::span<const PointFindings> points, std::span<const Standing> ranking,
                     const ResultStore& store, std::optional<std::size_t> chosen = {}) {
  std::set<std::size_t> drawn;
  if (chosen) drawn.insert(ranking[*chosen].points[0]);
  for (const Standing& standing : ranking) {
    if (drawn.size() < max_results_drawn) drawn.insert(standing.points[0]);
  }
  const std::size_t count = points.size();
  Json list = Json::array();
  for (std::size_t index = 0; index < count; ++index) {
    const PointFindings& point = points[index];
    Json result;
    if (!point.error && (count <= max_results_drawn || drawn.contains(index))) {
      result = result_for_page(Figures(store.load(point.key)),
                               rows_in_a_page / std::min(count, max_results_drawn));
    }
    list.push_back(point_json(point, std::move(result)));
  }
  return list;
}

}  // namespace

void write_sweep_json(const SweepFindings& findings, const ResultStore& store, std::size_t jobs,
                      const TextSink& sink) {
  const std::string head = json_text(sweep_head(findings), 2);
  sink(head.substr(0, head.rfind('\n')));
  write_points("points", findings.points, store, jobs, sink);
  if (findings.confirmation)
    write_points("packet_points", findings.confirmation->points, store, jobs, sink);
  sink("\n}\n");
}

std::string sweep_report(const SweepFindings& findings, const ResultStore& store) {
  Json document = sweep_head(findings);
  document["points"] = points_for_page(findings.points, findings.ranking, store, findings.chosen);
  if (const std::optional<Confirmation>& packets = findings.confirmation)
    document["packet_points"] = points_for_page(packets->points, packets->ranking, store);
  return report_page(std::move(document), {});
}

}  // namespace fabricast
