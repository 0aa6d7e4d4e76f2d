#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "sim/network/byte_counters.hpp"
#include "sim/network/message.hpp"
#include "sim/network/network_load.hpp"
#include "sim/network/packet_counts.hpp"
#include "sim/network/reservations.hpp"

namespace fabricast {

enum class Fidelity { flow, simgrid, packet };

/// The other traffic around which a closed form is routed.
enum class Rivals { none, present };

class BulkFlows;

/// Carries every message of a simulation, and counts its bytes.
///
/// A message that leaves its node goes on a connection between two ports. Its path also says what
/// it needs of PCIe, NVLink and memory at each end. The sender chooses the ports and has only its
/// own limits. The network chooses the cables, shares them, and says when the message has left and
/// when it has arrived. Each model of the network implements the virtual functions.
class Network {
 public:
  virtual ~Network() = default;
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;

  /// Adds the cables between a connection's ports, as routing would choose them now.
  void cross(PathBuilder& builder, const Connection& connection);
  /// It reuses the message's storage.
  void prepare(PreparedMessage& message, const Path& path, Bytes size, const Traffic& traffic);

  /// `sent` runs when the last byte has left, and `arrived` when it is there. Either may be empty.
  virtual void send(const PreparedMessage& message, Callback sent, Callback arrived) = 0;
  virtual void send(const PreparedMessage& message, TransferListener& listener,
                    TransferListener::Token token) = 0;
  void send(const Path& path, Bytes size, const Traffic& traffic, Callback sent, Callback arrived) {
    prepare(latest_, path, size, traffic);
    send(latest_, std::move(sent), std::move(arrived));
  }

  /// Must come before any message if `change` will be called. Paths then need `find_again`.
  virtual void expect_changes() { expects_changes_ = true; }
  [[nodiscard]] bool expects_changes() const { return expects_changes_; }
  /// Changes resources under the messages in flight, which wait at one that has failed. With
  /// `reroute`, the routes have changed too, and all messages go on by the new ones.
  virtual void change(std::span<const SpeedChange> speeds, bool reroute) = 0;

  /// These two are null in a model whose traffic has no closed form, where nothing may be folded.
  virtual Reservations* reservations() { return nullptr; }
  virtual BulkFlows* bulk_flows() { return nullptr; }
  /// A load in which a closed form can route its own streams around each other, and which it must
  /// leave as it was. It is null where routes do not depend on the load.
  NetworkLoad* planned_load(Rivals rivals = Rivals::none);

  [[nodiscard]] const Resources& resources() const { return resources_; }
  Resources::Narrowest narrowest(std::span<const Use> uses) { return resources_.narrowest(uses); }
  /// Adds to what resources have carried, for traffic whose time is known without sending it.
  void count(std::span<const Use> uses, double bytes, double payload) {
    counters_.add(uses, bytes, payload);
  }
  virtual std::span<const Carried> carried();
  /// These two tell of a model that has packets.
  virtual std::optional<PacketSummary> packet_summary() { return std::nullopt; }
  virtual PortCounts port_counts(DirectionId /*direction*/) { return {}; }
  [[nodiscard]] virtual std::int64_t transfers_ended() const = 0;
  /// Must come before `load` is called.
  virtual void watch_loads() = 0;
  /// From now on tells `changed` the load of this device's memory, at once and whenever it changes.
  virtual void watch_memory(DeviceId device, std::function<void(Bandwidth load)> changed) = 0;
  /// A resource's load, as of the last instant that has settled.
  [[nodiscard]] virtual Bandwidth load(ResourceId resource) const = 0;

 protected:
  Network(const Machine& machine, Routes& routes) : routes_(routes), resources_(machine) {}

  /// What all traffic would put on a resource if nothing else were in its way.
  [[nodiscard]] virtual Bandwidth demand(ResourceId /*resource*/) const { return {}; }

  Routes& routes_;
  Resources resources_;
  ByteCounters counters_{resources_};

 private:
  Route route_;
  PreparedMessage latest_;
  std::optional<NetworkLoad> planned_load_;
  Rivals planned_rivals_ = Rivals::none;
  bool expects_changes_ = false;
};

}  // namespace fabricast
