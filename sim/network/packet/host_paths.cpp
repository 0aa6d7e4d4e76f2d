#include "sim/network/packet/host_paths.hpp"

#include <algorithm>
#include <cmath>

#include "base/random.hpp"

namespace fabricast::packet {
namespace {

/// Fewer bytes than this are gone before they could slow anything, and get no flow.
constexpr std::int64_t least_flow = 16 * 1024;
constexpr Duration review_period = microseconds(10);
/// A flow is changed when its rate is off by this part, and may be so much above what it achieves.
constexpr double leeway = 0.1;
/// A flow whose packets have stopped ends by itself after this time.
constexpr double flow_seconds = 0.05;

}  // namespace

HostPaths::Id HostPaths::open(std::span<const Use> uses, double weight, std::int64_t bytes,
                              Bandwidth rate) {
  if (uses.empty()) return none;
  // Headers make short messages heavier, so only weights within 2% count as one way.
  std::uint64_t hash = 0;
  double total = 0;
  for (const Use& use : uses) {
    hash = spec::mix(hash ^ use.resource);
    total += use.weight * weight;
  }
  constexpr double steps_per_e = 50;
  const auto [known, is_new] =
      ids_.try_emplace(spec::mix(hash, std::llround(std::log(total) * steps_per_e)), paths_.size());
  if (is_new) {
    Path& added = paths_.emplace_back(Path{{uses.begin(), uses.end()}});
    for (Use& use : added.uses) use.weight *= weight;
    measure(added);
  }
  Path& path = paths_[known->second];
  ++path.messages;
  path.bytes += bytes;
  path.fastest += rate;
  follow_messages(known->second);
  return known->second;
}

void HostPaths::close(Id id, std::int64_t bytes, Bandwidth rate) {
  if (id == none) return;
  Path& path = paths_[id];
  path.bytes -= bytes;
  path.fastest -= rate;
  if (--path.messages == 0) path.fastest = {};
  if (path.bytes >= least_flow) return follow_messages(id);
  path.reviewed.reset();
  set_flow(id, {});
}

/// A flow has a share for each of its messages.
void HostPaths::follow_messages(Id id) {
  const Path& path = paths_[id];
  if (path.flow && std::abs(path.messages - path.shares) > path.shares / 4)
    set_flow(id, path.messages > path.shares ? path.fastest : path.limit);
}

void HostPaths::measure(Path& path) {
  const Resources& resources = nodes_.resources();
  path.has_failed = resources.first_failed(path.uses) != no_resource;
  path.seconds_per_byte = nodes_.narrowest(path.uses).seconds_per_byte;
}

void HostPaths::follow_speeds() {
  for (Path& path : paths_) measure(path);
}

void HostPaths::set_flow(Id id, Bandwidth limit) {
  Path& path = paths_[id];
  if (path.flow) nodes_.bulk_flows()->cancel(*std::exchange(path.flow, {}));
  path.limit = std::min(limit, Bandwidth(1 / path.seconds_per_byte));
  if (limit <= Bandwidth(0) || path.has_failed) return;
  path.shares = path.messages;
  path.flow =
      nodes_.bulk_flows()->start({path.uses,
                                  path.limit.count() * flow_seconds,
                                  {.streams = 1.0 * path.messages, .max_rate = path.limit},
                                  [&path](BulkFlows::Outcome /*outcome*/) { path.flow.reset(); }});
}

void HostPaths::update(Id id) {
  Path& path = paths_[id];
  path.is_update_due = false;
  if (path.bytes >= least_flow) set_flow(id, path.wanted);
}

Time HostPaths::take(Id id, std::int64_t bytes) {
  Path& path = paths_[id];
  double seconds_per_byte = path.seconds_per_byte;
  if (path.flow) {
    constexpr double nearly = 0.99;
    const Bandwidth rate = nodes_.bulk_flows()->rate(*path.flow);
    if (rate < path.limit * nearly) {
      seconds_per_byte = 1 / rate.count();
      path.was_held = true;
    }
  }
  const Time start = std::max(path.free_at, wheel_.now());
  path.free_at = start + seconds(static_cast<double>(bytes) * seconds_per_byte);
  if (path.bytes < least_flow) return start;
  if (!path.reviewed || !path.flow) {
    path.reviewed = wheel_.now();
    path.taken = 0;
    ask_for(id, path.fastest);
  }
  path.taken += bytes;
  if (wheel_.now() - *path.reviewed >= review_period) review(id);
  return start;
}

/// A flow that is held back asks for all that it could use, or it would never get more.
void HostPaths::review(Id id) {
  Path& path = paths_[id];
  const Bandwidth achieved = Bytes(std::exchange(path.taken, 0)) /
                             (wheel_.now() - *std::exchange(path.reviewed, wheel_.now()));
  const Bandwidth most = std::min(path.fastest, Bandwidth(1 / path.seconds_per_byte));
  const bool wants_more = std::exchange(path.was_held, false) && path.free_at > wheel_.now();
  const Bandwidth wanted = wants_more ? most : std::min(most, achieved * (1 + leeway / 2));
  if (std::abs(wanted / path.limit - 1) > leeway) ask_for(id, wanted);
}

void HostPaths::ask_for(Id id, Bandwidth rate) {
  Path& path = paths_[id];
  path.wanted = rate;
  if (!std::exchange(path.is_update_due, true))
    wheel_.push({wheel_.now(), id, EventKind::host_load});
}

}  // namespace fabricast::packet
