#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>

#include "models/spec/units.hpp"
#include "models/spec/value.hpp"

namespace fabricast::viz {

/// Streams a Chrome trace, which Perfetto opens, to disk, and keeps a sketch of it for the report.
/// Times round to whole nanoseconds.
class Timeline {
 public:
  using Track = std::int32_t;
  using Counter = std::int32_t;

  /// Where a slice was drawn, for an arrow to attach to. Plain data.
  struct Slice {
    Track track = 0;
    std::int32_t row = 0;
    std::int64_t start_ns = 0;
    std::int64_t end_ns = 0;
  };

  /// Keeps only the sketch.
  Timeline();
  explicit Timeline(const std::filesystem::path& path);
  ~Timeline();
  Timeline(Timeline&& other) noexcept;
  Timeline& operator=(Timeline&& other) noexcept;

  /// A named row within a group of rows, such as "gpu0 stream" in "node3". Asking again for the
  /// same names gives the same track. Groups and tracks are shown in order of creation.
  Track track(std::string_view group, std::string_view name);
  Counter counter(std::string_view group, std::string_view name, std::string_view unit);

  /// Slices may come in any order. Those that overlap go on extra rows of the track.
  Slice slice(Track track, std::string_view name, Time start, Time end,
              std::optional<Bytes> size = {});
  /// From the start of one slice to the end of another. A trace has no arrows that point back in
  /// time, so if `to` is over when `from` starts, this one ends on a new instant named "arrival".
  void arrow(const Slice& from, const Slice& to);
  /// The counter holds `value` from `time` on. Each counter is set in order of time.
  void set(Counter counter, Time time, double value);

  /// Completes the file. Without this, an earlier file of the same name stays as it was.
  void commit();

  /// What has been drawn so far, at a bounded size; see `Sketch`.
  [[nodiscard]] spec::Json sketch() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fabricast::viz
