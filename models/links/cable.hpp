#pragma once

#include <array>
#include <optional>

#include "models/links/link_model.hpp"

namespace fabricast {

using Length = Quantity<struct LengthDimension, double>;  ///< Metres.

/// How far a link runs. Each topology says which of its cables are local and which are global.
enum class CableSpan { inside, host, local, global };

inline constexpr auto cable_span_names = std::to_array<spec::Named<CableSpan>>({
    {"inside", CableSpan::inside},
    {"host", CableSpan::host},
    {"local", CableSpan::local},
    {"global", CableSpan::global},
});

struct Cable {
  CableSpan span = CableSpan::inside;
  std::optional<Length> length;  ///< Absent when the scenario gives none.
};

/// The latency of a link over a cable of this length, in place of the 3 m that its own includes.
Duration latency_over(const LinkModel& link, Length length);

/// Reads "50 cm", "30 m" or "2 km".
Length read_length(const spec::Value& value);

}  // namespace fabricast
