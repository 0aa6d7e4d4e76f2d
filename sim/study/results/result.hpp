#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/config/value.hpp"
#include "sim/hardware/counters.hpp"
#include "sim/study/explain/explanation.hpp"
#include "sim/study/measured/accuracy.hpp"
#include "sim/study/results/expectation.hpp"
#include "sim/study/results/slowdown.hpp"

namespace fabricast {

/// The version of the formats of scenarios and results.
inline constexpr int format_version = 1;

/// All that one run found. It holds no host time, date or absolute path.
struct Result {
  std::string name;
  spec::Value scenario;
  std::map<std::string, std::string> file_hashes;
  std::string setting;  ///< "32 GPUs, fat tree of 2 tiers, ib-ndr"
  bool used_network = false;
  std::vector<std::string> mechanisms;  ///< See `mechanisms_of`.
  Duration time;
  Table table;
  std::string bottleneck;
  std::optional<LatencyProfile> latency;  ///< Only a lone workload can have one.
  std::vector<Usage> classes;             ///< The use of links and memories, busiest first.
  std::vector<Usage> links;
  std::optional<PacketCounts> packets;
  Explanation explanation;
  spec::Value map;                   ///< See `link_map`.
  std::optional<Accuracy> accuracy;  ///< When the scenario has `measured`.
  std::vector<Verdict> verdicts;     ///< One for each of the scenario's expectations.
  std::vector<std::string> notes;
  std::vector<WorkloadRun> workloads;  ///< Empty for a lone `workload`.
  std::string files_digest;            ///< See `InputFiles::digest`.
};

std::string_view product_version();

using TextSink = std::function<void(std::string_view)>;

/// Writes one JSON document piece by piece, so that millions of rows need no second copy.
void write_json(const Result& result, const TextSink& sink);

/// Writes the items of a list of rows, one a line.
void write_rows(const Table& table, const TextSink& sink);

/// All but the rows, since millions of them would take gigabytes as JSON.
spec::Json json_without_rows(const Result& result);

/// As JSON text on one line, or indented; bytes that are not UTF-8 are replaced.
std::string json_text(const spec::Json& json, int indent = -1);

}  // namespace fabricast
