#include "sim/study/sweep/exports.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "base/csv.hpp"
#include "base/text.hpp"
#include "sim/study/sweep/ranking_table.hpp"

namespace fabricast {
namespace {

constexpr std::size_t max_markdown_lines = 100;

std::string csv_cell(const Cell& cell) {
  const auto* words = std::get_if<std::string>(&cell);
  return words != nullptr ? spec::csv_text(*words) : exact_text(cell);
}

/// The columns that only `tune` and `choose` bring, by name.
std::vector<std::pair<std::string_view, bool>> csv_marks(const SweepFindings& findings,
                                                         const PointFindings& point) {
  std::vector<std::pair<std::string_view, bool>> marks;
  if (!point.at.tuned.empty()) marks.emplace_back("best", point.rank > 0);
  if (findings.rank_by.choose)
    marks.emplace_back("chosen", findings.chosen && point.rank == *findings.chosen + 1);
  return marks;
}

std::string csv_point(const SweepFindings& findings, const PointFindings& point) {
  std::string text = spec::csv_text(point.at.design.value_or(""));
  for (const auto& [path, value] : point.at.settings())
    text += ',' + (value.is_number() ? bare_text(value) : spec::csv_text(bare_text(value)));
  for (const auto& [name, mark] : csv_marks(findings, point)) text += mark ? ",true" : ",false";
  const auto number = [](std::optional<double> value) { return value ? exact_text(*value) : ""; };
  return fmt::format("{},{},{},{},{}", text, point.status(), spec::csv_text(point.trouble()),
                     number(point.value), number(point.cost_usd));
}

std::vector<std::string> all_row_columns(const SweepFindings& findings, const ResultStore& store) {
  std::vector<std::string> columns;
  for (const PointFindings& point : findings.points) {
    if (point.error) continue;
    const Figures figures(store.load(point.key));
    for (const std::string& column : figures.columns()) spec::add_once(columns, column);
  }
  return columns;
}

/// Fit for an attribute or for content. Lines stay apart.
std::string xml_words(std::string_view text) {
  std::string safe;
  while (true) {
    const std::size_t end = text.find_first_of("<>&\"'\n");
    safe += spec::printable(text.substr(0, end));
    if (end == std::string_view::npos) return safe;
    safe += fmt::format("&#{};", static_cast<int>(text[end]));
    text.remove_prefix(end + 1);
  }
}

std::string junit_case(const std::string& suite, const std::string& name, std::string_view element,
                       const std::string& trouble) {
  const std::string head =
      fmt::format(R"(    <testcase classname="{}" name="{}")", xml_words(suite), xml_words(name));
  if (trouble.empty()) return head + "/>\n";
  return fmt::format("{0}>\n      <{1} message=\"{2}\">{3}</{1}>\n    </testcase>\n", head, element,
                     xml_words(trouble.substr(0, trouble.find('\n'))), xml_words(trouble));
}

/// Escapes what could start markup. An underscore inside a word cannot.
std::string markdown_words(std::string_view words) {
  const std::string text = spec::printable(words);
  const auto in_word = [&](std::size_t at) {
    return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at])) != 0;
  };
  std::string safe;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '<' || c == '>' || c == '&') {
      safe += fmt::format("&#{};", static_cast<int>(c));
      continue;
    }
    if (std::string_view("\\`*[]|~#$!@").find(c) != std::string_view::npos ||
        (c == '_' && !(in_word(at - 1) && in_word(at + 1))) ||
        (c == ':' && text.compare(at, 3, "://") == 0)) {
      safe += '\\';
    }
    safe += c;
  }
  return safe;
}

std::string markdown_table(const RankingTable& table) {
  std::string text;
  for (const auto& line : table.lines) {
    for (const std::string& cell : line) text += fmt::format("| {} ", markdown_words(cell));
    text += "|\n";
    if (&line != table.lines.data()) continue;
    for (const char side : table.alignment) text += side == '>' ? "|--:" : "|---";
    text += "|\n";
  }
  return text;
}

