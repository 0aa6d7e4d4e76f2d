#include "sim/workloads/benchmarks/flows/number_lines.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/quantity_text.hpp"
#include "base/text.hpp"
#include "sim/workloads/benchmarks/collective/collective_keys.hpp"
#include "sim/workloads/benchmarks/flows/flow_order.hpp"

namespace fabricast {
namespace {

/// A comma parts fields only where nothing else does. Otherwise it is a decimal mark.
std::vector<std::string_view> fields_in(std::string_view line) {
  std::vector<std::string_view> fields = spec::split(line, " \t;|\"");
  const auto has_outer_comma = [](std::string_view field) {
    return field.starts_with(',') || field.ends_with(',');
  };
  if (fields.size() > 1 && std::ranges::none_of(fields, has_outer_comma)) return fields;
  return spec::split(line, " \t;|\",");
}

/// Whether the text could be a number with a mark between its thousands, as "10.000" could.
bool may_group_thousands(std::string_view text) {
  const std::size_t mark = text.find_first_of(".,");
  return mark <= 3 && spec::parse_number<int>(text.substr(mark + 1, 3)) &&
         (text.size() == mark + 4 || (text.size() > mark + 4 && text[mark + 4] == text[mark]));
}

}  // namespace

NumberLines::NumberLines(std::string_view text, std::string path)
    : text_(spec::plain_text(text)), path_(std::move(path)), rest_(text_) {}

bool NumberLines::next() {
  while (!rest_.empty()) {
    const std::string_view line = spec::take_line(rest_);
    ++line_number_;
    line_ = spec::trimmed(line.substr(0, line.find('#')));
    fields_ = fields_in(line_);
    if (!fields_.empty()) return true;
  }
  return false;
}

bool NumberLines::starts_with_number() const {
  const std::string_view first = fields_[0];
  const std::size_t digit = first.find_first_not_of("+-.");
  return digit <= 1 && first[digit] >= '0' && first[digit] <= '9';
}

std::int64_t NumberLines::whole(std::size_t field, std::string_view what) const {
  const std::string_view text = fields_[field];
  if (const auto number = whole_number_in(text); number >= 0 && !may_group_thousands(text))
    return *number;
  fail(fmt::format("{} is {}; write a whole number from 0, in digits alone", what,
                   spec::in_quotes(text)));
}

double NumberLines::real(std::size_t field, std::string_view what) const {
  std::string text(fields_[field]);
  std::ranges::replace(text, ',', '.');
  if (const auto number = spec::parse_number<double>(text)) return *number;
  fail(fmt::format("{} is {}; write a number from 0, without a unit", what,
                   spec::in_quotes(fields_[field])));
}

Bytes NumberLines::size(std::size_t field) const {
  const std::string_view text = fields_[field];
  if (may_group_thousands(text)) {
    fail(fmt::format("the size {} may have decimals or thousands; write it in digits alone",
                     spec::in_quotes(text)));
  }
  const Bytes size = Bytes::nearest(real(field, "the size in bytes"));
  if (size > largest_message)
    fail(fmt::format("the size is too large; use at most {}", spec::to_text(largest_message)));
  return size;
}

void NumberLines::fail(std::string_view cause) const {
  throw InputError(fmt::format("{}: line {}: {}", path_, line_number_, cause));
}

}  // namespace fabricast
