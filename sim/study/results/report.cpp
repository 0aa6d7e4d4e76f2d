#include "sim/study/results/report.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "sim/study/results/result.hpp"
#include "viz/report.hpp"

namespace fabricast {
namespace {

using spec::Json;

constexpr std::size_t links_of_a_result = 10;
constexpr std::size_t longest_scenario_text = 20'000;

/// At most `limit` of `count` indices, evenly spread from the first to the last.
std::vector<std::size_t> even_sample(std::size_t count, std::size_t limit) {
  std::vector<std::size_t> indices(std::min(count, limit));
  for (std::size_t i = 1; i < indices.size(); ++i)
    indices[i] = i * (count - 1) / (indices.size() - 1);
  return indices;
}

/// Keeps the busiest links, and those with the longest queues and pauses, in their order.
Json links_for_page(const Json& links) {
  std::set<std::size_t> kept;
  for (const char* field : {"utilization", "queue_max_bytes", "paused_us"}) {
    std::vector<std::size_t> order(links.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](std::size_t index) {
      const Json& link = links[index];
      return link.contains(field) ? number_in(cell_of(link[field])).value_or(0) : 0;
    });
    order.resize(std::min(order.size(), links_of_a_result));
    kept.insert(order.begin(), order.end());
  }
  Json list = Json::array();
  for (const std::size_t index : kept) list.push_back(links[index]);
  return list;
}

/// The unit of each field that the page may show, by the field's name.
Json units_for_page(const Json& document) {
  Json units = Json::object();
  for (const Column::Declaration& declared : Column::declarations())
    units[std::string(declared.name)] = unit_json(declared.unit);
  const auto add_columns = [&](const Json& result) {
    if (!result.contains("rows") || result["rows"].empty()) return;
    for (const auto& field : result["rows"].front().items())
      units[field.key()] = unit_json(column_in(result, field.key()).unit);
  };
  add_columns(document);
  if (!document.contains("points")) return units;
  for (const Json& point : document["points"]) {
    if (point.contains("result")) add_columns(point["result"]);
  }
  return units;
}

/// Users' names may hold control characters, which a browser would show as boxes.
void make_printable(Json& json) {
  if (json.is_string()) json = spec::printable(json.get_ref<const std::string&>());
  if (!json.is_structured()) return;
  for (Json& item : json) make_printable(item);
}

}  // namespace

Json result_for_page(const Figures& figures, std::size_t max_rows) {
  Json result = figures.result().json();
  Json& rows = result["rows"] = Json::array();
  for (const std::size_t row : even_sample(figures.rows(), max_rows)) {
    Json& fields = rows.emplace_back(Json::object());
    for (const std::string& column : figures.columns())
      fields[column] = cell_json(figures.cell(row, column));
  }
  result["row_count"] = figures.rows();
  if (result.contains("links") && result["links"].is_array())
    result["links"] = links_for_page(result["links"]);
  if (json_text(result["scenario"]).size() > longest_scenario_text) result.erase("scenario");
  return result;
}

std::string report_page(Json document, const Json& timeline) {
  make_printable(document);
  Json units = units_for_page(document);
  return viz::report_page({{"fabricast", product_version()},
                           {"units", std::move(units)},
                           {"document", std::move(document)},
                           {"timeline", timeline}});
}

}  // namespace fabricast
