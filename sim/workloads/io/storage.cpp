#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "base/random.hpp"
#include "sim/workloads/benchmarks/collective/collective_keys.hpp"
#include "sim/workloads/benchmarks/transfer_workload.hpp"
#include "sim/workloads/framework/kinds.hpp"
#include "sim/workloads/framework/placement.hpp"
#include "sim/workloads/io/storage_queue.hpp"

namespace fabricast {
namespace {

constexpr auto storage_operation_names = std::to_array<spec::Named<StorageOperation>>(
    {{"read", StorageOperation::read}, {"write", StorageOperation::write}});

/// A row of more commands than this is folded, unless `simulation.detail` says otherwise.
constexpr double storage_commands_to_fold = 100'000;
constexpr double max_storage_commands = 2e6;
constexpr double max_storage_commands_in_flight = 250'000;
/// Whatever is at least this busy is named as the bottleneck.
constexpr double storage_saturation = 0.7;

class StorageWorkload final : public TransferWorkload {
 public:
  StorageWorkload() { sizes_.values = {kibibytes(4), kibibytes(128), mebibytes(4), mebibytes(64)}; }

  void describe(spec::Fields& fields) override {
    fields.add("operation", access_.operation, storage_operation_names,
               "Whether the bytes come from the drives or go to them");
    fields.add("from", from_,
               "For reads, drives such as `nvme0`, or their nodes or groups; by default all. For "
               "writes, the GPUs or CPUs");
    fields.add("to", to_,
               "For reads, GPUs or CPUs, or their nodes or groups: by default all GPUs, or else "
               "the nodes with no drives, or else each drive's own socket. For writes, the drives");
    fields.add("memory", memory_, memory_names,
               "Where reads end and writes start; by default in GPUs, where there are any");
    fields.add(
        "gpudirect", access_.gpudirect,
        "Whether a drive or a NIC reaches a GPU's memory directly, and not through its host");
    fields.add("sizes", sizes_, "What each queue moves, or with `shards` each GPU or CPU")
        .above(Bytes(0))
        .at_most(largest_message);
    fields.add("shards", shards_,
               "Whether each GPU or CPU stripes one shard over its nearest drives, as a checkpoint "
               "does: those of its own node, or else those of the storage nodes");
    fields.add("block_size", access_.block_size, "Of one read or write")
        .at_least(Bytes(512))
        .at_most(gibibytes(1));
    fields.add("queue_depth", queue_depth_, "Blocks that each queue keeps in flight")
        .at_least(1)
        .at_most(65'535);
  }

  void plan(const spec::Value& value) override {
    const bool writes = access_.writes();
    table_ = Table({{"bytes", "size"},
                    {"time_us", "time"},
                    {"bandwidth_GBps", "GB/s"},
                    {"iops", writes ? "writes/s" : "reads/s"},
                    {"latency_us", "latency"},
                    {"bottleneck"},
                    {"verified", "payload"}});
    const std::vector<StorageEnds> ends = read_storage_ends(
        hardware(), value,
        {value[writes ? "to" : "from"], value[writes ? "from" : "to"], memory_, shards_});
    queues_.emplace(hardware(), ends, access_);
    std::vector<DeviceId> devices;
    double copies = 0;
    for (const StorageEnds& each : ends) {
      devices.insert(devices.end(), {each.drive, each.client});
      copies += 3 * (each.end - each.start);
      if (writes) check_writable(machine().model(each.drive), value);
    }
    const bool has_gpus = std::ranges::any_of(ends, [&](const StorageEnds& each) {
      return machine().model(each.client).kind == DeviceKind::gpu;
    });
    context().refuse_unless(value["gpudirect"], has_gpus, buffers_are_on_hosts);
    context().tenancy->claim(std::move(devices));
    check_sizes(value);
    plan_payloads(value, copies);
  }

  void start(Callback done) override { run_rows(done); }

 private:
  [[nodiscard]] const std::vector<StorageQueue>& queues() const { return queues_->all(); }

  void check_writable(const DeviceModel& model, const spec::Value& value) const {
    if (model.drive.write_bandwidth == unlimited_bandwidth) {
      context().note(fmt::format(
          "The drive {} has no write_bandwidth, so it writes as fast as it reads.", model.name));
    } else if (model.memory.bandwidth == unlimited_bandwidth) {
      value["operation"].fail(fmt::format(
          R"(the drive {} has a "write_bandwidth" but no "flash_bandwidth"; give it both)",
          spec::in_quotes(model.name)));
    }
  }

  /// Counts the commands of all queues in a row of this size, if none moves more than `most`.
  [[nodiscard]] double commands_for(Bytes size, Bytes most = largest_message) const {
    double commands = 0;
    for (const StorageQueue& queue : queues()) {
      const Bytes part = std::min(queue.ends().part_of(size), most);
      const Bytes largest = machine().model(queue.ends().drive).drive.max_transfer;
      commands += static_cast<double>(ceil_div(part, access_.block_size) *
                                      ceil_div(std::min(part, access_.block_size), largest));
    }
    return commands;
  }

  [[nodiscard]] bool folds(Bytes size) const {
    const Detail detail = context().settings.detail;
    return detail == Detail::automatic ? commands_for(size) > storage_commands_to_fold
                                       : detail == Detail::folded;
  }

  void check_sizes(const spec::Value& value) const {
    require_sizes(value);
    double commands = 0;
    for (const Bytes size : sizes_.values) {
      commands += commands_for(size, folds(size) ? access_.block_size : size);
      if (commands > max_storage_commands) {
        value["sizes"].fail(fmt::format(
            R"(these take more than {:.0f} commands; use fewer sizes or another "block_size", or set simulation.detail to "folded")",
            max_storage_commands));
      }
      if (!folds(size) &&
          commands_for(size, access_.block_size * queue_depth_) > max_storage_commands_in_flight) {
        value["queue_depth"].fail(
            fmt::format("more than {:.0f} commands would be in flight; use a smaller depth",
                        max_storage_commands_in_flight));
      }
    }
  }

  void run_rows(const Callback& done) {
    if (!has_rows_left()) return done();
    start_clock();
    waited_us_ = 0;
    blocks_ = 0;
    requested_.assign(queues().size(), Bytes(0));
    for (const StorageQueue& queue : queues()) {
      const Bytes size = queue.ends().part_of(row_size());
      buffers_.emplace_back(queue.source(), queue.target(), size, row_is_real(),
                            spec::mix(context().settings.seed, buffers_.size()));
      blocks_ += ceil_div(size, access_.block_size);
      const DriveQueues& reserved = hardware().drive(queue.ends().drive);
      reserved_before_[queue.ends().drive] = {reserved.controller_work(), reserved.flash_work()};
    }
    const bool folded = folds(row_size());
    const Callback moved = after_all(folded ? std::ssize(queues()) : blocks_, [this, done] {
      end_row();
      run_rows(done);
    });
    for (std::size_t queue = 0; queue < queues().size(); ++queue) {
      if (folded) {
        run_folded(queue, moved);
        continue;
      }
      for (int slot = 0; slot < queue_depth_ && left_in(queue) > Bytes(0); ++slot)
        keep_busy(queue, moved);
    }
  }

  [[nodiscard]] Bytes left_in(std::size_t queue) const {
    return buffers_[queue].source().size - requested_[queue];
  }

  /// Takes the queue's next bytes, and returns where they are and where they go.
  std::pair<Buffer, Buffer> take(std::size_t queue, Bytes most) {
    const Bytes size = std::min(most, left_in(queue));
    const Bytes start = std::exchange(requested_[queue], requested_[queue] + size);
    const CheckedBuffers& file = buffers_[queue];
    return {file.source().slice(start, size), file.target().slice(start, size)};
  }

  void keep_busy(std::size_t queue, const Callback& block_moved) {
    const auto [from, to] = take(queue, access_.block_size);
    queues_->all()[queue].transfer(from, to, [this, queue, block_moved, since = meter_->elapsed()] {
      waited_us_ += in_us(meter_->elapsed() - since);
      if (left_in(queue) > Bytes(0)) keep_busy(queue, block_moved);
      block_moved();
    });
  }

  /// The first block goes by commands, and the rest as one flow. By Little's law, that block's
  /// latency and the depth of the queue bound the flow's rate.
  void run_folded(std::size_t queue, const Callback& done) {
    if (left_in(queue) == Bytes(0)) return hardware().engine().after({}, done);
    const auto [from, to] = take(queue, access_.block_size);
    queues_->all()[queue].transfer(from, to, [this, queue, done] {
      const Duration latency = meter_->elapsed();
      waited_us_ += in_us(latency);
      if (left_in(queue) == Bytes(0)) return done();
      const auto depth = static_cast<double>(
          std::min<std::int64_t>(queue_depth_, ceil_div(left_in(queue), access_.block_size)));
      const auto [rest, place] = take(queue, left_in(queue));
      const Bytes in_flight = access_.block_size * depth;
      queues_->all()[queue].stream(rest, place, in_flight, in_flight / latency, [=, this] {
        waited_us_ += in_us(meter_->elapsed() - latency) * depth;
        done();
      });
    });
  }

  void end_row() {
    const Duration time = meter_->elapsed();
    const auto blocks = static_cast<double>(blocks_);
    double bandwidth = 0;
    for (const CheckedBuffers& file : buffers_)
      bandwidth += gigabytes_per_second_of(file.source().size, time);
    const Bottleneck limit = bottleneck();
    add_row({row_size().count(), in_us(time), bandwidth,
             std::int64_t{time > Duration(0) ? std::llround(blocks / in_seconds(time)) : 0},
             waited_us_ / blocks, limit.name, verdict_cell(check_buffers())},
            limit);
  }

  /// Writes and folded rows charge the drive's tightest limit to its flash channels.
  [[nodiscard]] std::string name_of(const Usage& usage) const {
    std::string_view name = usage.name;
    const bool folded = folds(row_size());
    if (name == "flash channels" && (folded || access_.writes())) {
      const auto queue = std::ranges::find(queues(), usage.busiest, [&](const StorageQueue& each) {
        return machine().name(each.ends().drive);
      });
      if (folded && queue != queues().end()) name = queue->drive_limit().name;
      if (!folded) name = "flash writes";
      if (name == "drive controller" || name == "flash reads") return std::string(name);
    }
    return fmt::format("{} ({})", name, usage.technology);
  }

  /// A full queue hides its cause from the critical path, so this goes by what is busiest.
  [[nodiscard]] Bottleneck bottleneck() const {
    const std::vector<Usage> classes = meter_->classes();
    Bottleneck found{"latency",
                     fmt::format("latency, with too few {} in flight to hide it. {}",
                                 access_.writes() ? "writes" : "reads", busiest_story(classes))};
    double busiest = storage_saturation;
    const auto consider = [&](const std::string& name, const std::string& where, double busy) {
      if (!(busy > busiest)) return;
      busiest = busy;
      found = {name,
               fmt::format("{}, {:.0f}% busy at {}.", name, 100 * std::min(busy, 1.0), where)};
    };
    for (const Usage& usage : classes) consider(name_of(usage), usage.busiest, usage.utilization);
    const Duration time = meter_->elapsed();
    for (const auto& [drive, before] : reserved_before_) {
      const DriveQueues& reserved = hardware().drive(drive);
      const std::string name = machine().name(drive);
      consider("drive controller", name, (reserved.controller_work() - before.first) / time);
      consider("flash reads", name, (reserved.flash_work() - before.second) / time);
    }
    for (const StorageQueue& queue : queues()) {
      const auto blocks =
          static_cast<double>(ceil_div(queue.ends().part_of(row_size()), access_.block_size));
      consider("host thread", "the queue of " + machine().name(queue.ends().drive),
               queue.host_cost() * blocks / time);
    }
    return found;
  }

  /// "16 drives to 4 GPUs, direct"
  [[nodiscard]] std::string who() const override {
    std::set<DeviceId> drives;
    std::set<DeviceId> gpus;
    std::set<DeviceId> cpus;
    for (const StorageQueue& queue : queues()) {
      const DeviceId client = queue.ends().client;
      drives.insert(queue.ends().drive);
      (machine().model(client).kind == DeviceKind::gpu ? gpus : cpus).insert(client);
    }
    std::string clients;
    if (!cpus.empty()) clients += counted(std::ssize(cpus), "CPU") + (gpus.empty() ? "" : " and ");
    if (!gpus.empty()) clients += counted(std::ssize(gpus), "GPU");
    const std::string stores = counted(std::ssize(drives), "drive");
    std::string text = access_.writes() ? clients + " to " + stores : stores + " to " + clients;
    if (std::ranges::any_of(queues(), &StorageQueue::is_remote)) text += " over RDMA";
    if (!gpus.empty()) text += access_.gpudirect ? ", direct" : ", through the host";
    return text;
  }

  std::vector<std::string> from_;
  std::vector<std::string> to_;
  std::optional<MemoryKind> memory_;
  StorageAccess access_;
  bool shards_ = false;
  int queue_depth_ = default_queue_depth;

  std::optional<StorageQueues> queues_;

  // These describe the row that is running.
  std::vector<Bytes> requested_;
  std::int64_t blocks_ = 0;
  double waited_us_ = 0;                                               // By all blocks together.
  std::map<DeviceId, std::pair<Duration, Duration>> reserved_before_;  // Controller and flash.
};

}  // namespace

std::unique_ptr<Workload> storage_workload() { return std::make_unique<StorageWorkload>(); }

}  // namespace fabricast