/// As `status`, but it tells apart the points that are only ruled out.
std::string_view outcome_of(const PointFindings& point) {
  return point.ruled_out ? "ruled out" : point.status();
}

/// A search skips many points, and tuning many values, so only a line that has none left is named.
std::vector<std::string> skipped_lines(const SweepFindings& findings) {
  if (findings.search) return {};
  std::set<std::string> named;
  for (const PointFindings& point : findings.points) named.insert(point.at.untuned().identity());
  std::vector<std::string> lines;
  for (const SkippedPoint& point : findings.skipped) {
    if (point.at.tuned.empty()) {
      lines.push_back(fmt::format("Skipped: {}: {}", point.at.label(), point.reason));
    } else if (named.insert(point.at.untuned().identity()).second) {
      lines.push_back(fmt::format("Skipped: {}: no tuned values work; at {}, {}",
                                  point.at.untuned().label(), PointId{{}, point.at.tuned}.label(),
                                  point.reason));
    }
  }
  return lines;
}

std::string search_tally(const SearchSummary& search) {
  std::string text =
      fmt::format("The space has {}, of which {} were built",
                  counted(static_cast<std::int64_t>(search.points), "point"), search.built);
  std::vector<std::string> reasons;
  for (const auto& [count, words] :
       {std::pair(search.missed_expectations, "must miss an expectation"),
        {search.beaten_by_bounds, "cannot win"},
        {search.unworkable, "cannot work"}}) {
    if (count > 0) reasons.push_back(fmt::format("{} {}", count, words));
  }
  if (!reasons.empty()) text += fmt::format(": {}", fmt::join(reasons, ", "));
  return text + ". It ran ";
}

std::int64_t runs_with(const SweepFindings& findings, std::string_view status) {
  std::int64_t runs = 0;
  findings.for_each_run([&](const std::string& /*label*/, const PointFindings& point) {
    runs += outcome_of(point) == status ? 1 : 0;
  });
  return runs;
}

std::int64_t reruns_in(const SweepFindings& findings) {
  return findings.confirmation ? std::ssize(findings.confirmation->points) : 0;
}

}  // namespace

void write_sweep_csv(const SweepFindings& findings, const ResultStore& store,
                     const TextSink& sink) {
  const std::vector<std::string> columns = all_row_columns(findings, store);
  std::string line = "design";
  if (!findings.points.empty()) {
    for (const auto& axis : findings.points[0].at.settings())
      line += ',' + spec::csv_text(axis.first);
    for (const auto& mark : csv_marks(findings, findings.points[0]))
      line += fmt::format(",{}", mark.first);
  }
  line += ",status,error,value,cost_usd";
  for (const std::string& column : columns) line += ',' + spec::csv_text(column);
  sink(line + '\n');
  for (const PointFindings& point : findings.points) {
    const std::string start = csv_point(findings, point);
    std::optional<Figures> figures;
    if (!point.error) figures.emplace(store.load(point.key));
    const std::size_t rows = figures ? figures->rows() : 0;
    if (rows == 0) sink(start + std::string(columns.size(), ',') + '\n');
    for (std::size_t row = 0; row < rows; ++row) {
      line = start;
      for (const std::string& column : columns) line += ',' + csv_cell(figures->cell(row, column));
      sink(line + '\n');
    }
  }
}

std::string junit_text(const SweepFindings& findings) {
  std::string cases;
  findings.for_each_run([&](const std::string& label, const PointFindings& point) {
    const std::string_view failure = point.ruled_out ? "skipped" : "failure";
    cases += junit_case(findings.name, label, point.error ? "error" : failure, point.trouble());
  });
  for (const std::string& text : findings.failures)
    cases += junit_case(findings.name, text, "failure", text);
  for (const std::string& text : findings.bad_inputs)
    cases += junit_case(findings.name, text, "error", text);
  const std::string totals =
      fmt::format(R"(name="{}" tests="{}" failures="{}" errors="{}")", xml_words(findings.name),
                  findings.points.size() + reruns_in(findings) + findings.failures.size() +
                      findings.bad_inputs.size(),
                  runs_with(findings, "failed") + std::ssize(findings.failures),
                  runs_with(findings, "error") + std::ssize(findings.bad_inputs));
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n  <testsuite {0}>\n{1}"
      "  </testsuite>\n</testsuites>\n",
      totals, cases);
}

