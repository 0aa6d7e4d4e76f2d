#include "sim/workloads/benchmarks/flows/flow_list.hpp"

#include <fmt/core.h>

#include <numeric>

#include "base/random.hpp"
#include "sim/workloads/benchmarks/collective/collective_keys.hpp"
#include "sim/workloads/benchmarks/flows/csv_flows.hpp"
#include "sim/workloads/benchmarks/flows/hpcc_flows.hpp"
#include "sim/workloads/framework/kinds.hpp"

namespace fabricast {
namespace {

constexpr auto pattern_names =
    std::to_array<spec::Named<Pattern>>({{"uniform", Pattern::uniform},
                                         {"permutation", Pattern::permutation},
                                         {"shift", Pattern::shift},
                                         {"incast", Pattern::incast},
                                         {"poisson", Pattern::poisson}});

struct FlowKeys {
  spec::Value from;
  spec::Value to;
  Bytes size;
  Duration start;
  std::optional<std::int32_t> after;

  void describe(spec::Fields& fields) {
    fields.add("from", from, "A rank, or a device such as `node0.gpu1`")
        .required()
        .accepts({"integer", "string"});
    fields.add("to", to, "The same").required().accepts({"integer", "string"});
    fields.add("size", size, "Its bytes").required().at_most(largest_message);
    fields.add("start", start, "It starts no earlier than this").at_most(latest_start);
    fields.add("after", after, "The number, from 0, of a flow that must end first").at_least(0);
  }
};

std::vector<FlowOrder> read_list(const spec::Value& list, const FlowEnds& ends) {
  std::vector<FlowOrder> flows;
  for (const spec::Value& item : list.items()) {
    const auto keys = spec::read<FlowKeys>(item);
    flows.push_back({ends.read(keys.from), ends.read(keys.to), keys.size, keys.start,
                     keys.after.value_or(FlowOrder::no_flow)});
  }
  return flows;
}

/// Where each rank sends in one round; a rank that names itself sends nothing.
std::vector<int> targets_of(const FlowList& keys, int ranks, spec::Random& random) {
  std::vector<int> targets(ranks);
  std::iota(targets.begin(), targets.end(), 0);
  if (keys.pattern == Pattern::permutation) {
    // Sattolo's shuffle leaves no rank in its place.
    for (int last = ranks - 1; last > 0; --last)
      std::swap(targets[last], targets[random.below(last)]);
    return targets;
  }
  for (int& target : targets) {
    const int offset =
        keys.pattern == Pattern::uniform ? 1 + random.below(ranks - 1) : keys.shift % ranks + ranks;
    target = keys.pattern == Pattern::incast ? keys.target : (target + offset) % ranks;
  }
  return targets;
}

std::vector<FlowOrder> generate(const FlowList& keys, const FlowEnds& ends, std::uint64_t seed,
                                const spec::Value& workload) {
  const int ranks = static_cast<int>(ends.bindings.size());
  if (ranks < 2) workload["pattern"].fail("it needs two ranks or more; add nodes");
  if (keys.pattern == Pattern::shift && keys.shift % ranks == 0) {
    workload["shift"].fail(fmt::format("each rank would send to itself; use 1 to {}", ranks - 1));
  }
  if (std::int64_t{keys.count} * ranks > max_flows)
    workload["count"].fail(fmt::format("more than {} flows in all; use fewer", max_flows));
  if (keys.pattern == Pattern::incast)
    at_place(workload["target"], [&] { return ends.rank(keys.target); });
  spec::Random random(seed);
  std::vector<FlowOrder> flows;
  for (int round = 0; round < keys.count; ++round) {
    const std::vector<int> targets = targets_of(keys, ranks, random);
    for (int rank = 0; rank < ranks; ++rank) {
      if (targets[rank] != rank)
        flows.push_back({ends.rank(rank), ends.rank(targets[rank]), keys.size});
    }
  }
  return flows;
}

}  // namespace

void FlowList::describe(spec::Fields& fields) {
  fields.add("flows", flows, "The flows, in the order of the rows").list_of("flow");
  fields.add("file", file,
             "A CSV file with the keys of a flow as its columns, or a flow file of HPCC");
  fields.add("first_host", first_host, "The id that a flow file of HPCC gives rank 0").at_least(0);
  fields.add("pattern", pattern, pattern_names,
             "Each rank sends to a random other, to its image in a random permutation, to the rank "
             "`shift` on, or to `target`; or it starts flows to other nodes at `poisson` times");
  fields.add("size", size, "Of each flow of a pattern").at_most(largest_message);
  fields.add("count", count, "Flows from each rank in a pattern, all at once").at_least(1);
  fields.add("shift", shift, "For the pattern `shift`");
  fields.add("target", target, "For the pattern `incast`").at_least(0);
  poisson.describe(fields);
}

std::vector<FlowOrder> FlowList::read(const WorkloadContext& context,
                                      std::span<const RankBinding> bindings,
                                      const spec::Value& workload) const {
  if ((flows ? 1 : 0) + (file ? 1 : 0) + (pattern ? 1 : 0) != 1)
    workload.fail(R"(give exactly one of "flows", "file" and "pattern")");
  const bool is_poisson = pattern == Pattern::poisson;
  for (const char* key : {"size", "count"}) {
    context.refuse_unless(workload[key], pattern && !is_poisson,
                          is_poisson ? R"("distribution" and "load" decide the flows of "poisson")"
                                     : "it applies only to a pattern");
  }
  for (const char* key : {"load", "duration", "distribution"})
    context.refuse_unless(workload[key], is_poisson, R"(it applies only to the pattern "poisson")");
  context.refuse_unless(workload["shift"], pattern == Pattern::shift,
                        R"(it applies only to the pattern "shift")");
  context.refuse_unless(workload["target"], pattern == Pattern::incast,
                        R"(it applies only to the pattern "incast")");
  std::optional<InputFiles::File> text;
  if (file) text = context.files.read(workload["file"], largest_table_file);
  const bool is_hpcc = text && is_hpcc_flow_file(*text);
  context.refuse_unless(workload["first_host"], is_hpcc, "it applies only to a flow file of HPCC");
  const FlowEnds ends{context.hardware.machine(), bindings};
  if (is_poisson) return poisson.generate(ends, context, workload);
  if (pattern) return generate(*this, ends, context.settings.seed, workload);
  std::vector<FlowOrder> orders;
  if (is_hpcc) {
    orders = read_hpcc_flows(*text, ends, first_host, context);
  } else {
    orders = text ? read_csv_flows(*text, ends) : read_list(flows, ends);
  }
  if (orders.empty())
    (file ? workload["file"] : flows).fail("there are no flows; give at least one");
  return orders;
}

spec::Section flow_section() {
  return {"flow", "Flow", "One item of `flows`.", {{"", "", "", spec::describe_default<FlowKeys>}}};
}

}  // namespace fabricast
