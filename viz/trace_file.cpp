#include "viz/trace_file.hpp"

#include <fmt/compile.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace fabricast::viz {
namespace {

/// Prints as microseconds, from the integer, so that no stamp is too late to be exact.
struct Stamp {
  std::int64_t ns;
};

/// Prints as a JSON string.
struct Quoted {
  std::string_view text;
};

struct WithoutOptions {
  static constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
};

}  // namespace
}  // namespace fabricast::viz

template <>
struct fmt::formatter<fabricast::viz::Stamp> : fabricast::viz::WithoutOptions {
  static auto format(fabricast::viz::Stamp stamp, auto& context) {
    const auto fraction = static_cast<int>(stamp.ns % 1000);
    return fmt::format_to(context.out(), FMT_COMPILE("{}.{}{}{}"), stamp.ns / 1000, fraction / 100,
                          fraction / 10 % 10, fraction % 10);
  }
};

template <>
struct fmt::formatter<fabricast::viz::Quoted> : fabricast::viz::WithoutOptions {
  static auto format(fabricast::viz::Quoted quoted, auto& context) {
    const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
    if (std::ranges::all_of(quoted.text, is_plain)) {
      return fmt::format_to(context.out(), FMT_COMPILE("\"{}\""), quoted.text);
    }
    const auto replace_bad_utf8 = nlohmann::json::error_handler_t::replace;
    return fmt::format_to(context.out(), FMT_COMPILE("{}"),
                          nlohmann::json(quoted.text).dump(-1, ' ', false, replace_bad_utf8));
  }
};

namespace fabricast::viz {

template <class Format, class... Arguments>
void TraceFile::event(const Format& format, const Arguments&... arguments) {
  constexpr std::size_t block_size = 1 << 16;
  fmt::memory_buffer line;
  fmt::format_to(fmt::appender(line), format, arguments...);
  pending_.append(separator_).append(line.data(), line.size());
  separator_ = ",\n";
  if (pending_.size() < block_size) return;
  file_.write(pending_);
  pending_.clear();
}

TraceFile::TraceFile(const std::filesystem::path& path)
    : file_(path), pending_(R"({"displayTimeUnit":"ns","traceEvents":[)") {}

void TraceFile::name_process(int pid, std::string_view name) {
  event(FMT_COMPILE(R"({{"ph":"M","pid":{},"name":"process_name","args":{{"name":{}}}}})"), pid,
        Quoted{name});
  event(FMT_COMPILE(
            R"({{"ph":"M","pid":{},"name":"process_sort_index","args":{{"sort_index":{}}}}})"),
        pid, pid);
}

void TraceFile::name_thread(Thread thread, std::string_view name, int sort_index) {
  event(FMT_COMPILE(R"({{"ph":"M","pid":{},"tid":{},"name":"thread_name","args":{{"name":{}}}}})"),
        thread.pid, thread.tid, Quoted{name});
  event(FMT_COMPILE(R"({{"ph":"M","pid":{},"tid":{},"name":"thread_sort_index",)"
                    R"("args":{{"sort_index":{}}}}})"),
        thread.pid, thread.tid, sort_index);
}

void TraceFile::slice(Thread thread, std::string_view name, std::int64_t start_ns,
                      std::int64_t end_ns, std::optional<Bytes> size) {
  const Stamp start{start_ns};
  const Stamp duration{end_ns - start_ns};
  if (size) {
    event(FMT_COMPILE(R"({{"ph":"X","pid":{},"tid":{},"ts":{},"dur":{},"name":{},)"
                      R"("args":{{"bytes":{}}}}})"),
          thread.pid, thread.tid, start, duration, Quoted{name}, size->count());
  } else {
    event(FMT_COMPILE(R"({{"ph":"X","pid":{},"tid":{},"ts":{},"dur":{},"name":{}}})"), thread.pid,
          thread.tid, start, duration, Quoted{name});
  }
}

void TraceFile::flow(Thread from, std::int64_t from_ns, Thread to, std::int64_t to_ns) {
  ++flows_;
  event(FMT_COMPILE(R"({{"ph":"s","pid":{},"tid":{},"ts":{},"id":{},"cat":"m","name":"message"}})"),
        from.pid, from.tid, Stamp{from_ns}, flows_);
  // Without "bp", the arrow would end on the next slice and not on the enclosing one.
  event(FMT_COMPILE(R"({{"ph":"f","pid":{},"tid":{},"ts":{},"id":{},"cat":"m","name":"message",)"
                    R"("bp":"e"}})"),
        to.pid, to.tid, Stamp{to_ns}, flows_);
}

void TraceFile::sample(int pid, std::string_view name, std::string_view unit, std::int64_t time_ns,
                       double value) {
  event(FMT_COMPILE(R"({{"ph":"C","pid":{},"ts":{},"name":{},"args":{{{}:{}}}}})"), pid,
        Stamp{time_ns}, Quoted{name}, Quoted{unit}, value);
}

void TraceFile::commit() {
  file_.write(pending_ + "\n]}\n");
  file_.commit();
}

}  // namespace fabricast::viz
