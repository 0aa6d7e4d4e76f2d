#pragma once

#include <functional>
#include <memory>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "sim/devices/bookings.hpp"
#include "sim/devices/path.hpp"
#include "sim/devices/trace.hpp"
#include "sim/devices/transfers.hpp"
#include "sim/engine/engine.hpp"
#include "sim/fabric/fabric.hpp"

namespace fabricast {

enum class Fidelity { flow, simgrid };

/// How a transfer competes, beyond what its path says.
struct Traffic {
  double streams = 1;
  Bandwidth max_rate = unlimited_bandwidth;
  double payload_share = 1;  ///< Less than 1 where a protocol interleaves flags with the data.
  ResourceId paced_by = no_resource;  ///< What sets `max_rate`, unless software does.
  bool awaits_replies = false;  ///< Whether it is set by requests in flight, and so by latency.
};

/// What one resource has carried so far.
struct Carried {
  double payload = 0;  ///< Bytes. Striping makes them fractional.
  double wire = 0;     ///< Bytes of its usual capacity, with headers.
};

/// Moves bytes along paths: the one door to the fabric, where every byte is counted.
class Interconnect {
 public:
  struct Way {
    std::vector<Use> uses;
    Duration detour;  ///< The latency that it has beyond the first way's.
  };
  /// Gives a transfer's way by the present routes.
  using WayFinder = std::function<Way()>;
  /// A message of one size on one path, worked out once for any number of sendings.
  struct Shipment {
    std::vector<Use> uses;
    Bytes size;
    LoneTime alone;
    Traffic traffic;
    DeviceId sender = no_device;
    DeviceId receiver = no_device;
    WayFinder find_again;
  };

  Interconnect(Engine& engine, const Machine& machine, Fidelity fidelity, Trace* trace);

  /// `sent` (which may be empty) runs when the last byte has left, and `arrived` `latency` later.
  void send(const Path& path, Bytes size, Duration latency, const Traffic& traffic, Callback sent,
            Callback arrived);
  /// The same in two steps. It reuses the shipment's storage.
  void prepare(Shipment& shipment, const Path& path, Bytes size, Duration latency,
               const Traffic& traffic);
  void send(const Shipment& shipment, TransferListener& listener, TransferListener::Token token);
  /// One flow that stands for many messages. `size` may be a mean, and so is not whole.
  void send_stream(std::span<const Use> uses, const WayFinder& find_again, double size,
                   const Traffic& traffic, Callback drained);

  Bookings& bookings() { return bookings_; }
  /// What a resource would have left if its flows all ran as fast as they would alone.
  [[nodiscard]] Bandwidth room(ResourceId resource) const;
  /// Tells the timeline that what is booked on these has changed.
  void show_loads(std::span<const Use> uses);

  [[nodiscard]] Fidelity fidelity() const { return fidelity_; }
  /// As the machine was built, whatever has slowed it since.
  [[nodiscard]] std::span<const Resource> resources() const { return resources_; }
  std::span<const Carried> carried() {
    bookings_.count_so_far();
    return carried_;
  }
  [[nodiscard]] std::int64_t transfers_ended() const { return transfers_.ended(); }
  /// Adds to what resources have carried. For traffic whose time is known without sending it.
  void count(std::span<const Use> uses, double size, double payload);

  /// Before any transfer: lets a link's load drift by this part before its rates are solved again.
  void tolerate(double drift);
  /// Before any transfer: keeps each resource's load, as of the last instant that has settled.
  void watch_loads();
  [[nodiscard]] Bandwidth load(ResourceId resource) const {
    return loads_[resource] + bookings_.load(resource);
  }

  /// From now on remembers where each transfer goes, which all that follows needs.
  void track_transfers();
  [[nodiscard]] bool tracks_transfers() const { return !streams_.empty(); }
  /// From now on routes each transfer again, by the load, once those of its instant are all known.
  void route_by_load();
  [[nodiscard]] bool routes_by_load() const { return routes_by_load_; }
  /// Whether that concerns a resource, or any of some uses: it does the network's links.
  [[nodiscard]] bool is_chosen_by_load(ResourceId resource) const;
  [[nodiscard]] bool is_chosen_by_load(std::span<const Use> uses) const;
  [[nodiscard]] double streams(ResourceId resource) const { return streams_[resource]; }
  /// For adaptive routing. It is zero unless shown, so that ordinary routes can be kept.
  [[nodiscard]] double visible_streams(ResourceId resource) const {
    return shows_load_ ? streams_[resource] : 0;
  }
  /// Returns whether it was shown before.
  bool show_load(bool shown) { return std::exchange(shows_load_, shown); }
  /// Counts streams that are being planned; a negative number takes them back.
  void add_streams(std::span<const Use> uses, double streams);
  /// Gives resources a part of their capacity; transfers over one with 0 wait. With `reroute`, all
  /// transfers go on by the present routes.
  void change(std::span<const std::pair<ResourceId, double>> speeds, bool reroute);

 private:
  using Ticket = Transfers::Ticket;

  /// What it takes to start a transfer again.
  struct Tracked {
    std::vector<Use> uses;
    WayFinder find_again;
    Traffic traffic;
    double payload_per_byte = 1;
    double bytes = 0;  ///< Left when it was last launched.
  };
  /// What a timeline shows of a transfer.
  struct Traced {
    DeviceId sender = no_device;
    DeviceId receiver = no_device;
    Bytes size;
    Time start;
  };
  struct Waiting {
    Ticket ticket = 0;
    double bytes = 0;
  };

  void make_fabric();
  [[nodiscard]] double speed(ResourceId resource) const;
  void show_load_of(ResourceId resource);
  void observe_transfers();
  void begin(Ticket ticket, const Shipment& shipment);
  void begin(Ticket ticket, const Shipment& shipment, double size, double payload);
  void route_all();
  void launch(const Waiting& transfer, bool reroute);
  void time_alone(LoneTime& alone, std::span<const Use> uses, double size, const Traffic& traffic);
  void stop(const Waiting& transfer);
  void drain(const Waiting& transfer, std::span<const Use> uses, const Traffic& traffic);

  Engine& engine_;
  const Machine& machine_;
  Fidelity fidelity_;
  double tolerance_ = 0;
  Trace* trace_;
  std::vector<Resource> resources_;
  std::vector<Carried> carried_;
  std::vector<Bandwidth> loads_;  // Of the flows. Empty unless watched or traced.
  std::vector<double> streams_;
  std::vector<double> weights_;  // Zero but while a transfer is timed.
  std::unordered_map<ResourceId, double> speeds_;
  std::unique_ptr<Fabric> fabric_;
  Shipment shipment_;  // Being started.
  Transfers transfers_{engine_};
  Bookings bookings_{engine_, *this};
  std::vector<Tracked> tracked_;   // By ticket, if transfers are tracked.
  std::vector<Traced> traced_;     // By ticket, if a timeline is written.
  std::vector<Waiting> parked_;    // At a failed link.
  std::vector<Waiting> unrouted_;  // Of this instant.
  bool routes_by_load_ = false;
  bool shows_load_ = false;
};

}  // namespace fabricast
