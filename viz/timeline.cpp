#include "viz/timeline.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "viz/rows.hpp"
#include "viz/sketch.hpp"
#include "viz/trace_file.hpp"

namespace fabricast::viz {
namespace {

// Some viewers sort rows by thread number alone, so a track reserves a block of numbers for its
// extra rows. They start above any process number.
constexpr int rows_per_block = 1000;
constexpr std::int64_t first_tid = 1'000'000;

std::int64_t nearest_ns(Time time) { return (time.since_start().count() + 500) / 1000; }

/// The last nanosecond that a slice holds on its row. An instant holds one too, or it would nest
/// in a slice that starts with it.
std::int64_t last_ns(const Timeline::Slice& slice) {
  return std::max(slice.start_ns, slice.end_ns - 1);
}

template <class Id>
using IdsByName = std::map<std::string, Id, std::less<>>;

struct Group {
  int pid;
  IdsByName<Timeline::Track> tracks;
  IdsByName<Timeline::Counter> counters;
};

struct TrackState {
  int pid;
  std::string name;
  std::vector<std::int64_t> tid_blocks;
  Rows rows;

  [[nodiscard]] TraceFile::Thread thread(int row) const {
    return {pid, tid_blocks.at(row / rows_per_block) + row % rows_per_block};
  }
};

/// The latest value waits here, since another at the same stamp replaces it.
struct CounterState {
  int pid;
  std::string name;
  std::string unit;
  std::int64_t latest_ns = 0;
  std::optional<double> latest;
  std::optional<double> written;

  void flush(TraceFile& file) {
    if (latest != written) file.sample(pid, name, unit, latest_ns, *latest);
    written = latest;
  }
};

}  // namespace

struct Timeline::State {
  std::optional<TraceFile> file;
  Sketch sketch;
  std::map<std::string, Group, std::less<>> groups;
  std::vector<TrackState> tracks;
  std::vector<CounterState> counters;
  std::int64_t tid_blocks = 0;

  Group& group(std::string_view name) {
    if (const auto known = groups.find(name); known != groups.end()) return known->second;
    const int pid = static_cast<int>(groups.size()) + 1;
    if (file) file->name_process(pid, name);
    return groups.emplace(name, Group{pid}).first->second;
  }

  std::int64_t new_tid_block() { return first_tid + rows_per_block * tid_blocks++; }

  Slice draw(Slice slice, std::string_view name, std::optional<Bytes> size) {
    if (!file) return slice;
    TrackState& track = tracks.at(slice.track);
    slice.row = track.rows.place(slice.start_ns, last_ns(slice) + 1);
    if (slice.row / rows_per_block == std::ssize(track.tid_blocks)) {
      track.tid_blocks.push_back(new_tid_block());
    }
    file->slice(thread(slice), name, slice.start_ns, slice.end_ns, size);
    return slice;
  }

  [[nodiscard]] TraceFile::Thread thread(const Slice& slice) const {
    return tracks.at(slice.track).thread(slice.row);
  }
};

Timeline::Timeline() : state_(std::make_unique<State>()) {}
Timeline::Timeline(const std::filesystem::path& path) : Timeline() { state_->file.emplace(path); }
Timeline::~Timeline() = default;
Timeline::Timeline(Timeline&& other) noexcept = default;
Timeline& Timeline::operator=(Timeline&& other) noexcept = default;

Timeline::Track Timeline::track(std::string_view group, std::string_view name) {
  Group& owner = state_->group(group);
  if (const auto known = owner.tracks.find(name); known != owner.tracks.end()) return known->second;
  state_->sketch.add_track(group, name);
  state_->tracks.push_back({owner.pid, std::string(name), {state_->new_tid_block()}});
  return owner.tracks.emplace(name, state_->tracks.size() - 1).first->second;
}

Timeline::Counter Timeline::counter(std::string_view group, std::string_view name,
                                    std::string_view unit) {
  Group& owner = state_->group(group);
  const auto [entry, is_new] = owner.counters.emplace(name, state_->counters.size());
  if (is_new) {
    state_->sketch.add_counter(name, unit);
    state_->counters.push_back({owner.pid, std::string(name), std::string(unit)});
  }
  return entry->second;
}

Timeline::Slice Timeline::slice(Track track, std::string_view name, Time start, Time end,
                                std::optional<Bytes> size) {
  if (start < Time() || end < start) throw std::invalid_argument("a slice runs backwards in time");
  state_->sketch.slice(track, name, nearest_ns(start), nearest_ns(end));
  return state_->draw({track, 0, nearest_ns(start), nearest_ns(end)}, name, size);
}

void Timeline::arrow(const Slice& from, const Slice& to) {
  if (!state_->file) return;
  const Slice head = last_ns(to) >= from.start_ns
                         ? to
                         : state_->draw({to.track, 0, from.start_ns, from.start_ns}, "arrival", {});
  state_->file->flow(state_->thread(from), from.start_ns, state_->thread(head), last_ns(head));
}

void Timeline::set(Counter counter, Time time, double value) {
  CounterState& state = state_->counters.at(counter);
  const std::int64_t time_ns = nearest_ns(time);
  if (time_ns < state.latest_ns) throw std::invalid_argument("a counter runs backwards in time");
  if (!std::isfinite(value)) throw std::invalid_argument("a counter's value is not finite");
  state_->sketch.set(counter, time_ns, value);
  if (state_->file && time_ns > state.latest_ns) state.flush(*state_->file);
  state.latest_ns = time_ns;
  state.latest = value;
}

void Timeline::commit() {
  if (!state_->file) return;
  for (CounterState& counter : state_->counters) counter.flush(*state_->file);
  int sort_index = 0;
  for (const TrackState& track : state_->tracks) {
    for (int row = 0; row < track.rows.count(); ++row) {
      state_->file->name_thread(track.thread(row), track.name, sort_index++);
    }
  }
  state_->file->commit();
}

spec::Json Timeline::sketch() const { return state_->sketch.json(); }

}  // namespace fabricast::viz
