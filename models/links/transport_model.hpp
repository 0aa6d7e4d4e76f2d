#pragma once

#include <optional>
#include <string>

#include "base/names.hpp"
#include "base/units.hpp"

namespace fabricast {

namespace spec {
class Fields;
}

enum class CongestionAlgorithm { none, ib, dcqcn, hpcc, nscc, rccc };
enum class FlowControl { credits, pfc, none };
enum class WhenFull { drop, trim };
enum class Recovery { go_back_n, selective };

inline constexpr auto congestion_algorithm_names = std::to_array<spec::Named<CongestionAlgorithm>>({
    {"none", CongestionAlgorithm::none},
    {"ib", CongestionAlgorithm::ib},
    {"dcqcn", CongestionAlgorithm::dcqcn},
    {"hpcc", CongestionAlgorithm::hpcc},
    {"nscc", CongestionAlgorithm::nscc},
    {"rccc", CongestionAlgorithm::rccc},
});

inline constexpr int max_virtual_lanes = 7;
inline constexpr int traffic_classes = 8;

/// InfiniBand's congestion control. Each echo of a mark lengthens the gap between a queue pair's
/// packets, and a timer shortens it again.
struct IbControlModel {
  int increase = 1;
  int limit = 127;
  Duration timer = microseconds(150);
  double marking_probability = 0.1;

  void describe(spec::Fields& fields);
};

/// DCQCN, with the defaults of Zhu et al., SIGCOMM 2015. Their steps are for 40 Gb/s, and are given
/// here as parts of the line rate.
struct DcqcnModel {
  double gain = 1.0 / 256;
  Duration alpha_period = microseconds(55);
  Duration notification_gap = microseconds(50);
  Duration timer = microseconds(55);
  Bytes byte_counter{10'000'000};
  int fast_recovery = 5;
  double additive_step = 0.001;
  double hyper_step = 0.01;

  void describe(spec::Fields& fields);
};

/// HPCC, with the defaults of Li et al., SIGCOMM 2019.
struct HpccModel {
  double utilization = 0.95;
  double additive_step = 0.0005;
  int max_stage = 5;
  Bytes telemetry{42};

  void describe(spec::Fields& fields);
};

/// Ultra Ethernet's two algorithms, with the defaults of the consortium's simulator.
struct NsccModel {
  std::optional<Duration> target_delay;
  double decrease = 0.8;

  void describe(spec::Fields& fields);
};

struct RcccModel {
  Bytes grant = kibibytes(16);
  double rate = 0.99;

  void describe(spec::Fields& fields);
};

/// How the NICs and switches of a network move packets: what keeps buffers from overflowing, what
/// slows the senders, and how a loss is repaired. Only the fidelity `packet` follows it.
struct TransportModel {
  std::string name;
  CongestionAlgorithm congestion_control = CongestionAlgorithm::none;
  FlowControl flow_control = FlowControl::credits;
  WhenFull when_full = WhenFull::drop;
  std::optional<Recovery> recovery;
  std::optional<Duration> timeout;
  Bytes ack_every = kibibytes(64);
  int virtual_lanes = 1;
  Bytes nic_buffer = kibibytes(256);
  Duration flowlet_gap = microseconds(10);
  IbControlModel ib;
  DcqcnModel dcqcn;
  HpccModel hpcc;
  NsccModel nscc;
  RcccModel rccc;

  void describe(spec::Fields& fields);

  [[nodiscard]] bool is_lossless() const { return flow_control != FlowControl::none; }
  /// Whether it is one of Ultra Ethernet's algorithms, whose queues are sized by the round trip.
  [[nodiscard]] bool has_short_queues() const {
    return congestion_control == CongestionAlgorithm::nscc ||
           congestion_control == CongestionAlgorithm::rccc;
  }
};

}  // namespace fabricast
