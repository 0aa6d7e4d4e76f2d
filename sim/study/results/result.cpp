#include "sim/study/results/result.hpp"

#include <fmt/compile.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <utility>

#include "sim/study/measured/uncertainty.hpp"
#include "sim/study/results/columns.hpp"
#include "sim/study/results/flow_completion.hpp"
#include "sim/workloads/framework/workload.hpp"

namespace fabricast {
namespace {

using spec::Json;

constexpr std::size_t flush_size = 1 << 16;

void append_cell(std::string& text, const Cell& cell) {
  if (const auto* whole = std::get_if<std::int64_t>(&cell)) {
    fmt::format_to(std::back_inserter(text), FMT_COMPILE("{}"), *whole);
  } else if (const auto* real = std::get_if<double>(&cell);
             real != nullptr && std::isfinite(*real)) {
    fmt::format_to(std::back_inserter(text), FMT_COMPILE("{}"), *real);
  } else if (const auto* words = std::get_if<std::string>(&cell)) {
    text += json_text(*words);
  } else if (const auto* truth = std::get_if<bool>(&cell)) {
    text += *truth ? "true" : "false";
  } else {
    text += "null";
  }
}

Json usage_list(const std::vector<Usage>& usages, bool memories) {
  Json list = Json::array();
  for (const Usage& usage : usages) {
    if (usage.is_memory != memories) continue;
    list.push_back({{"name", usage.name},
                    {"technology", usage.technology},
                    {"bytes", usage.bytes.count()},
                    {"utilization", usage.utilization}});
    if (!usage.busiest.empty()) list.back()["busiest"] = usage.busiest;
    if (!usage.port) continue;
    list.back()["queue_max_bytes"] = usage.port->queue_max.count();
    list.back()["paused_us"] = in_us(usage.port->paused);
  }
  return list;
}

Json latency_json(const LatencyProfile& profile, Json workload) {
  Json quantiles = Json::array();
  for (const auto& [percent, latency] : profile.quantiles)
    quantiles.push_back({{"percent", percent}, {"latency_us", in_us(latency)}});
  Json stages = Json::array();
  for (const auto& [name, mean, longest] : profile.stages)
    stages.push_back({{"name", name}, {"mean_us", in_us(mean)}, {"max_us", in_us(longest)}});
  return {{"workload", std::move(workload)}, {"deadline_us", in_us(profile.deadline)},
          {"stages", std::move(stages)},     {"bin_us", in_us(profile.bin)},
          {"histogram", profile.histogram},  {"quantiles", std::move(quantiles)}};
}

Json latencies_json(const Result& result) {
  Json list = Json::array();
  if (result.latency) list.push_back(latency_json(*result.latency, {}));
  for (const WorkloadRun& run : result.workloads) {
    if (run.findings.latency) list.push_back(latency_json(*run.findings.latency, run.name()));
  }
  return list;
}

/// The members of an object, without its braces.
std::string members_text(const Json& object) {
  const std::string text = json_text(object, 2);
  return text.substr(2, text.size() - 4);
}

}  // namespace

std::string_view product_version() { return FABRICAST_VERSION; }

std::string json_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

void write_rows(const Table& table, const TextSink& sink) {
  std::vector<std::string> keys;
  for (const Column& column : table.columns())
    keys.push_back(fmt::format("{}\"{}\": ", keys.empty() ? "{" : ", ", column.name));
  std::string text;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    text += row == 0 ? "\n    " : ",\n    ";
    for (std::size_t column = 0; column < keys.size(); ++column) {
      text += keys[column];
      append_cell(text, table.row(row)[column]);
    }
    text += '}';
    if (text.size() > flush_size) sink(std::exchange(text, {}));
  }
  sink(text);
}

namespace {

void write_result(const Result& result, const Table& rows, const TextSink& sink) {
  Json head{{"version", format_version},    {"fabricast", product_version()},
            {"name", result.name},          {"scenario", result.scenario.json()},
            {"sha256", result.file_hashes}, {"setting", result.setting},
            {"time_us", in_us(result.time)}};
  if (!result.workloads.empty()) head["workloads"] = runs_json(result.workloads);
  if (const auto completion = flow_completion(result.table))
    head["fct"] = flow_completion_json(*completion);
  head.update(explanation_json(result.explanation));
  if (result.accuracy) head["measured"] = accuracy_json(*result.accuracy);
  if (const std::optional<PacketCounts>& packets = result.packets) {
    head["packets"] = {{"sent", packets->sent},       {"hops", packets->hops},
                       {"marked", packets->marked},   {"trimmed", packets->trimmed},
                       {"dropped", packets->dropped}, {"retransmitted", packets->retransmitted},
                       {"pauses", packets->pauses}};
  }
  const auto explained = result.table.explained_row();
  const Json tail{{"bottleneck", result.bottleneck},
                  {"bottleneck_row", explained ? Json(*explained) : Json()},
                  {"link_classes", usage_list(result.classes, false)},
                  {"memories", usage_list(result.classes, true)},
                  {"links", usage_list(result.links, false)},
                  {"expectations", verdicts_json(result.verdicts)},
                  {"unmeasured", unmeasured_among(result.mechanisms)},
                  {"notes", result.notes}};
  sink(fmt::format("{{\n{},\n  \"columns\": {},\n  \"rows\": [", members_text(head),
                   json_text(columns_json(result.table.columns()))));
  write_rows(rows, sink);
  sink("\n  ],\n");
  if (const Json latencies = latencies_json(result); !latencies.empty())
    sink(fmt::format("  \"latencies\": {},\n", json_text(latencies)));
  if (result.map) sink(fmt::format("  \"map\": {},\n", json_text(result.map.json())));
  sink(fmt::format("{}\n}}\n", members_text(tail)));
}

}  // namespace

void write_json(const Result& result, const TextSink& sink) {
  write_result(result, result.table, sink);
}

Json json_without_rows(const Result& result) {
  std::string text;
  write_result(result, {}, [&](std::string_view piece) { text += piece; });
  return Json::parse(text);
}

}  // namespace fabricast
