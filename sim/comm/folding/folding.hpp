#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace fabricast {

enum class Detail { automatic, stepwise, folded };

/// With `Detail::automatic`, a schedule of more messages than this is folded.
inline constexpr double max_stepwise_messages = 20'000;
inline constexpr std::int64_t default_fold_messages = 1'000'000;

/// Says when a schedule that has a closed form is timed by it ("folded") instead of being sent.
struct Folding {
  Detail detail = Detail::automatic;
  /// A call whose closed form does not hold is sent if it has at most so many messages. A larger
  /// one runs as bulk flows.
  double messages = default_fold_messages;

  [[nodiscard]] bool folds(double schedule_messages) const {
    return detail == Detail::folded ||
           (detail == Detail::automatic && schedule_messages > max_stepwise_messages);
  }
  /// The settings for each of so many calls, which share the messages.
  [[nodiscard]] Folding shared_among(double calls) const {
    return {detail, messages / std::max(1.0, calls)};
  }
};

/// What the folded calls of one communicator share.
struct FoldGroup {
  Folding settings;
  std::vector<int> running;  ///< This counts the folded calls that each rank is in.
};

}  // namespace fabricast
