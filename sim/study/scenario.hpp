#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sim/study/measured.hpp"
#include "sim/workloads/workload.hpp"

namespace fabricast {

inline constexpr int format_version = 1;

/// A scenario file as it was read, before anything has looked at its keys.
struct ScenarioSource {
  spec::Value document;
  InputFiles files;
  std::string default_name;
};

/// "-" is standard input.
ScenarioSource read_source(const std::filesystem::path& path);
/// Moves the parts of included files into `parts`, and then applies each "PATH=VALUE".
ScenarioSource with_overrides(ScenarioSource source, std::span<const std::string> assignments);

/// A scenario whose top level is checked. `system` and `workload` are read when they are built.
struct Scenario {
  spec::Value document;  ///< With includes and overrides applied.
  InputFiles files;
  std::string name;
  spec::Value system;
  spec::Value workload;  ///< With the measured sizes or shapes, if it gave none.
  Settings settings;
  Parts parts;
  std::optional<Measured> measured;
};

Scenario read_scenario(const ScenarioSource& source);

inline Scenario load_scenario(const std::filesystem::path& path,
                              std::span<const std::string> assignments = {}) {
  return read_scenario(with_overrides(read_source(path), assignments));
}

/// Every key of a scenario, for the schema and the reference. The first is the top level.
std::vector<spec::Section> scenario_sections();

}  // namespace fabricast
