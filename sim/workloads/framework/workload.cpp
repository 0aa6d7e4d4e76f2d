#include "sim/workloads/framework/workload.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "sim/workloads/framework/kinds.hpp"

namespace fabricast {
void WorkloadContext::note(std::string text) const { spec::add_once(notes, std::move(text)); }

void WorkloadContext::refuse_unless(const spec::Value& key, bool applies,
                                    std::string_view reason) const {
  if (!key) return;
  std::string& known = (*key_effects)[key.path()];
  if (!applies && known.empty()) known = reason;
}

std::unique_ptr<Workload> make_workload(const spec::Value& value, const WorkloadContext& context) {
  std::unique_ptr<Workload> workload = read_workload(value);
  for (const auto& [name, key] : value.members()) context.refuse_unless(key, true, "");
  context.hardware.set_traffic_class(traffic_class_of(value));
  workload->prepare(context, value);
  return workload;
}

std::uint8_t traffic_class_of(const spec::Value& value) {
  return value["traffic_class"] ? static_cast<std::uint8_t>(value["traffic_class"].integer()) : 0;
}

Duration start_of(const spec::Value& value) {
  return value["start"] ? spec::read<Duration>(value["start"]) : Duration(0);
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace fabricast
