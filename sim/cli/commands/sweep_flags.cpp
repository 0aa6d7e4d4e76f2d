#include "sim/cli/commands/sweep_flags.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/quantity_text.hpp"
#include "sim/cli/render/system_text.hpp"
#include "sim/cli/render/terminal.hpp"
#include "sim/study/sweep/exports.hpp"
#include "sim/study/sweep/ranking_table.hpp"

namespace fabricast::cli {
namespace {

constexpr std::size_t max_standings_shown = 40;

template <class Amount>
auto limit_by(Amount (*parse)(std::string_view)) {
  return [parse](std::string_view text) {
    if (parse(text) > Amount()) return parse(text);
    throw InputError("it must be above 0; or leave it out, for no limit");
  };
}

std::string standings_text(const SweepFindings& findings, std::size_t most) {
  RankingTable table = ranking_table(findings, most);
  if (table.lines.empty()) return "";
  std::string text = aligned(std::move(table.lines), table.alignment, "  ") + '\n';
  if (findings.ranking.size() <= most) return text;
  return fmt::format("{}These are the best {} of {}; --all-rows shows them all.\n", text, most,
                     findings.ranking.size());
}

/// The bottlenecks of the best two.
std::string reasons_text(std::span<const Standing> ranking, std::span<const PointFindings> points,
                         std::string_view suffix) {
  std::string text;
  for (const Standing& standing : ranking.first(std::min<std::size_t>(ranking.size(), 2))) {
    const std::string& reason = points[standing.points[0]].bottleneck;
    if (!reason.empty())
      text +=
          fmt::format("  {}{}: {}\n", printable(standing.at.label()), suffix, printable(reason));
  }
  return text;
}

std::string sweep_text(const SweepFindings& findings, const std::string& details,
                       const ResultStore& store, std::size_t most) {
  std::string text = fmt::format("{}\n\n{}{}{}\n", printable(findings.name), details,
                                 standings_text(findings, most), printable(findings.answer));
  const std::optional<Confirmation>& packets = findings.confirmation;
  const std::span<const Standing> ranking = findings.ranking;
  const auto explained = findings.chosen ? ranking.subspan(*findings.chosen, 1) : ranking;
  text += packets && !packets->ranking.empty()
              ? reasons_text(packets->ranking, packets->points, ", with packets")
              : reasons_text(explained, findings.points, "");
  if (const std::optional<BillTable> bill = chosen_bill(findings, store))
    text += fmt::format("\n{}\n\n{}\n", printable(bill->title), bill_text(*bill));
  for (const std::string& warning : findings.warnings)
    text += fmt::format("Warning: {}\n", printable(warning));
  for (const std::string& line : trouble_lines(findings, most)) text += printable(line) + '\n';
  return text + tally_text(findings) + '\n';
}

ExitCode worst_exit_code(const SweepFindings& findings) {
  ExitCode code = findings.failures.empty() ? ExitCode::done : ExitCode::check_failed;
  if (!findings.bad_inputs.empty()) code = ExitCode::bad_input;
  findings.for_each_run([&](const std::string& /*label*/, const PointFindings& point) {
    if (point.fails()) code = std::max(code, ExitCode::check_failed);
    if (point.error)
      code = std::max(code, point.error->bad_input ? ExitCode::bad_input : ExitCode::unfinished);
  });
  return code;
}

void save_output(const std::string& path, const std::function<void(const TextSink&)>& write) {
  if (path.empty()) return;
  spec::OutputFile file(path);
  write([&](std::string_view text) { file.write(text); });
  file.commit();
}

}  // namespace

bool same_place(const std::filesystem::path& a, const std::filesystem::path& b) {
  std::error_code ignored;
  const auto whole = [&](const std::filesystem::path& path) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
  };
  return !a.empty() && !b.empty() && !whole(a).empty() && whole(a) / "" == whole(b) / "";
}

void require_apart(std::vector<NamedFile> inputs, const std::vector<NamedFile>& outputs) {
  for (const NamedFile& output : outputs) {
    std::error_code ignored;
    if (std::filesystem::is_other(output.first, ignored)) continue;
    for (const auto& [path, what] : inputs) {
      if (same_place(output.first, path))
        throw InputError(
            fmt::format("{}: this is also {}; choose another name", output.first, what));
    }
    inputs.push_back(output);
  }
}

void declare_workers(Arguments& arguments, WorkerOptions& options) {
  arguments.option("--jobs", "N", options.jobs,
                   "Points to run at once; by default one for each core", parse_count);
  arguments.option("--time-limit", "TIME", options.time_limit,
                   "Stop a point that runs for longer than this, as in 600s",
                   limit_by(spec::parse_duration));
  arguments.option("--memory-limit", "SIZE", options.memory_limit,
                   "Stop a point that uses more memory than this, as in 4GiB",
                   limit_by(spec::parse_bytes));
}

void SweepOutputs::declare(Arguments& arguments) {
  arguments.option("--report", "FILE", report_, "Save a report: one HTML file that works offline");
  arguments.option("--csv", "FILE", csv_, "Save each row of each point as CSV");
  arguments.option("--junit", "FILE", junit_, "Save JUnit XML, with a test case for each point");
  arguments.option("--markdown", "FILE", markdown_, "Save a summary as Markdown");
  arguments.flag("--all-rows", all_rows_, "Print a long ranking whole");
  arguments.json(json_);
}

void SweepOutputs::check_paths(std::span<const std::string> inputs) const {
  std::vector<NamedFile> taken;
  for (const std::string& path : inputs) taken.emplace_back(path, "an input");
  for (const std::string& path : {csv_, junit_, markdown_, report_}) {
    require_apart(taken, {{path, ""}});
    taken.emplace_back(path, "another output");
    std::error_code ignored;
    if (!path.empty() && !std::filesystem::is_other(path, ignored))
      const spec::OutputFile trial(path);
  }
}

ExitCode SweepOutputs::deliver(const SweepFindings& findings, const ResultStore& store,
                               std::size_t jobs, const std::string& details) const {
  save_output(csv_, [&](const TextSink& sink) { write_sweep_csv(findings, store, sink); });
  save_output(junit_, [&](const TextSink& sink) { sink(junit_text(findings)); });
  save_output(markdown_, [&](const TextSink& sink) { sink(markdown_text(findings, store)); });
  save_output(report_, [&](const TextSink& sink) { sink(sweep_report(findings, store)); });
  if (json_) {
    write_sweep_json(findings, store, jobs, print);
    for (const std::string& warning : findings.warnings)
      print_aside("Warning: " + printable(warning));
    for (const std::string& line : trouble_lines(findings, max_standings_shown))
      print_aside(printable(line));
  } else {
    print(sweep_text(findings, details, store, all_rows_ ? SIZE_MAX : max_standings_shown));
  }
  for (const std::string& message : findings.bad_inputs) print_aside(printable(message));
  return worst_exit_code(findings);
}

}  // namespace fabricast::cli
