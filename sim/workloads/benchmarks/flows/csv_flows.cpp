#include "sim/workloads/benchmarks/flows/csv_flows.hpp"

#include <fmt/core.h>

#include "base/csv.hpp"
#include "base/quantity_text.hpp"
#include "sim/workloads/benchmarks/collective/collective_keys.hpp"

namespace fabricast {
namespace {

template <class Read>
auto read_cell(const spec::CsvRow& row, std::size_t column, const Read& read) {
  try {
    return read(row[column]);
  } catch (const InputError& error) {
    row.fail(column, error.what());
  }
}

FlowOrder read_row(const spec::CsvRow& row, const FlowEnds& ends) {
  const auto end = [&](std::string_view text) { return ends.named(text); };
  FlowOrder flow{read_cell(row, 0, end), read_cell(row, 1, end),
                 read_cell(row, 2, spec::parse_bytes)};
  if (flow.size > largest_message)
    row.fail(2, fmt::format("too large; use at most {}", spec::to_text(largest_message)));
  if (!row[3].empty() && whole_number_in(row[3]) != 0)
    flow.start = read_cell(row, 3, spec::parse_duration);
  if (flow.start > latest_start)
    row.fail(3, fmt::format("too late; use at most {}", spec::to_text(latest_start)));
  if (row[4].empty()) return flow;
  const auto after = whole_number_in(row[4]);
  if (!after || *after < FlowOrder::no_flow || *after >= max_flows) {
    row.fail(4, fmt::format("{} is no flow; give a flow's number, from 0, or leave it empty",
                            spec::in_quotes(row[4])));
  }
  if (*after != FlowOrder::no_flow && row.under_later_header()) {
    row.fail(4, fmt::format("{} may count from the first header or from the one above this row; "
                            "keep one header, and number the flows from the top",
                            spec::in_quotes(row[4])));
  }
  flow.after = static_cast<std::int32_t>(*after);
  return flow;
}

}  // namespace

std::vector<FlowOrder> read_csv_flows(const InputFiles::File& file, const FlowEnds& ends) {
  std::vector<FlowOrder> flows;
  spec::read_csv(
      file.text, file.path,
      {{"from", true}, {"to", true}, {"size", true, "MiB"}, {"start", false, "us"}, {"after"}},
      [&](const spec::CsvRow& row) {
        if (std::ssize(flows) == max_flows)
          row.fail(0, fmt::format("more than {} flows; split the file", max_flows));
        flows.push_back(read_row(row, ends));
      });
  return flows;
}

}  // namespace fabricast
