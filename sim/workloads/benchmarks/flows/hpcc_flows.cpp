#include "sim/workloads/benchmarks/flows/hpcc_flows.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/quantity_text.hpp"
#include "sim/workloads/benchmarks/flows/number_lines.hpp"

namespace fabricast {
namespace {

constexpr std::size_t hpcc_fields = 6;

/// Moves past any titles. Returns false if the file has nothing else.
bool find_first_number(NumberLines& lines) {
  while (lines.next()) {
    if (lines.starts_with_number()) return true;
  }
  return false;
}

FlowEnd hpcc_host(const NumberLines& lines, std::size_t field, const FlowEnds& ends,
                  int first_host) {
  const std::int64_t id = lines.whole(field, field == 0 ? "the source" : "the destination");
  const std::int64_t last_host = first_host + std::ssize(ends.bindings) - 1;
  if (id >= first_host && id <= last_host) return ends.rank(id - first_host);
  lines.fail(
      fmt::format("there is no host {}, as the ranks have the ids {} to {}; add nodes, or "
                  "give the id of rank 0 as \"first_host\"",
                  id, first_host, last_host));
}

FlowOrder hpcc_flow(const NumberLines& lines, const FlowEnds& ends, int first_host) {
  if (lines.fields() != hpcc_fields) {
    lines.fail(
        "a flow needs a source, a destination, a priority, a port, its bytes and its start "
        "in seconds, as in 0 1 3 100 4096 2.0001");
  }
  const FlowOrder flow{hpcc_host(lines, 0, ends, first_host), hpcc_host(lines, 1, ends, first_host),
                       lines.size(4), seconds(lines.real(5, "the start in seconds"))};
  if (flow.start > latest_start)
    lines.fail(fmt::format("the start is too late; use at most {}", spec::to_text(latest_start)));
  return flow;
}

/// HPCC's generator starts its traffic at 2 s, and an idle network until then would drown the
/// run's time and utilization.
void drop_idle_seconds(std::vector<FlowOrder>& flows, const WorkloadContext& context) {
  const Duration first = std::ranges::min(flows, {}, &FlowOrder::start).start;
  const double idle = std::floor(in_seconds(first));
  if (idle == 0) return;
  for (FlowOrder& flow : flows) flow.start -= seconds(idle);
  context.note(fmt::format(
      "The flow file starts nothing in its first {0:g} s, so times count from {0:g} s.", idle));
}

}  // namespace

bool is_hpcc_flow_file(const InputFiles::File& file) {
  constexpr std::size_t head_bytes = 1 << 16;
  NumberLines lines(std::string_view(file.text).substr(0, head_bytes), file.path);
  bool may_have_header = false;
  while (lines.next() && !lines.starts_with_number()) may_have_header = true;
  if (lines.fields() == 0 || !lines.starts_with_number()) return false;
  if (lines.fields() > 1) return !may_have_header && lines.fields() == hpcc_fields;
  return lines.next() ? lines.starts_with_number() : !may_have_header;
}

std::vector<FlowOrder> read_hpcc_flows(const InputFiles::File& file, const FlowEnds& ends,
                                       int first_host, const WorkloadContext& context) {
  NumberLines lines(file.text, file.path);
  if (!find_first_number(lines) || lines.fields() > 1)
    lines.fail("a flow file of HPCC starts with the number of its flows; add that line above");
  const std::int64_t count = lines.whole(0, "the number of flows");
  if (count > max_flows) lines.fail(fmt::format("more than {} flows; split the file", max_flows));
  std::vector<FlowOrder> flows;
  std::set<std::int64_t> priorities;
  while (std::ssize(flows) < count) {
    if (!lines.next() || (!lines.starts_with_number() && lines.fields() != hpcc_fields)) {
      lines.fail(
          fmt::format("the flows end after {} of the {} that the first line counts; correct "
                      "that line, or check that the file is whole",
                      flows.size(), count));
    }
    flows.push_back(hpcc_flow(lines, ends, first_host));
    priorities.insert(lines.whole(2, "the priority"));
  }
  std::int64_t spare = 0;
  while (find_first_number(lines)) spare += lines.fields() == hpcc_fields ? 1 : 0;
  if (spare > 0) {
    context.note(fmt::format(
        "The flow file counts {} and lists {} more, which are left out, as in HPCC's simulator.",
        counted(count, "flow"), spare));
  }
  if (priorities.size() > 1)
    context.note("The flow file has several priorities, but a workload's flows share one class.");
  if (!flows.empty()) drop_idle_seconds(flows, context);
  return flows;
}

}  // namespace fabricast
