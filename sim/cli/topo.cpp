#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <array>
#include <sstream>

#include "models/spec/quantity_text.hpp"
#include "sim/cli/bill_text.hpp"
#include "sim/cli/command.hpp"
#include "sim/cli/terminal.hpp"
#include "sim/devices/path.hpp"
#include "sim/study/result.hpp"
#include "sim/study/scenario.hpp"
#include "topologies/formats/export.hpp"

namespace fabricast::cli {
namespace {

spec::Json counts_json(const Scenario& scenario, const System& system,
                       const SystemMetrics& metrics) {
  return {{"name", scenario.name},
          {"network", system.network_summary},
          {"nodes", metrics.nodes},
          {"gpus", metrics.gpus},
          {"nics", metrics.nics},
          {"switches", metrics.switches},
          {"links", metrics.links},
          {"connected", metrics.connected},
          {"diameter", metrics.diameter},
          {"diameter_exact", metrics.diameter_exact},
          {"bisection_GBps", in_gigabytes_per_second(metrics.bisection)},
          {"bisection_exact", metrics.bisection_exact},
          {"notes", system.notes}};
}

std::string counts_text(const Scenario& scenario, const System& system,
                        const SystemMetrics& metrics) {
  std::vector<std::vector<std::string>> lines{{"nodes", std::to_string(metrics.nodes)},
                                              {"GPUs", std::to_string(metrics.gpus)},
                                              {"NICs", std::to_string(metrics.nics)}};
  if (!system.network_summary.empty()) {
    lines.push_back({"switches", std::to_string(metrics.switches)});
    lines.push_back({"cables", std::to_string(metrics.links)});
    lines.push_back(
        {"diameter", fmt::format("{}{} between NICs", metrics.diameter_exact ? "" : "at least ",
                                 counted(metrics.diameter, "cable"))});
    lines.push_back(
        {"bisection", fmt::format("{}{} each way", metrics.bisection_exact ? "" : "at most ",
                                  spec::to_text(metrics.bisection))});
  }
  std::string text =
      fmt::format("{} ({})\n\n{}", printable(scenario.name),
                  system.network_summary.empty() ? "no network" : printable(system.network_summary),
                  aligned(lines, std::array{Align::left, Align::left}, "  "));
  if (!metrics.connected) text += "\nSome nodes cannot reach each other.\n";
  for (const std::string& note : system.notes) text += fmt::format("Note: {}\n", printable(note));
  return text;
}

Bandwidth goodput_of(const Machine& machine, DirectionId direction) {
  return machine.capacity(direction) / machine.link_model(direction).framing.weight();
}

/// One route, with what a lone long message would get on it.
struct Journey {
  DeviceId from = no_device;
  DeviceId to = no_device;
  Route route;
  Duration latency;
  Bandwidth bandwidth = unlimited_bandwidth;
};

Journey find_journey(const System& system, std::uint64_t seed,
                     const std::vector<std::string>& ends) {
  const Machine& machine = system.machine;
  Journey journey{machine.find(ends[0]), machine.find(ends[1])};
  if (journey.from == journey.to) throw InputError("both ends are one device; name two");
  for (const DeviceId end : {journey.from, journey.to}) {
    if (machine.node_of(end) == no_node)
      throw InputError(
          fmt::format("{} is a switch of the network; name a device in a node", machine.name(end)));
  }
  Routes(system, seed).append(journey.from, journey.to, 0, journey.route);
  journey.latency =
      PathBuilder(machine, journey.from).follow(journey.route).end_at(journey.to).latency();
  std::map<DirectionId, double> shares;
  for (const Hop& hop : journey.route) {
    journey.bandwidth = std::min(journey.bandwidth, goodput_of(machine, hop.direction) /
                                                        (shares[hop.direction] += hop.fraction));
  }
  return journey;
}

spec::Json journey_json(const Machine& machine, const Journey& journey) {
  spec::Json hops = spec::Json::array();
  for (const Hop& hop : journey.route) {
    hops.push_back({{"from", machine.name(machine.source(hop.direction))},
                    {"to", machine.name(machine.target(hop.direction))},
                    {"technology", machine.link_model(hop.direction).name},
                    {"count", machine.links()[link_of(hop.direction)].count},
                    {"goodput_GBps", in_gigabytes_per_second(goodput_of(machine, hop.direction))},
                    {"latency_ns", in_ns(machine.link_model(hop.direction).latency)},
                    {"share", hop.fraction}});
  }
  return {{"from", machine.name(journey.from)},
          {"to", machine.name(journey.to)},
          {"hops", hops},
          {"latency_ns", in_ns(journey.latency)},
          {"goodput_GBps", in_gigabytes_per_second(journey.bandwidth)}};
}

std::string journey_text(const Machine& machine, const Journey& journey) {
  std::vector<std::vector<std::string>> lines{
      {"from", "to", "link", "goodput", "latency", "share"}};
  for (const Hop& hop : journey.route) {
    const LinkModel& link = machine.link_model(hop.direction);
    const int count = machine.links()[link_of(hop.direction)].count;
    lines.push_back({printable(machine.name(machine.source(hop.direction))),
                     printable(machine.name(machine.target(hop.direction))),
                     printable(count == 1 ? link.name : fmt::format("{} x {}", count, link.name)),
                     spec::to_text(goodput_of(machine, hop.direction)), spec::to_text(link.latency),
                     fmt::format("{:.0f}%", 100 * hop.fraction)});
  }
  return fmt::format(
      "{}\nAlone on this route, a transfer gets {}. Links, devices and the target's memory take "
      "{}.\n",
      aligned(lines,
              std::array{Align::left, Align::left, Align::left, Align::right, Align::right,
                         Align::right},
              "  "),
      spec::to_text(journey.bandwidth), spec::to_text(journey.latency));
}

class TopoCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.positional("SCENARIO", scenario_, "A JSON file, or - for standard input", true);
    arguments.design(design_);
    arguments.overrides(overrides_);
    arguments.list_option("--route", "FROM TO", ends_,
                          "Show the way between two devices, such as node0.gpu0 and node1.gpu3", 2);
    arguments.option("--export", "FORMAT", export_,
                     "Print the system as dot, graphml or simgrid instead");
    arguments.json(json_);
  }

