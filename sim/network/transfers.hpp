#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "base/containers/pool.hpp"
#include "sim/engine/engine.hpp"
#include "sim/network/causes.hpp"

namespace fabricast {

/// What a transfer takes when it is alone on its path, by cause.
struct UnloadedTime {
  Duration serialising;
  Duration held_back;  ///< What its sender's own limit adds to that.
  Duration detour;     ///< The latency that a new route has beyond the first one's.
  ResourceClass narrowest = no_resource_class;
  bool awaits_replies = false;
  std::vector<Segment> flight;  ///< From the last byte's leaving to its arrival.

  bool operator==(const UnloadedTime&) const = default;
};

/// Hears of transfers by number, which costs far less than two callbacks for each.
class TransferListener {
 public:
  using Token = std::uint32_t;

  virtual ~TransferListener() = default;
  virtual void sent(Token token) = 0;
  virtual void arrived(Token token) = 0;
};

/// The transfers in flight: whom each one tells of its end, and what its time is put down to.
///
/// A collective has up to millions at once, most of them like their neighbours. Those share one
/// record, one critical path and one event.
class Transfers {
 public:
  using Ticket = std::uint32_t;
  /// Hears, before its owner does, that the last byte of an awaited transfer has left.
  using Observer = std::function<void(Ticket ticket, Time arrival)>;

  explicit Transfers(Engine& engine) : engine_(engine) {}

  void observe(Observer observer) { observer_ = std::move(observer); }
  /// Either callback may be empty.
  Ticket open(const UnloadedTime& alone, Callback sent, Callback arrived);
  /// With `may_share` it may get the record of the one before, and then cannot be interrupted.
  Ticket open(const UnloadedTime& alone, TransferListener& listener, TransferListener::Token token,
              bool may_share);

  /// Notes where other traffic, or a failure, held it up.
  void held_at(Ticket ticket, ResourceClass resource_class) {
    transfers_[ticket].held_at = resource_class;
  }
  /// Its last byte has left. Its owner hears of that in an event of this instant.
  void drained(Ticket ticket);
  /// These two take the place of `drained` where the network knows the time of the arrival only
  /// later. Their transfer shares no record. The first tells the owner at once.
  void leave(Ticket ticket);
  void land(Ticket ticket, Time arrival);
  [[nodiscard]] std::int64_t ended() const { return ended_; }

  UnloadedTime& alone(Ticket ticket) { return records_[transfers_[ticket].record].alone; }
  /// Accounts for the time so far, in which it has sent the part `done` of its bytes.
  void interrupt(Ticket ticket, double done);

 private:
  static constexpr std::uint32_t none = UINT32_MAX;

  struct Record {
    UnloadedTime alone;
    CriticalPath critical_path;  ///< Up to the start, or to the latest interruption.
    TransferListener* listener = nullptr;
    std::uint32_t transfers = 0;
    Callback sent;
    Callback arrived;
  };
  struct Transfer {
    std::uint32_t record = none;
    TransferListener::Token token = 0;
    ResourceClass held_at = no_resource_class;
    Ticket next = none;  ///< In its batch.
  };
  /// Transfers whose events would follow each other directly, so that one event serves them all.
  struct Batch {
    Ticket first = none;  ///< None once it takes no more.
    Ticket last = none;
    std::uint64_t events_scheduled = 0;  ///< Up to its own.
  };
  /// The critical paths of the latest transfer to drain, which the next may share.
  struct Ending {
    std::uint32_t record = none;
    ResourceClass held_at = no_resource_class;
    CriticalPath drained;
    CriticalPath arrived;
  };

  std::uint32_t new_record(const UnloadedTime& alone, TransferListener* listener);
  bool join(Batch& batch, Ticket ticket);
  void finish(Ticket ticket);
  void account_for(const Transfer& transfer);
  void add_drain(CriticalPath& critical_path, const UnloadedTime& alone,
                 ResourceClass held_at) const;
  void arrive(Ticket first);
  void close(Ticket ticket);

  Engine& engine_;
  Observer observer_;
  Pool<Record> records_;
  Pool<Transfer> transfers_;
  std::uint32_t latest_record_ = none;  // The latest record that was made for a listener.
  Batch draining_;
  Batch arriving_;
  Ending ending_;
  std::int64_t ended_ = 0;
};

}  // namespace fabricast
