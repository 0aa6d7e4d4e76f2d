#include "sim/engine/ledger.hpp"

#include <boost/container/small_vector.hpp>

#include <algorithm>
#include <vector>

namespace fabricast {

struct Ledger::Totals {
  boost::container::small_vector<Duration, 28> by_account;
};

Duration Ledger::total(Account account) const {
  return totals_ && account < std::ssize(totals_->by_account) ? totals_->by_account[account]
                                                              : Duration(0);
}

Ledger Ledger::with(std::span<const Charge> charges) const {
  Ledger longer = *this;
  std::shared_ptr<Totals> totals;
  for (const auto& [account, amount] : charges) {
    if (amount == Duration(0)) continue;
    if (!totals) totals = totals_ ? std::make_shared<Totals>(*totals_) : std::make_shared<Totals>();
    if (account >= std::ssize(totals->by_account)) totals->by_account.resize(account + 1);
    totals->by_account[account] += amount;
    longer.end_ = longer.end_ + amount;
  }
  if (totals) longer.totals_ = std::move(totals);
  return longer;
}

Ledger Ledger::stretched_to(Time end, std::span<const Charge> charges) const {
  Duration weights;
  for (const Charge& charge : charges) weights += charge.amount;
  Duration left = end - end_;
  std::vector<Charge> scaled;
  for (const auto& [account, amount] : charges) {
    if (amount == Duration(0)) continue;
    scaled.push_back({account, std::min(left, left * (amount / weights))});
    left -= scaled.back().amount;
    weights -= amount;
  }
  scaled.push_back({accounts::software, left});
  return with(scaled);
}

}  // namespace fabricast
