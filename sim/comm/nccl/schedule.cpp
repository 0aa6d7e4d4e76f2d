#include "sim/comm/nccl/schedule.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.hpp"
#include "sim/comm/algorithms/table.hpp"
#include "sim/comm/nccl/cost_table.hpp"
#include "sim/comm/nccl/graph_search.hpp"

namespace fabricast {
namespace {

/// The costs of a chunk shrink with its size below this, as its bytes ride with its flag.
constexpr Bytes smallest_full_chunk = kibibytes(2);

/// Inside a node, a thread block passes data on before its whole chunk has come. The simulation
/// follows that with messages that are short enough to fill a tree quickly, and yet are few.
Bytes message_on_channel(const ChannelWork& work) {
  double depth = 0;
  for (const EdgeKind& kind : work.profile->kinds) depth += kind.on_chain;
  const double channel_bytes = work.call.bytes().as_double() / work.used / work.width;
  const Bytes smallest = work.protocol->smallest_chunk;
  const double balanced = std::sqrt(channel_bytes * smallest.as_double() / std::max(1.0, depth));
  return std::min(std::max(Bytes::nearest(balanced), smallest), work.protocol->chunk);
}

}  // namespace

Bandwidth rate_in_chunks(Bandwidth rate, Bytes chunk, Duration wait) {
  const double bytes = std::max(chunk, smallest_full_chunk).as_double();
  return Bandwidth(1 / (1 / rate.count() + in_seconds(wait) / bytes));
}

Traffic ChannelWork::limits_on(const NcclConnection& connection) const {
  Traffic traffic{.streams = std::max(1.0, width),
                  .max_rate = block_rate * width,
                  .payload_share = payload_share,
                  .overhead = connection.overhead(*protocol)};
  const bool by_proxy = connection.from_kernel && connection.path.crosses_network;
  if (by_proxy) {
    // A fraction of a channel makes the posted chunks larger, and not more.
    const Bytes posted = chunk * std::max(1.0, width / std::max(1.0, std::floor(width)));
    traffic.max_rate = std::min(traffic.max_rate * protocol->network_share,
                                rate_in_chunks(unlimited_bandwidth, posted, profile->proxy_time));
  }
  if (channels->ring_size() > 0) return traffic;
  // A pipeline fills with whole messages, and the NIC sends only whole chunks of all the channels.
  const Bytes on_edge = call.bytes() / used;
  Duration first = std::min(on_edge, message) / traffic.max_rate;
  if (by_proxy) {
    first = std::max(
        {first, std::min(on_edge, chunk * width) / traffic.max_rate,
         std::min(on_edge, chunk * channels_per_edge) / connection.path.store_and_forward});
  }
  const Duration mean =
      seconds(channels->chunks(call, used, message).bytes / traffic.max_rate.count());
  traffic.overhead += std::max(Duration(0), first - mean);
  return traffic;
}

KernelLimits kernel_limits(const Machine& machine, const std::vector<DeviceId>& devices) {
  KernelLimits limits;
  for (const DeviceId device : devices) {
    const DeviceModel& model = machine.model(device);
    if (model.kind != DeviceKind::gpu) continue;
    limits = {std::max(limits.kernel_latency, model.gpu.kernel_latency),
              std::max(limits.block_latency, model.gpu.block_latency),
              std::min(limits.block_bandwidth, model.gpu.block_bandwidth), true};
  }
  return limits;
}

ChannelScheduler::ChannelScheduler(Hardware& hardware, const NcclModel& model, Transport& transport,
                                   std::vector<DeviceId> devices, SchedulerPrototypes* prototypes)
    : hardware_(hardware),
      model_(model),
      transport_(transport),
      devices_(std::move(devices)),
      limits_(kernel_limits(hardware.machine(), devices_)),
      prototype_(prototypes == nullptr ? nullptr : prototypes->find(devices_)) {}

/// Nodes are alike only until the first fault that changes routes.
ChannelScheduler* ChannelScheduler::prototype() const {
  return hardware_.routes().version() == 0 ? prototype_ : nullptr;
}

const TopologyGraph& ChannelScheduler::topology() {
  if (!topology_ && prototype() != nullptr) {
    topology_ = prototype_->topology();
    topology_->devices = devices_;
  }
  if (!topology_) {
    topology_ = limits_.has_gpus ? search_graph(hardware_, transport_, devices_,
                                                std::max(1, model_.max_channels / 2))
                                 : graph_by_rank(devices_);
  }
  return *topology_;
}

const GraphRates& ChannelScheduler::rates() {
  if (!rates_ && prototype() != nullptr) {
    topology();  // The rates and the chains must come from the same search.
    rates_ = prototype_->rates();
  }
  if (!rates_)
    rates_ = limits_.has_gpus ? rates_of(topology(), hardware_, transport_, model_)
                              : GraphRates{.ranks = static_cast<int>(devices_.size()),
                                           .nodes = static_cast<int>(devices_.size())};
  return *rates_;
}

ChannelScheduler::Built& ChannelScheduler::built_for(const BuiltKey& key) {
  Built& built = built_[key];
  if (!built.channels) {
    const auto [algorithm, operation, root] = key;
    built.channels =
        find_algorithm(algorithm, operation, true)
            .channels({topology(), hardware_.machine(), hardware_.routes(), operation, root});
  }
  return built;
}

const Profile& ChannelScheduler::profile_for(const BuiltKey& key, int used, int channels_per_edge) {
  Built& built = built_for(key);
  const std::pair shape(used, channels_per_edge);
  if (const auto known = built.profiles.find(shape); known != built.profiles.end())
    return known->second;
  if (prototype() == nullptr)
    return built.profiles[shape] =
               profile_of(*built.channels, used, channels_per_edge, transport_, hardware_);
  const Machine& machine = hardware_.machine();
  return built.profiles[shape] =
             moved_to_node(prototype_->profile_for(key, used, channels_per_edge), machine,
                           machine.node_of(prototype_->devices_[0]), machine.node_of(devices_[0]));
}

/// A ring's waits are those of its steps, and a tree's are part of its efficiency.
Bandwidth ChannelScheduler::block_rate(const Tuning& tuning, const ProtocolModel& protocol,
                                       bool is_ring) {
  const Bandwidth rate = limits_.block_bandwidth * protocol.block_efficiency;
  if (is_ring) return rate;
  if (tuning.algorithm == Algorithm::tree)
    return std::min(
        {rate, limits_.block_bandwidth * model_.tree_efficiency, tree_channel_limit(rates())});
  // The head of an NVLS tree waits for two other nodes as well as for its own.
  const int peers = tuning.algorithm == Algorithm::nvls_tree && rates().nodes > 1 ? 3 : 1;
  return rate_in_chunks(rate, tuning.chunk, limits_.block_latency * (protocol.chunk_waits * peers));
}

ChannelWork ChannelScheduler::divide(const Call& call, const Tuning& tuning) {
  const AlgorithmEntry& entry = find_algorithm(tuning.algorithm, call.operation, true);
  const BuiltKey key(tuning.algorithm, call.operation, call.root);
  const ChannelSet& channels = *built_for(key).channels;
  const ProtocolModel& protocol = entry.in_switches ? model_.multicast : model_.of(tuning.protocol);
  const bool uses_all =
      !limits_.has_gpus || tuning.channels >= channels.size() || !channels.may_drop_some();
  const int used = uses_all ? channels.size() : static_cast<int>(tuning.channels);
  ChannelWork work{.call = call,
                   .channels = &channels,
                   .protocol = &protocol,
                   .used = used,
                   .chunk = tuning.chunk};
  if (limits_.has_gpus) {
    work.width = tuning.channels / used;
    work.payload_share = protocol.payload_share;
    work.block_rate = block_rate(tuning, protocol, channels.ring_size() > 0);
  }
  if (limits_.has_gpus && rates().nodes > 1) {
    // All channels serve each head of an NVLS tree, half of them in each of its two trees.
    const bool by_heads = tuning.algorithm == Algorithm::nvls_tree;
    work.channels_per_edge =
        std::max(1, static_cast<int>(by_heads ? tuning.channels / 2 : work.width));
  }
  work.profile = &profile_for(key, used, work.channels_per_edge);
  work.message = std::max(Bytes(1), message_on_channel(work) * work.width);
  return work;
}

ChannelWork ChannelScheduler::on_present_routes(ChannelWork work) {
  const std::uint64_t version = hardware_.routes().version();
  if (work.profile->routes_version == version) return work;
  Profile& present = rerouted_[work.profile];
  try {
    if (present.routes_version != version) {
      present = holds_on_present_routes(*work.profile, devices_, hardware_)
                    ? *work.profile
                    : profile_of(*work.channels, work.used, work.channels_per_edge, transport_,
                                 hardware_);
      present.routes_version = version;
    }
    work.profile = &present;
  } catch (const SimulationError&) {
    // An edge has no route left. Its old one has a dead link, so its messages are sent, and fail
    // only if the link is still down then.
    return work;
  }
  return work;
}

ChannelScheduler* SchedulerPrototypes::find(const std::vector<DeviceId>& devices) {
  const Machine& machine = hardware_.machine();
  const NodeId node = machine.node_of(devices[0]);
  std::vector<DeviceId> shape;
  for (const DeviceId device : devices) {
    if (machine.node_of(device) != node || machine.devices()[device].host != no_host)
      return nullptr;
    shape.push_back(device - machine.nodes()[node].first_device);
  }
  return &schedulers_
              .try_emplace({machine.nodes()[node].group, std::move(shape)}, hardware_, model_,
                           transport_, devices)
              .first->second;
}

}  // namespace fabricast
