#pragma once

#include <map>
#include <string>
#include <vector>

#include "sim/workloads/replay/trace/kineto/event_fields.hpp"
#include "sim/workloads/replay/trace/kineto/profile.hpp"
#include "sim/workloads/replay/trace/readers.hpp"

namespace fabricast::kineto {

/// PyTorch cuts a list after 30 ranks. If those are evenly spaced, so are the rest taken to be.
std::vector<RankId> ranks_in(std::string_view list, int size);

/// Keeps of each event what a replay needs.
class EventCollector {
 public:
  explicit EventCollector(Profile& profile) : profile_(profile) {}

  void add(const EventFields& event);
  [[nodiscard]] bool has_time() const { return has_time_; }

 private:
  [[nodiscard]] Interval interval_of(const EventFields& event) const;
  int stream_of(const EventFields& event, std::string_view key);
  void add_activity(const EventFields& event, KernelRole role);
  void add_runtime_call(const EventFields& event);
  void add_operator(const EventFields& event);
  void add_sync(const EventFields& event);
  std::int64_t thread_of(const EventFields& event);

  Profile& profile_;
  bool has_time_ = false;
  std::map<std::string, int> streams_;
  NameIndex threads_;
};

}  // namespace fabricast::kineto
