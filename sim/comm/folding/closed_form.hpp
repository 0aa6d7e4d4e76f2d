#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "sim/comm/collectives/executor.hpp"
#include "sim/network/network.hpp"

namespace fabricast {

/// Works out when each rank of one call finishes if nothing competes.
class CompletionTimes {
 public:
  struct Finish {
    Time time;
    int origin = 0;  ///< The rank from whose start the longest chain leads here.
    int rank = 0;
  };

  virtual ~CompletionTimes() = default;
  /// Returns the finishes that this start decides, earliest first. None is before it.
  virtual std::vector<Finish> start(int rank, Time time) = 0;
};

/// What a schedule does on an otherwise idle machine, worked out without sending anything. All of
/// its edges carry the same bytes.
class ClosedForm {
 public:
  struct Totals {
    int ranks = 0;
    std::span<const Use> uses;  ///< What one byte on every edge takes of each resource.
    double edges = 0;
    double bytes_per_edge = 0;
    std::int64_t chunks_per_edge = 1;
    /// The rate of the fastest edge, or less if the links have no room for all to send at that.
    Bandwidth peak_rate = unlimited_bandwidth;
    /// The part of the bytes on a link that are data, and not the protocol's flags.
    double payload_share = 1;
    double streams = 1;           ///< An edge competes as so many connections would.
    std::vector<Segment> causes;  ///< The critical path divides the time among these.
    bool is_exact = true;         ///< Otherwise the times are an estimate.
    /// Some times are exact only if all ranks start within this span.
    std::optional<Duration> start_within;
  };
  /// The times from a message's start until it has left, and until it has arrived.
  struct MessageTimes {
    Duration sending;
    Duration arrival;
  };

  /// Beside other traffic, the edges fall into parts that each keep to one pace, such as the rings.
  struct Pace {
    Duration sending;  ///< How long the part's edges take over their bytes on an idle machine.
    Duration tail;     ///< What this part still takes after that, beyond what all parts do.
    bool has_pauses = false;  ///< Whether its edges rest between their chunks.
  };
  /// What one part takes of the machine.
  struct Load {
    std::vector<Use> uses;
    /// A ring also lists what each edge in turn uses, as indices into `uses`.
    std::vector<std::uint32_t> places;
    std::vector<std::uint32_t> places_ends;
  };
  using Loads = std::shared_ptr<const std::vector<Load>>;

  virtual ~ClosedForm() = default;

  [[nodiscard]] const Totals& totals() const { return totals_; }
  /// The result refers to this object.
  [[nodiscard]] virtual std::unique_ptr<CompletionTimes> completion_times() const = 0;
  /// The time until the last rank finishes, if all start together.
  Duration time();
  [[nodiscard]] virtual MessageTimes times_of(const StepMessage& message) const = 0;

  std::span<const Pace> paces();
  /// The loads of the parts. Where routes depend on the load, they avoid the present traffic.
  Loads loads(Network& network);
  /// The time that a part with pauses loses if its edges get only `rates` while they are busy,
  /// beyond what its slowest edge loses. There is a rate for each use of the load.
  [[nodiscard]] virtual Duration lost_between_chunks(std::size_t /*part*/, const Load& /*load*/,
                                                     std::span<const Bandwidth> /*rates*/) const {
    return {};
  }

 protected:
  /// `paces` must have been called.
  [[nodiscard]] Duration idle_sending(std::size_t part) const { return paces_[part].sending; }

  Totals totals_;

 private:
  [[nodiscard]] virtual std::vector<Pace> find_paces() const = 0;
  [[nodiscard]] virtual Loads find_loads(Rivals rivals) const = 0;
  bool is_congested(NetworkLoad& present);

  std::optional<Duration> time_;
  std::vector<Pace> paces_;
  Loads loads_;
  unsigned congested_calls_ = 0;
};

}  // namespace fabricast
