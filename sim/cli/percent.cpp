#include "sim/cli/percent.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cmath>

#include "models/spec/error.hpp"
#include "models/spec/names.hpp"

namespace fabricast::cli {

double parse_percent(std::string_view flag, std::string_view text) {
  double percent = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), percent);
  const std::string_view unit = spec::trimmed(text.substr(end - text.data()));
  if (error == std::errc() && unit == "%" && percent >= 0 && std::isfinite(percent)) return percent;
  throw InputError(
      fmt::format("{}: {} is not a percentage; write it like 10%", flag, spec::in_quotes(text)));
}

std::string percent_text(double percent) { return fmt::format("{:.1f}%", percent); }

}  // namespace fabricast::cli
