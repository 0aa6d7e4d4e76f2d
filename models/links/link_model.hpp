#pragma once

#include <array>
#include <optional>
#include <string>

#include "base/names.hpp"
#include "base/units.hpp"

namespace fabricast {

namespace spec {
class Fields;
class Value;
}  // namespace spec

/// The bound on any delay of a part, so that sums along a path cannot overflow the clock.
inline constexpr Duration longest_latency = seconds(10);

/// How a link cuts a message into packets.
struct Framing {
  Bytes max_payload;  ///< Zero: the link has no packets.
  Bytes header;

  /// Bytes on the wire for one message. An empty message still sends one header.
  [[nodiscard]] constexpr Bytes wire_bytes(Bytes payload) const {
    if (max_payload == Bytes(0)) return payload;
    const std::int64_t packets = payload == Bytes(0) ? 1 : ceil_div(payload, max_payload);
    return payload + Bytes(packets * header.count());
  }

  /// Wire bytes for each payload byte of a long message.
  [[nodiscard]] constexpr double weight() const {
    return max_payload == Bytes(0) ? 1 : (max_payload + header) / max_payload;
  }
};

enum class LinkFamily { generic, pcie, infiniband, ethernet, nvlink, cxl, apelink, socket };

inline constexpr auto link_family_names = std::to_array<spec::Named<LinkFamily>>({
    {"generic", LinkFamily::generic},
    {"pcie", LinkFamily::pcie},
    {"infiniband", LinkFamily::infiniband},
    {"ethernet", LinkFamily::ethernet},
    {"nvlink", LinkFamily::nvlink},
    {"cxl", LinkFamily::cxl},
    {"apelink", LinkFamily::apelink},
    {"socket", LinkFamily::socket},
});

enum class CxlFlit { none, bytes68, bytes256 };

inline constexpr auto cxl_flit_names = std::to_array<spec::Named<CxlFlit>>(
    {{"none", CxlFlit::none}, {"cxl-68", CxlFlit::bytes68}, {"cxl-256", CxlFlit::bytes256}});

/// One full-duplex cable or trace: lanes of coded symbols that carry packets.
struct LinkModel {
  std::string name;  ///< The catalog name of this part or of the one that it extends, or "custom".
  LinkFamily family = LinkFamily::generic;
  int lanes = 1;
  Bandwidth lane_rate;                 ///< On the wire, before decoding.
  double coding = 1;                   ///< Data bits for each line bit.
  std::optional<Bandwidth> bandwidth;  ///< Stands in for lanes × lane_rate × coding.
  double efficiency = 1;  ///< What flits, credits and acknowledgements leave to packets.
  Framing framing;
  Duration latency;
  CxlFlit flit = CxlFlit::none;
  int max_requests = 0;  ///< Loads and stores of one processor in flight; 0: no limit.
  double loss_rate = 0;
  std::optional<std::string> transport;  ///< The one that networks of this technology run.
  std::optional<bool> adaptive_routing;  ///< Whether networks of this technology run it.

  void describe(spec::Fields& fields);

  /// The rate at which one direction carries packets, headers included.
  [[nodiscard]] Bandwidth packet_rate() const {
    return bandwidth.value_or(lane_rate * (lanes * coding)) * efficiency;
  }
  /// The payload rate of a long message.
  [[nodiscard]] Bandwidth goodput() const { return packet_rate() / framing.weight(); }
};

/// Reads a whole definition, and refuses keys that contradict each other.
LinkModel read_link(const spec::Value& definition);

}  // namespace fabricast
