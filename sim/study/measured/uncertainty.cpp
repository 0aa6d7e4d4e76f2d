#include "sim/study/measured/uncertainty.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>
#include <utility>

#include "base/embedded_file.hpp"
#include "base/text.hpp"

namespace fabricast {

std::span<const spec::EmbeddedFile> fit_files();

namespace {

constexpr Bytes large_collective = mebibytes(16);
constexpr Bytes large_transfer = mebibytes(1);

const spec::Value& uncertainty_record() {
  static const spec::Value record = fit_record("uncertainty.json");
  return record;
}

const spec::Value& models_record() {
  static const spec::Value record = fit_record("language_models.json");
  return record;
}

/// Whether a key of the scenario has one of these values.
bool has_value(const spec::Value& key, std::string_view words) {
  return key.is_text() && std::ranges::any_of(spec::words_of(words), [&](std::string_view word) {
           return spec::same_name(word, key.text());
         });
}

void add_gpus_without_model_runs(const Machine& machine, std::vector<std::string>& mechanisms) {
  const std::vector<spec::Value> families = models_record()["gpus"].items();
  const DeviceModel* previous = nullptr;
  for (const Device& device : machine.devices()) {
    if (device.model->kind != DeviceKind::gpu ||
        std::exchange(previous, device.model) == device.model)
      continue;
    const auto includes_it = [&](const spec::Value& family) {
      return device.model->name.starts_with(family.text());
    };
    if (std::ranges::none_of(families, includes_it))
      spec::add_once(mechanisms, fmt::format("language models on the GPU {}", device.model->name));
  }
}

void add_workload_mechanisms(const spec::Value& workload, const Machine& machine,
                             std::vector<std::string>& mechanisms) {
  if (has_value(workload["kind"], "training inference"))
    add_gpus_without_model_runs(machine, mechanisms);
  if (has_value(workload["kind"], "offload storage trigger"))
    spec::add_once(mechanisms,
                   fmt::format("the workload `{}`", spec::folded(workload["kind"].text())));
  if (has_value(workload["kind"], "rma") || has_value(workload["transport"], "rma shmem"))
    spec::add_once(mechanisms, "one-sided communication");
  if (workload["algorithm"].is_text() &&
      spec::folded(workload["algorithm"].text()).ends_with(".xml"))
    spec::add_once(mechanisms, "an MSCCL algorithm");
}

void add_machine_mechanisms(const Machine& machine, std::span<const std::string> technologies,
                            std::vector<std::string>& mechanisms) {
  for (const Device& device : machine.devices()) {
    if (device.model->kind == DeviceKind::endpoint) spec::add_once(mechanisms, "ideal nodes");
    if (device.model->nic.pooled) spec::add_once(mechanisms, "a CXL pool");
  }
  for (const LinkClass& each : machine.link_classes()) {
    if (each.model.family == LinkFamily::generic ||
        std::ranges::count(technologies, each.model.name) == 0)
      continue;
    spec::add_once(mechanisms,
                   fmt::format("{} links", spec::name_of(link_family_names, each.model.family)));
  }
}

/// The classes of the links that go up from a switch whose hosts can send more than they carry.
std::set<int> oversubscribed_classes(const Machine& machine) {
  constexpr double least_ratio = 1.05;
  std::set<int> classes;
  for (DeviceId leaf = machine.first_network_switch(); leaf < std::ssize(machine.devices());
       ++leaf) {
    const auto goes_up = [&](DirectionId each) {
      return machine.node_of(machine.target(each)) == no_node;
    };
    Bandwidth down;
    Bandwidth up;
    for (const DirectionId each : machine.leaving(leaf))
      (goes_up(each) ? up : down) += machine.capacity(each);
    for (const DirectionId each : machine.leaving(leaf)) {
      if (goes_up(each) && down > up * least_ratio)
        classes.insert(machine.links()[link_of(each)].link_class);
    }
  }
  return classes;
}

/// Where such links hold nothing up, the run is like one on a network that does not block.
bool waits_for_oversubscribed_links(const Machine& machine, std::span<const TimeShare> path) {
  constexpr double least_share = 0.01;
  Duration all;
  for (const TimeShare& share : path) all += share.time;
  Duration waited;
  for (const int index : oversubscribed_classes(machine)) {
    const LinkClass& links = machine.link_classes()[index];
    for (const TimeShare& share : path) {
      if (share.cause != Cause::latency && share.link_class == links.name &&
          share.technology == links.model.name)
        waited += share.time;
    }
  }
  return waited > all * least_share;
}

/// It is absent for a load that has no latency.
spec::Value band_of_model(std::string_view workload, const Table& table, std::size_t row) {
  const auto cell = [&](std::string_view column) {
    return table.row(row)[table.find(column).value()];
  };
  if (workload == "inference" && cell("ttft_p50_us") == Cell()) return {};
  return models_record()["uncertainty"][workload]
                        [number_in(cell("experts")) > 1 ? "experts" : "dense"];
}

}  // namespace

spec::Value fit_record(std::string_view file) {
  const auto found = std::ranges::find_if(
      fit_files(), [&](const spec::EmbeddedFile& each) { return each.name.ends_with(file); });
  return spec::parse_json(found->text, std::string(file));
}

std::string_view kind_of_row(std::string_view workload, const Table& table, std::size_t row,
                             bool used_network) {
  const auto cell = [&](std::string_view column) {
    return table.row(row)[table.find(column).value()];
  };
  const auto reaches = [&](Bytes size) { return number_in(cell("bytes")) >= size.as_double(); };
  if (workload == "gemm" || workload == "memory") return workload == "gemm" ? "gemm" : "memory";
  if (workload == "dma") return "pcie";
  if (workload == "p2p" || workload == "copy")
    return reaches(large_transfer) ? "large-transfers" : "small-transfers";
  if (workload != "collective") return "";
  // The row of a collective names a protocol only if NCCL's kernels ran it.
  if (cell("protocol") == Cell()) return "mpi-collectives";
  if (reaches(large_collective)) return used_network ? "large-many-nodes" : "large-one-node";
  return used_network ? "small-many-nodes" : "small-one-node";
}

std::vector<std::string> mechanisms_of(const spec::Value& scenario, const Machine& machine,
                                       std::span<const std::string> technologies,
                                       std::span<const TimeShare> critical_path) {
  std::vector<std::string> mechanisms;
  add_machine_mechanisms(machine, technologies, mechanisms);
  const spec::Value network = scenario["system"]["network"];
  if (machine.nodes().size() > 1 && has_value(network["topology"], "torus mesh hyperx"))
    mechanisms.push_back(fmt::format("a {} network", spec::folded(network["topology"].text())));
  if (waits_for_oversubscribed_links(machine, critical_path))
    mechanisms.emplace_back("an oversubscribed network");
  if (!scenario["events"].items().empty()) mechanisms.emplace_back("failing or slowed hardware");
  if (scenario["workloads"].members().size() > 1)
    mechanisms.emplace_back("contention between workloads");
  add_workload_mechanisms(scenario["workload"], machine, mechanisms);
  for (const auto& [name, workload] : scenario["workloads"].members())
    add_workload_mechanisms(workload, machine, mechanisms);
  return mechanisms;
}

std::vector<std::string> unmeasured_among(std::vector<std::string> mechanisms) {
  for (const spec::Value& measured : uncertainty_record()["measured"].items())
    std::erase(mechanisms, measured.text());
  return mechanisms;
}

void add_uncertainty(std::string_view workload, bool used_network, bool is_measured, Table& table) {
  const bool is_model = static_cast<bool>(models_record()["uncertainty"][workload]);
  if (!is_model && std::ranges::count(spec::words_of("collective p2p copy gemm"), workload) == 0)
    return;
  std::vector<Cell> cells(table.rows());
  for (std::size_t row = 0; is_measured && row < table.rows(); ++row) {
    const spec::Value band =
        is_model
            ? band_of_model(workload, table, row)
            : uncertainty_record()["uncertainty"][kind_of_row(workload, table, row, used_network)];
    if (band) cells[row] = band.number();
  }
  table.add_column({"uncertainty", "uncertainty"}, std::move(cells));
}

double least_uncertainty() {
  double least = 1;
  for (const auto& [kind, band] : uncertainty_record()["uncertainty"].members())
    least = std::min(least, band.number());
  return least;
}

}  // namespace fabricast
