#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "models/spec/files.hpp"
#include "models/spec/units.hpp"

namespace fabricast::viz {

/// The syntax of a Chrome trace: one event a line, written as it comes.
class TraceFile {
 public:
  /// The format's name for a row is a thread, and for a group of rows a process.
  struct Thread {
    int pid;
    std::int64_t tid;
  };

  explicit TraceFile(const std::filesystem::path& path);

  /// Processes are shown in order of `pid`.
  void name_process(int pid, std::string_view name);
  void name_thread(Thread thread, std::string_view name, int sort_index);
  void slice(Thread thread, std::string_view name, std::int64_t start_ns, std::int64_t end_ns,
             std::optional<Bytes> size);
  /// Joins the slices that lie under the two points, of which the second must not be earlier.
  void flow(Thread from, std::int64_t from_ns, Thread to, std::int64_t to_ns);
  void sample(int pid, std::string_view name, std::string_view unit, std::int64_t time_ns,
              double value);
  void commit();

 private:
  template <class Format, class... Arguments>
  void event(const Format& format, const Arguments&... arguments);

  spec::OutputFile file_;
  std::string pending_;
  std::string_view separator_ = "\n";
  std::int64_t flows_ = 0;
};

}  // namespace fabricast::viz
