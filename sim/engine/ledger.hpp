#pragma once

#include <memory>
#include <span>

#include "models/spec/units.hpp"

namespace fabricast {

/// A reason for time to pass. Those from `first_free` on are for the layers above to define.
using Account = int;

namespace accounts {
inline constexpr Account software = 0;
inline constexpr Account compute = 1;
inline constexpr Account idle = 2;  ///< Waiting for a time that the scenario set.
inline constexpr Account first_free = 3;
}  // namespace accounts

struct Charge {
  Account account = accounts::software;
  Duration amount;
};

/// Where the time went along one chain of causes, from the start of the run to `end`.
///
/// Every event inherits the ledger of the event that scheduled it. Whatever waits for several
/// things is set off by the last of them, so the ledger of any moment is its critical path.
class Ledger {
 public:
  /// The sum of all accounts.
  [[nodiscard]] Time end() const { return end_; }
  [[nodiscard]] Duration total(Account account) const;
  /// A longer chain. This one stays as it is.
  [[nodiscard]] Ledger with(std::span<const Charge> charges) const;
  /// The same, with the charges scaled so that it ends at `end`.
  [[nodiscard]] Ledger stretched_to(Time end, std::span<const Charge> charges) const;

 private:
  struct Totals;

  Time end_;
  std::shared_ptr<const Totals> totals_;
};

}  // namespace fabricast
