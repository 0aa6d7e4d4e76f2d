#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <istream>

#include "base/error.hpp"
#include "sim/workloads/framework/rank_mapping.hpp"
#include "sim/workloads/replay/trace/kineto/event_collector.hpp"
#include "sim/workloads/replay/trace/kineto/profile_text.hpp"

namespace fabricast::kineto {
namespace {

/// Receives the tokens of a file from the JSON parser, and holds one event at a time.
class ProfileHandler {
 public:
  using Json = nlohmann::json;

  ProfileHandler(Profile& profile, Extent extent) : profile_(profile), extent_(extent) {}

  static bool null() { return true; }
  static bool boolean(bool /*value*/) { return true; }
  static bool binary(Json::binary_t& /*value*/) { return true; }
  bool number_integer(std::int64_t number) { return value(std::to_string(number)); }
  bool number_unsigned(std::uint64_t number) { return value(std::to_string(number)); }
  bool number_float(double /*number*/, const std::string& text) { return value(text); }
  bool string(const std::string& text) { return value(text); }

  bool key(const std::string& name) {
    if (depth_ == 1) section_ = name;
    lists_ = 0;
    target_ = &(depth_ <= 2 ? header_ : item_).add(name);
    return true;
  }
  bool start_array(std::size_t /*size*/) {
    if (depth_ == 0) section_ = "traceEvents";  // PyTorch 1 wrote a bare list.
    if (depth_ <= 1 && section_ == "traceEvents") {
      profile_.has_events = true;
      if (depth_ == 0) ++depth_;
    }
    if (target_ != nullptr) *target_ += '[';
    ++lists_;
    return descend();
  }
  bool end_array() {
    if (target_ != nullptr) *target_ += ']';
    --lists_;
    --depth_;
    return true;
  }
  bool start_object(std::size_t /*size*/) {
    target_ = nullptr;
    return descend();
  }
  bool end_object() {
    target_ = nullptr;
    --depth_;
    if (section_ == "distributedInfo" && depth_ == 1) end_distributed_info();
    if (depth_ == (section_ == "distributedInfo" ? 3 : 2)) end_item();
    return extent_ == Extent::whole || !profile_.rank || !events_.has_time();
  }
  static bool parse_error(std::size_t byte, const std::string& token,
                          const Json::exception& /*error*/) {
    const std::string_view end =
        std::string_view(token).substr(token.size() - std::min<std::size_t>(token.size(), 24));
    throw InputError(fmt::format(
        "byte {}: the JSON is damaged or cut short after {}; copy or export the trace again", byte,
        spec::in_quotes(printable_name(end))));
  }

  void finish() {
    profile_.first_event_ns +=
        header_.whole<std::int64_t>("baseTimeNanoseconds", INT64_MAX / 2).value_or(0);
  }

 private:
  bool value(const std::string& text) {
    if (target_ == nullptr) return true;
    *target_ += text;
    if (lists_ > 0) *target_ += ',';
    return true;
  }

  bool descend() {
    if (++depth_ <= static_cast<int>(spec::max_nesting)) return true;
    throw InputError("the JSON is nested too deeply to be a trace; check the file");
  }

  void end_distributed_info() {
    for (const std::string_view key : {"rank", "world_size"}) {
      const std::string_view given = header_.text(key);
      if (given.empty() || header_.whole<int>(key, max_ranks)) continue;
      throw InputError(fmt::format("distributedInfo.{} is {}; it must be from 0 to {}", key,
                                   spec::in_quotes(given), max_ranks));
    }
    profile_.rank = header_.whole<RankId>("rank");
    profile_.world_size = header_.whole<int>("world_size").value_or(0);
  }

  void end_item() {
    if (section_ == "traceEvents") {
      ++count_;
      try {
        events_.add(item_);
      } catch (const InputError& error) {
        throw InputError(fmt::format("event {}, {}: {}", count_,
                                     spec::in_quotes(printable_name(item_.text("name"))),
                                     error.what()));
      }
    } else if (section_ == "distributedInfo") {
      std::vector<RankId> members =
          ranks_in(item_.text("ranks"), item_.whole<int>("pg_size", max_ranks).value_or(0));
      if (!members.empty()) profile_.groups[std::string(item_.text("pg_name"))] = members;
    } else if (section_ == "deviceProperties" && profile_.gpu.empty()) {
      profile_.gpu = printable_name(item_.text("name"));
    }
    item_.clear();
  }

  Profile& profile_;
  Extent extent_;
  EventCollector events_{profile_};
  EventFields header_;
  EventFields item_;  // An event, a device or a process group.
  std::string* target_ = nullptr;
  std::string section_;
  int depth_ = 0;
  int lists_ = 0;  // Those that are open in the present value.
  std::int64_t count_ = 0;
};

}  // namespace

Profile read_profile(const std::filesystem::path& path, Extent extent) {
  Profile profile;
  ProfileText text(path);
  std::istream stream(&text);
  ProfileHandler handler(profile, extent);
  nlohmann::json::sax_parse(stream, &handler, nlohmann::json::input_format_t::json, true, true);
  handler.finish();
  return profile;
}

bool looks_like_json(const std::filesystem::path& path) {
  try {
    ProfileText text(path);
    char first = 0;
    std::istream(&text) >> first;
    return first == '{' || first == '[';
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace fabricast::kineto
