#pragma once

#include <map>
#include <memory>
#include <optional>
#include <tuple>

#include "sim/comm/nccl/graph_rates.hpp"
#include "sim/comm/nccl/profile.hpp"

namespace fabricast {

/// The limits of a communicator's kernels, which are those of its slowest GPU.
struct KernelLimits {
  Duration kernel_latency;
  Duration block_latency;
  Bandwidth block_bandwidth = unlimited_bandwidth;
  bool has_gpus = false;  ///< Without GPUs the ranks are ideal endpoints.
};

KernelLimits kernel_limits(const Machine& machine, const std::vector<DeviceId>& devices);

/// Returns the rate of a thread block that waits once for each chunk, and sends at `rate` between.
Bandwidth rate_in_chunks(Bandwidth rate, Bytes chunk, Duration wait);

/// What NCCL's tuner decides about a call.
struct Tuning {
  Algorithm algorithm = Algorithm::ring;
  Protocol protocol = Protocol::simple;
  double channels = 1;  ///< Each channel is one thread block on each GPU.
  Bytes chunk;          ///< What a thread block hands to the proxy thread, or waits for, at once.
};

/// A call as it is divided among rings or trees.
struct ChannelWork {
  Call call;
  const ChannelSet* channels = nullptr;
  const Profile* profile = nullptr;
  const ProtocolModel* protocol = nullptr;
  int used = 1;  ///< The number of rings or trees in use.
  /// The number of channels on each ring or tree. They are simulated as one wider channel.
  double width = 1;
  Bandwidth block_rate = unlimited_bandwidth;  ///< The rate at which one thread block sends.
  Bytes chunk;                                 ///< NCCL's chunk on one channel.
  Bytes message;                               ///< The most that one message of a tree holds.
  int channels_per_edge = 1;                   ///< Each has its own queue pairs.
  double payload_share = 1;

  /// Only the thread blocks and the proxy thread limit a message. The rest is up to the network.
  [[nodiscard]] Traffic limits_on(const NcclConnection& connection) const;

  [[nodiscard]] std::unique_ptr<Schedule> schedule() const {
    return channels->schedule(call, used, message);
  }
};

class SchedulerPrototypes;

/// Builds a communicator's rings and trees on the result of the graph search, and divides calls
/// among them. It keeps whatever does not depend on the size of a call.
class ChannelScheduler {
 public:
  /// With `prototypes`, it takes from there what an alike communicator has found before.
  ChannelScheduler(Hardware& hardware, const NcclModel& model, Transport& transport,
                   std::vector<DeviceId> devices, SchedulerPrototypes* prototypes = nullptr);

  [[nodiscard]] const std::vector<DeviceId>& devices() const { return devices_; }
  [[nodiscard]] const KernelLimits& limits() const { return limits_; }
  /// These two run the graph search when one of them is first called.
  const TopologyGraph& topology();
  const GraphRates& rates();
  bool follows_cost_table() { return model_.tuner == TunerKind::nccl && rates().has_cost_table; }

  /// Throws an InputError if the algorithm cannot run on these devices.
  ChannelWork divide(const Call& call, const Tuning& tuning);
  /// Returns the same work with the profile that the present routes give it.
  ChannelWork on_present_routes(ChannelWork work);

 private:
  /// The rings or trees of one algorithm for one operation and root.
  struct Built {
    ChannelSetPointer channels;
    /// These are listed by the number in use, and by the channels on each edge.
    std::map<std::pair<int, int>, Profile> profiles;
  };

  using BuiltKey = std::tuple<Algorithm, Operation, int>;

  [[nodiscard]] ChannelScheduler* prototype() const;
  Built& built_for(const BuiltKey& key);
  const Profile& profile_for(const BuiltKey& key, int used, int channels_per_edge);
  Bandwidth block_rate(const Tuning& tuning, const ProtocolModel& protocol, bool is_ring);

  Hardware& hardware_;
  const NcclModel& model_;
  Transport& transport_;
  std::vector<DeviceId> devices_;
  KernelLimits limits_;
  ChannelScheduler* prototype_;
  std::optional<TopologyGraph> topology_;
  std::optional<GraphRates> rates_;
  std::map<BuiltKey, Built> built_;
  std::map<const Profile*, Profile> rerouted_;  // Each is listed under the one that it replaces.
};

/// A job's communicators that lie within one node each are alike if they have the same devices of
/// nodes of the same group. One scheduler then searches and profiles for them all.
class SchedulerPrototypes {
 public:
  SchedulerPrototypes(Hardware& hardware, const NcclModel& model)
      : hardware_(hardware), model_(model), transport_(hardware, model_) {}

  /// Returns null for devices whose bytes may cross the network.
  ChannelScheduler* find(const std::vector<DeviceId>& devices);

 private:
  Hardware& hardware_;
  NcclModel model_;
  Transport transport_;
  /// These are listed by their group, and by their devices counted from the node's first.
  std::map<std::pair<int, std::vector<DeviceId>>, ChannelScheduler> schedulers_;
};

}  // namespace fabricast
