#pragma once

#include <cstdint>
#include <optional>

#include "base/config/fields.hpp"
#include "sim/comm/folding/folding.hpp"
#include "sim/network/network.hpp"

namespace fabricast {

enum class PayloadMode { automatic, real, none };

inline constexpr Bytes max_payload_memory = gibibytes(8);
/// A folded collective's payload is replayed message by message, so `auto` also counts those.
inline constexpr double max_replayed_messages = 500'000;

/// A scenario's `simulation`.
struct Settings {
  Fidelity fidelity = Fidelity::flow;
  PayloadMode payload = PayloadMode::automatic;
  Bytes payload_budget = mebibytes(256);
  Detail detail = Detail::automatic;
  std::int64_t fold_messages = default_fold_messages;
  spec::Value tolerance;
  bool fast_forward = true;
  std::uint64_t seed = 1;
  std::optional<std::int64_t> corrupt;

  void describe(spec::Fields& fields);
  [[nodiscard]] Folding folding() const { return {detail, static_cast<double>(fold_messages)}; }
  /// The `tolerance` as a fraction.
  [[nodiscard]] double drift() const;
};

}  // namespace fabricast
