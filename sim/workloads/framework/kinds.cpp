#include "sim/workloads/framework/kinds.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fabricast {
namespace {

std::vector<WorkloadKind>& registered_kinds() {
  static std::vector<WorkloadKind> kinds;
  return kinds;
}

std::ptrdiff_t count_named(std::span<const WorkloadKind> kinds, std::string_view name) {
  return std::ranges::count_if(
      kinds, [&](const WorkloadKind& kind) { return spec::same_name(kind.name, name); });
}

std::vector<WorkloadKind> all_kinds() {
  const std::vector<WorkloadKind> built_in{
#define WORKLOAD(name, make, help) {name, make, help},
#include "sim/workloads/framework/kinds.def"
#undef WORKLOAD
  };
  std::vector<WorkloadKind> kinds = registered_kinds();
  for (const WorkloadKind& kind : built_in)
    if (count_named(own_kinds(), kind.name) == 0) kinds.push_back(kind);
  return kinds;
}

void describe_kind(spec::Fields& fields, Workload& workload) {
  std::string kind;
  fields.add("kind", kind, "What the machine does").required();
  workload.describe(fields);
  Duration start;
  fields.add("start", start, "When it begins").at_most(latest_start);
  int traffic_class = 0;
  fields
      .add("traffic_class", traffic_class,
           "With packets, each class has its own queues and pauses, and they share a link in turn")
      .at_least(0)
      .at_most(traffic_classes - 1);
}

}  // namespace

void set_own_kinds(std::vector<WorkloadKind> kinds) {
  for (const WorkloadKind& kind : kinds) {
    if (kind.name.empty() || kind.make == nullptr)
      throw InputError("run_program: a kind is incomplete; give it a name and make_kind<T>");
    if (count_named(kinds, kind.name) > 1) {
      throw InputError(fmt::format("run_program: two kinds are called {}; rename one",
                                   spec::in_quotes(kind.name)));
    }
  }
  registered_kinds() = std::move(kinds);
}

std::span<const WorkloadKind> own_kinds() { return registered_kinds(); }

WorkloadKind kind_of(const spec::Value& workload) {
  if (!workload.is_object())
    workload.fail_expecting(R"(a workload, such as {"kind": "collective", "sizes": "1 MiB"})");
  const std::vector<WorkloadKind> kinds = all_kinds();
  // The kind decides which other keys are known, so a misspelling of this one is caught here.
  for (const auto& [key, member] : workload.members()) {
    if (!workload["kind"] && member.is_text() && count_named(kinds, member.text()) > 0)
      member.fail(R"(unknown key; did you mean "kind"?)");
  }
  return kinds.at(spec::choose(workload["kind"], spec::names_in(kinds), "kind"));
}

std::unique_ptr<Workload> read_workload(const spec::Value& value) {
  std::unique_ptr<Workload> workload = kind_of(value).make();
  spec::read_fields(value, [&](spec::Fields& fields) { describe_kind(fields, *workload); });
  return workload;
}

std::vector<spec::Section> workload_sections() {
  spec::Section section{"workload", "Workload", "What the machine does."};
  for (const WorkloadKind& kind : all_kinds()) {
    section.variants.push_back(
        {"kind", std::string(kind.name), std::string(kind.help),
         [make = kind.make](spec::Fields& fields) { describe_kind(fields, *make()); }});
  }
  return {section, flow_section(), step_section(), transformer_section()};
}

}  // namespace fabricast
