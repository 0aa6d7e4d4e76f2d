#pragma once

#include <string>
#include <string_view>

namespace fabricast {

/// With a space for each character that XML 1.0 cannot hold, and for each that ends a line.
std::string printable(std::string_view text);

}  // namespace fabricast
