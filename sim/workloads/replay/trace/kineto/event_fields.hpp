#pragma once

#include <fmt/core.h>

#include <cmath>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/names.hpp"
#include "base/text.hpp"

namespace fabricast::kineto {

/// The fields of one JSON object and of its `args`, as text. A list is kept as "[1,2,]".
class EventFields {
 public:
  /// The next value belongs to this key.
  std::string& add(std::string_view key) {
    if (used_ == fields_.size()) fields_.emplace_back();
    auto& [name, value] = fields_[used_++];
    name = key;
    value.clear();
    return value;
  }
  void clear() { used_ = 0; }

  /// It is empty if the field is absent.
  [[nodiscard]] std::string_view text(std::string_view key) const {
    for (const auto& [name, value] : std::span(fields_).first(used_)) {
      if (name == key) return value;
    }
    return {};
  }
  /// It is empty for anything but a whole number from 0 to `most`.
  template <class Number = std::int64_t>
  [[nodiscard]] std::optional<Number> whole(
      std::string_view key, Number most = std::numeric_limits<Number>::max()) const {
    return spec::parse_number<Number>(text(key), 0, most);
  }
  /// Microseconds since 1970 need more digits than a double has.
  [[nodiscard]] std::int64_t nanoseconds_in(std::string_view key) const {
    const auto time = spec::parse_number<long double>(text(key), -1e12L, 4e15L);
    if (time) return std::llround(*time * 1000);
    throw InputError(fmt::format("\"{}\" is {}; it must be a time in microseconds", key,
                                 text(key).empty() ? "missing" : spec::in_quotes(text(key))));
  }

 private:
  std::vector<std::pair<std::string, std::string>> fields_;
  std::size_t used_ = 0;
};

}  // namespace fabricast::kineto
