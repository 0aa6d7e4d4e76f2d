#include "sim/workloads/io/storage_queue.hpp"

#include <algorithm>
#include <utility>

#include "sim/network/causes.hpp"

namespace fabricast {
namespace {

// The sizes that the NVMe specification gives.
constexpr Bytes nvme_doorbell(4);
constexpr Bytes nvme_command(64);
constexpr Bytes nvme_completion(16);
/// Linux gives a queue 1,024 entries (`io_queue_depth`), of which one always stays empty.
constexpr int nvme_queue_commands = 1023;

/// The kernel maps a buffer afresh for each command, so none of its pages is in the IOTLB.
Dma drive_dma(bool fetches) {
  constexpr Bytes never_reused = gibibytes(1024);
  return {.reads = fetches, .window = never_reused, .bare = true};
}

/// A bounce buffer in a host, which lives as long as its copies.
struct BounceBuffer {
  BounceBuffer(DeviceId host, const Buffer& like)
      : memory(make_payload(like.size, like.space != nullptr)),
        buffer{host, like.size, memory.get()} {}

  Payload memory;
  Buffer buffer;
};

bool carries_blocks(const Machine& machine, const Leg& leg) {
  return is_link(machine, leg.resource) && !leg.requests_only;
}

/// Two for each queue: the client's thread, and one beside the drive.
std::vector<RankBinding> storage_threads(Hardware& hardware,
                                         const std::vector<StorageEnds>& queues) {
  std::vector<RankBinding> bindings;
  for (const StorageEnds& ends : queues) {
    for (const DeviceId device : {ends.client, ends.drive})
      bindings.push_back({hardware.machine().node_of(device), hardware.routes().host_of(device)});
  }
  return bindings;
}

}  // namespace

StorageQueues::StorageQueues(Hardware& hardware, const std::vector<StorageEnds>& ends,
                             StorageAccess access)
    : threads_(hardware, storage_threads(hardware, ends)) {
  queues_.reserve(ends.size());
  for (const StorageEnds& each : ends)
    queues_.emplace_back(threads_, rdma_, staged_, each, static_cast<int>(queues_.size()), access);
}

StorageQueue::StorageQueue(HostThreads& threads, Rdma& rdma, StagedQueues& staged, StorageEnds ends,
                           int number, StorageAccess access)
    : threads_(threads),
      rdma_(rdma),
      hardware_(threads.hardware()),
      staged_queues_(staged),
      ends_(ends),
      access_(access),
      staged_(!access.gpudirect && hardware_.machine().model(ends.client).kind == DeviceKind::gpu),
      client_(2 * number),
      server_(2 * number + 1) {
  if (staged_) {
    ++staged.on_gpu[ends.client];
    for (const Leg& leg : copy_path().legs) {
      if (carries_blocks(hardware_.machine(), leg)) ++staged.on_link[leg.resource];
    }
  }
  if (threads.binding(client_).node == threads.binding(server_).node) return;
  Routes& routes = hardware_.routes();
  DeviceId port = routes.port_of(ends.client);
  if (ends.client == host(client_)) {
    // With no GPU to go by, queues take turns among their socket's NICs.
    const std::vector<DeviceId> ports = routes.nearest_ports(ends.client);
    port = ports[number % ports.size()];
  }
  pair_ = {client_, server_, port, routes.port_of(ends.drive), traffic_class_};
}

const DriveModel& StorageQueue::drive() const {
  return hardware_.machine().model(ends_.drive).drive;
}

Duration StorageQueue::host_cost() const {
  return drive().driver_cost + (pair_ ? rdma_.post_cost(*pair_) : Duration(0)) +
         (staged_ ? hardware_.machine().model(ends_.client).gpu.launch_cost : Duration(0));
}

void StorageQueue::transfer(const Buffer& from, const Buffer& to, Callback done) {
  if (!staged_) return submit(from, to, std::move(done));
  const BounceBuffer bounce(host(client_), to);
  const Callback finished = [bounce, done = std::move(done)] { done(); };
  if (access_.writes()) {
    threads_.copy_in_stream(client_, from, bounce.buffer, {},
                            [=, this] { submit(bounce.buffer, to, finished); });
  } else {
    submit(from, bounce.buffer,
           [=, this] { threads_.copy_in_stream(client_, bounce.buffer, to, {}, finished); });
  }
}

void StorageQueue::submit(const Buffer& from, const Buffer& to, Callback done) {
  if (pair_) {
    submit_remotely(from, to, std::move(done));
  } else {
    submit_locally(client_, from, to, std::move(done));
  }
}

void StorageQueue::submit_locally(RankId thread, const Buffer& from, const Buffer& to,
                                  Callback done) {
  const Callback completed =
      after_all(ceil_div(from.size, drive().max_transfer), [this, done = std::move(done)] {
        hardware_.engine().after(drive().interrupt_latency, done);
      });
  threads_.spend(thread, drive().driver_cost, [=, this] {
    signal(host(thread), ends_.drive, nvme_doorbell, [=, this] {
      waiting_.push({host(thread), from, to, completed});
      issue_commands();
    });
  });
}

void StorageQueue::issue_commands() {
  while (!waiting_.empty() && commands_in_flight_ < nvme_queue_commands) {
    WaitingBlock& block = waiting_.front();
    const Bytes size = std::min(drive().max_transfer, block.from.size - block.issued);
    ++commands_in_flight_;
    command(block.host, block.from.slice(block.issued, size), block.to.slice(block.issued, size),
            [this, completed = block.command_completed] {
              --commands_in_flight_;
              issue_commands();
              completed();
            });
    block.issued += size;
    if (block.issued == block.from.size) waiting_.pop();
  }
}

/// The drive fetches the command from the host's queue. For a read it then reads its flash and
/// sends the bytes, and for a write it fetches them. Last it writes a completion.
void StorageQueue::command(DeviceId host, const Buffer& from, const Buffer& to,
                           const Callback& completed) {
  const Callback read = [=, this] {
    const Callback landed = after_all(2, completed);
    hardware_.move(
        hardware_.dma_path(ends_.drive, to.place, drive_dma(false)), from, to, {},
        [=, this] { signal(ends_.drive, host, nvme_completion, landed); }, landed);
  };
  const Callback write = [=, this] {
    const Path path = hardware_.dma_path(from.place, ends_.drive, drive_dma(true));
    hardware_.move(slowed_to(drive().write_bandwidth, path), from, to, {}, {}, [=, this] {
      hardware_.engine().after(
          drive().write_latency,
          [=, this] { signal(ends_.drive, host, nvme_completion, completed); },
          categories::devices);
    });
  };
  const Callback execute = [=, this] {
    Engine& engine = hardware_.engine();
    DriveQueues& queues = hardware_.drive(ends_.drive);
    if (!access_.writes())
      return engine.at(queues.reserve(engine.now(), from.size), read, categories::devices);
    engine.at(
        queues.reserve_write(engine.now()) + hardware_.request_latency(ends_.drive, from.place),
        write, categories::devices);
  };
  hardware_.engine().after(
      hardware_.path(ends_.drive, host).latency(),
      [=, this] { signal(host, ends_.drive, nvme_command, execute); }, categories::devices);
}

void StorageQueue::signal(DeviceId from, DeviceId to, Bytes size, Callback arrived) {
  Path path = hardware_.path(from, to);
  path.set_traffic_class(traffic_class_);
  hardware_.network().send(path, size, {}, {}, std::move(arrived));
}

/// The server answers a read with an RDMA write, and fetches a write's bytes with an RDMA read.
void StorageQueue::submit_remotely(const Buffer& from, const Buffer& to, Callback done) {
  const QueuePair out = *pair_;
  const QueuePair back = out.reversed();
  const BounceBuffer bounce(host(server_), to);
  const int replies = access_.writes() ? 1 : 2;
  const Callback landed = after_all(replies, [this, bounce, done = std::move(done)] {
    hardware_.engine().after(drive().interrupt_latency, done);
  });
  const Callback reply = [=, this] {
    threads_.spend(server_, rdma_.post_cost(back) * replies, [=, this] {
      if (!access_.writes()) rdma_.put(back, bounce.buffer, to, {}, landed);
      rdma_.put(back, {host(server_), nvme_completion}, {host(client_), nvme_completion}, {},
                landed);
    });
  };
  const Callback serve = [=, this] {
    if (!access_.writes()) return submit_locally(server_, from, bounce.buffer, reply);
    threads_.spend(server_, rdma_.post_cost(back), [=, this] {
      rdma_.get(back, from, bounce.buffer,
                [=, this] { submit_locally(server_, bounce.buffer, to, reply); });
    });
  };
  threads_.spend(client_, drive().driver_cost + rdma_.post_cost(out), [=, this] {
    rdma_.put(out, {host(client_), nvme_command}, {host(server_), nvme_command}, {}, serve);
  });
}

spec::Named<Bandwidth> StorageQueue::drive_limit() const {
  const DriveModel& model = drive();
  const Bytes block = access_.block_size;
  const auto commands = static_cast<double>(ceil_div(block, model.max_transfer));
  const auto rate_of = [&](Duration each) {
    return each > Duration(0) ? block / each : unlimited_bandwidth;
  };
  const Frequency command_rate =
      std::min(model.command_rate, access_.writes() ? model.write_rate : unlimited_frequency);
  const auto pages = static_cast<double>(ceil_div(block, model.flash_page));
  using Limit = spec::Named<Bandwidth>;
  return std::ranges::min(
      {Limit{"flash channels", hardware_.machine().model(ends_.drive).memory.bandwidth},
       Limit{"drive controller", rate_of(period(command_rate) * commands)},
       access_.writes()
           ? Limit{"flash writes", model.write_bandwidth}
           : Limit{"flash reads", rate_of(model.flash_latency * (pages / model.flash_units))}},
      {}, &Limit::value);
}

/// Makes each byte hold the flash for as long as it does at `rate`, so that all the users of the
/// drive share that rate.
Path StorageQueue::slowed_to(Bandwidth rate, Path path) const {
  const Machine& machine = hardware_.machine();
  const Bandwidth channels = machine.model(ends_.drive).memory.bandwidth;
  if (rate >= channels) return path;
  for (Leg& leg : path.legs) {
    if (leg.resource == memory_of(machine, ends_.drive)) leg.efficiency = rate / channels;
  }
  path.max_rate = std::min(path.max_rate, rate);
  if (path.find_again)
    path.find_again = [=, this, again = path.find_again] { return slowed_to(rate, again()); };
  return path;
}

/// The way between the drive and a memory of its node.
Path StorageQueue::local_path(DeviceId memory) {
  return access_.writes() ? hardware_.dma_path(memory, ends_.drive, drive_dma(true))
                          : hardware_.dma_path(ends_.drive, memory, drive_dma(false));
}

/// The way between the drive's node and the memory that the client's NIC reaches.
Path StorageQueue::remote_path(const MemoryRegion& server) {
  const bool writes = access_.writes();
  const MemoryRegion client{staged_ ? host(client_) : ends_.client, access_.block_size};
  const QueuePair pair = writes ? *pair_ : pair_->reversed();
  return hardware_.nic(pair.local_port)
      .path(writes ? client : server, pair.connection(), writes ? server : client);
}

/// The way between the drive and the client, or the client's host if the GPU copies from there.
Path StorageQueue::drive_path() {
  return slowed_to(drive_limit().value,
                   pair_ ? remote_path({ends_.drive, drive_dma(false).window, host(server_)})
                         : local_path(staged_ ? host(client_) : ends_.client));
}

Path StorageQueue::copy_path() {
  const Dma copy{.reads = !access_.writes(), .window = access_.block_size};
  return copy.reads ? hardware_.dma_path(host(client_), ends_.client, copy)
                    : hardware_.dma_path(ends_.client, host(client_), copy);
}

/// A queue's copies follow each other in one stream, with a gap in which the next one starts.
/// Queues that have a copy engine each keep in step, so the links that they share idle in those
/// gaps. Queues that wait for an engine take turns, and fill each other's gaps.
Path StorageQueue::copy_path_with_gaps() {
  const Machine& machine = hardware_.machine();
  const GpuModel& gpu = machine.model(ends_.client).gpu;
  const Bytes block = access_.block_size;
  Path path = copy_path();
  const Duration gap =
      gpu.copy_latency + path.latency(block) +
      hardware_.request_latency(ends_.client, access_.writes() ? ends_.client : host(client_));
  const double engines = 1.0 * gpu.copy_engines / staged_queues_.on_gpu.at(ends_.client);
  Duration copying = block / path.max_rate;
  for (Leg& leg : path.legs) {
    const auto sharers = staged_queues_.on_link.find(leg.resource);
    if (sharers == staged_queues_.on_link.end() || !carries_blocks(machine, leg)) continue;
    const Duration alone = block * leg.use(block).weight / machine.capacity(leg.resource);
    copying = std::max(copying, alone);
    const Duration together = alone * sharers->second;
    if (engines >= 1 && together > alone) leg.efficiency *= together / (together + gap);
  }
  if (copying + gap > Duration(0)) path.max_rate = block / (copying + gap) * std::min(1.0, engines);
  if (path.find_again) path.find_again = [this] { return copy_path_with_gaps(); };
  return path;
}

/// Extends a path that ends or starts in the client's host to the GPU.
Path StorageQueue::with_copy(Path path) {
  const Path copy = copy_path_with_gaps();
  const bool copies_first = access_.writes();
  path.legs.insert(copies_first ? path.legs.begin() : path.legs.end(), copy.legs.begin(),
                   copy.legs.end());
  if (copies_first && path.network) {
    path.network->first += static_cast<std::int32_t>(copy.legs.size());
    path.network->end += static_cast<std::int32_t>(copy.legs.size());
  }
  path.wire_latency += copy.wire_latency;
  path.device_latency += copy.device_latency;
  path.max_rate = std::min(path.max_rate, copy.max_rate);
  if (path.find_again)
    path.find_again = [this, again = path.find_again] { return with_copy(again()); };
  return path;
}

void StorageQueue::stream(const Buffer& from, const Buffer& to, Bytes in_flight, Bandwidth max_rate,
                          Callback done) {
  // A server's thread posts two work requests and submits one command for each block.
  const Duration server_cost =
      pair_ ? drive().driver_cost + rdma_.post_cost(pair_->reversed()) * 2 : Duration(0);
  if (const Duration cost = std::max(host_cost(), server_cost); cost > Duration(0))
    max_rate = std::min(max_rate, access_.block_size / cost);
  const Traffic traffic{.max_rate = max_rate};
  if (!staged_ || access_.writes())
    return hardware_.move(staged_ ? with_copy(drive_path()) : drive_path(), from, to, traffic, {},
                          std::move(done));
  // The drive works on all the reads in flight at once, so the first copy waits for them all. As
  // many bytes are left to copy when the drive has finished.
  const Bytes last = std::min(in_flight, from.size);
  const Bytes rest = from.size - last;
  const Callback copy_last = [=, this] {
    const Path path =
        pair_ ? with_copy(remote_path({host(server_), access_.block_size})) : copy_path_with_gaps();
    hardware_.move(path, from.slice(rest, last), to.slice(rest, last), traffic, {}, done);
  };
  const Path to_host = slowed_to(drive_limit().value, local_path(host(pair_ ? server_ : client_)));
  hardware_.network().send(to_host, last, {}, {}, [=, this] {
    if (rest == Bytes(0)) return copy_last();
    hardware_.move(with_copy(drive_path()), from.slice(Bytes(0), rest), to.slice(Bytes(0), rest),
                   traffic, {}, copy_last);
  });
}

}  // namespace fabricast
