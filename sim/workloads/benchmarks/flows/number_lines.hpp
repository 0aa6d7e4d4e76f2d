#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.hpp"

namespace fabricast {

/// Walks through a file of columns without a header, as ns-3 simulations keep them. Spaces, tabs,
/// semicolons or commas part the fields. Blank lines and comments after a # are passed over.
class NumberLines {
 public:
  NumberLines(std::string_view text, std::string path);
  NumberLines(const NumberLines&) = delete;
  NumberLines& operator=(const NumberLines&) = delete;

  /// Moves to the next line that has a field. Returns false at the end of the file.
  bool next();
  [[nodiscard]] std::string_view line() const { return line_; }
  [[nodiscard]] std::size_t fields() const { return fields_.size(); }
  /// Whether the line starts as a number does, and so is no title or remark.
  [[nodiscard]] bool starts_with_number() const;

  /// Each of these fails, with `what` the field stands for, unless it holds such a number.
  [[nodiscard]] std::int64_t whole(std::size_t field, std::string_view what) const;
  [[nodiscard]] double real(std::size_t field, std::string_view what) const;
  [[nodiscard]] Bytes size(std::size_t field) const;

  /// Throws an InputError that reads "file: line L: cause".
  [[noreturn]] void fail(std::string_view cause) const;

 private:
  std::string text_;
  std::string path_;
  std::string_view rest_;
  std::string_view line_;
  std::size_t line_number_ = 0;
  std::vector<std::string_view> fields_;
};

}  // namespace fabricast
