#pragma once

#include <algorithm>
#include <array>
#include <memory>

#include "base/random.hpp"
#include "sim/network/packet/parameters.hpp"

namespace fabricast::packet {

/// Chooses the value that switches hash for each packet of a queue pair, and so its path.
class Entropy {
 public:
  /// `hash` is the queue pair's own value.
  std::uint64_t next(const Parameters& parameters, std::uint64_t hash, Time now) {
    constexpr std::uint32_t sprayed_values = 256;
    if (parameters.routing == Routing::spray) return hash + turn_++ % sprayed_values;
    if (parameters.routing == Routing::reps) return recycle(hash, now);
    if (parameters.routing != Routing::flowlet) return hash;
    if (now - std::exchange(last_sent_, now) > parameters.transport.flowlet_gap) ++turn_;
    return hash + turn_;
  }

  /// REPS (Bonato et al., arXiv:2407.21625) sends again on the paths that have delivered unmarked.
  void note_good(const Parameters& parameters, std::uint64_t value) {
    if (parameters.routing != Routing::reps) return;
    if (!good_) good_ = std::make_unique<Good>();
    good_->values.at(good_->added++ % good_->values.size()) = value;
    good_->unused = std::min(good_->unused + 1, good_->values.size());
  }
  /// After a timeout it tries no new path for a while, since one may have failed.
  void note_timeout(Time now) {
    if (good_) good_->frozen_until = now + microseconds(10'000);
  }

 private:
  struct Good {
    std::array<std::uint64_t, 8> values{};
    std::size_t added = 0;
    std::size_t unused = 0;  ///< How many of the latest have not been used again.
    Time frozen_until;
  };

  std::uint64_t recycle(std::uint64_t hash, Time now) {
    if (good_ && good_->unused > 0)
      return good_->values.at((good_->added - good_->unused--) % good_->values.size());
    if (good_ && now < good_->frozen_until)
      return good_->values.at(turn_++ % std::min(good_->added, good_->values.size()));
    return spec::mix(hash, turn_++);
  }

  std::uint32_t turn_ = 0;
  Time last_sent_;
  std::unique_ptr<Good> good_;
};

}  // namespace fabricast::packet