std::optional<BillTable> chosen_bill(const SweepFindings& findings, const ResultStore& store) {
  if (!findings.chosen && (!findings.search || findings.ranking.empty())) return std::nullopt;
  const Standing& standing = findings.ranking[findings.chosen.value_or(0)];
  const spec::Value system = store.load(findings.points[standing.points[0]].key)["system"];
  if (system["bill"].items().empty()) return std::nullopt;
  BillTable table = bill_table(system);
  table.title = findings.chosen ? "The bill of the choice:" : "The bill of the best:";
  return table;
}

std::string markdown_text(const SweepFindings& findings, const ResultStore& store) {
  std::string text = fmt::format("## {}\n\n**Answer:** {}\n\n{}\n", markdown_words(findings.name),
                                 markdown_words(findings.answer),
                                 markdown_table(ranking_table(findings, max_markdown_lines)));
  if (findings.ranking.size() > max_markdown_lines)
    text += fmt::format("These are the best {} of {}.\n\n", max_markdown_lines,
                        findings.ranking.size());
  if (const std::optional<BillTable> bill = chosen_bill(findings, store)) {
    text += fmt::format("{}\n\n{}\n{}\n\n", markdown_words(bill->title),
                        markdown_table({bill->lines, std::string(BillTable::alignment)}),
                        markdown_words(bill->summary));
  }
  std::string list;
  for (const std::string& line : trouble_lines(findings, max_markdown_lines))
    list += fmt::format("- {}\n", markdown_words(line));
  for (const std::string& line : findings.bad_inputs)
    list += fmt::format("- Error: {}\n", markdown_words(line));
  for (const std::string& warning : findings.warnings)
    list += fmt::format("- Warning: {}\n", markdown_words(warning));
  return fmt::format("{}{}\n{}{}", text, tally_text(findings), list.empty() ? "" : "\n", list);
}

std::string tally_text(const SweepFindings& findings) {
  std::string text = (findings.search ? search_tally(*findings.search) : "") +
                     counted(std::ssize(findings.points), "point");
  if (findings.confirmation)
    text += fmt::format(" and {} with packets", counted(reruns_in(findings), "rerun"));
  text += fmt::format(": {} ok", runs_with(findings, "ok"));
  if (const auto failed = runs_with(findings, "failed")) text += fmt::format(", {} failed", failed);
  if (const auto missed = runs_with(findings, "ruled out"))
    text += fmt::format(", {} ruled out by an expectation", missed);
  if (const auto errors = runs_with(findings, "error"))
    text += fmt::format(", {} could not finish", errors);
  if (!findings.skipped.empty() && !findings.search)
    text += fmt::format("; {} skipped", findings.skipped.size());
  return text + '.';
}

std::vector<std::string> trouble_lines(const SweepFindings& findings, std::size_t most) {
  std::vector<std::string> lines;
  findings.for_each_run([&](const std::string& label, const PointFindings& point) {
    if (point.error) lines.push_back(fmt::format("Error: {}: {}", label, point.error->message));
  });
  for (const std::string& failure : findings.failures) lines.push_back("Failed: " + failure);
  findings.for_each_run([&](const std::string& label, const PointFindings& point) {
    if (point.ruled_out) return;
    for (const std::string& failure : point.failures)
      lines.push_back(fmt::format("Failed: {}: {}", label, failure));
  });
  const bool troubles_fit = lines.size() <= most;
  std::ranges::move(skipped_lines(findings), std::back_inserter(lines));
  if (lines.size() <= most) return lines;
  const std::size_t more = lines.size() - most;
  lines.resize(most);
  lines.push_back(fmt::format("And {} more; --json {} them all.", more,
                              troubles_fit ? "has" : "and --junit have"));
  return lines;
}

}  // namespace fabricast