  ExitCode run() override {
    const Scenario scenario = load_scenario(scenario_, overrides_, design_);
    const System system = build_system(scenario.system, scenario.parts);
    if (!export_.empty()) return export_system(scenario, system);
    const SystemMetrics metrics = measure(system);
    spec::Json json = counts_json(scenario, system, metrics);
    std::string text = counts_text(scenario, system, metrics);
    const Bill bill = bill_of(system);
    json.update(bill_json(bill));
    text += bill_text(bill);
    if (!ends_.empty()) {
      const spec::Value flag({}, scenario.document.file(), "--route");
      if (ends_.size() != 2) flag.fail("it takes two devices; give it once, as --route FROM TO");
      const Journey journey =
          at_place(flag, [&] { return find_journey(system, scenario.settings.seed, ends_); });
      json["route"] = journey_json(system.machine, journey);
      text = journey_text(system.machine, journey);
    }
    print(json_ ? json_text(json, 2) + '\n' : text);
    return ExitCode::done;
  }

 private:
  [[nodiscard]] ExitCode export_system(const Scenario& scenario, const System& system) const {
    const spec::Value flag(export_, scenario.document.file(), "--export");
    if (!ends_.empty()) flag.fail("it prints the whole system; leave out --route");
    const auto& [name, write] =
        exporters.at(spec::choose(flag, spec::names_in(exporters), "format"));
    std::ostringstream text;
    at_place(flag, [&, writer = write] { writer(system, text); });
    print(json_ ? json_text({{"format", name}, {"text", text.str()}}, 2) + '\n' : text.str());
    return ExitCode::done;
  }

  std::string scenario_;
  std::string design_;
  std::string export_;
  std::vector<std::string> overrides_;
  std::vector<std::string> ends_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> topo_command() { return std::make_unique<TopoCommand>(); }

}  // namespace fabricast::cli
