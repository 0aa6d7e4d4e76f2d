#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

#include "models/spec/units.hpp"

namespace fabricast::viz {

/// Streams a Chrome trace, which Perfetto opens, to disk.
class Timeline {
 public:
  using Track = std::int32_t;
  using Counter = std::int32_t;

  /// Where a slice was drawn, for an arrow to attach to. Plain data.
  struct Slice {};

  explicit Timeline(const std::filesystem::path& path);

  /// A named row within a group of rows, such as "gpu0 stream" in "node3". Asking again for the
  /// same names gives the same track.
  Track track(std::string_view group, std::string_view name);
  Counter counter(std::string_view group, std::string_view name, std::string_view unit);

  /// Slices may come in any order. Those that overlap go on extra rows of the track.
  Slice slice(Track track, std::string_view name, Time start, Time end,
              std::optional<Bytes> size = {});
  void arrow(const Slice& from, const Slice& to);
  /// The counter holds `value` from `time` on.
  void set(Counter counter, Time time, double value);

  /// Completes the file. Without this, an earlier file of the same name stays as it was.
  void commit();
};

}  // namespace fabricast::viz
