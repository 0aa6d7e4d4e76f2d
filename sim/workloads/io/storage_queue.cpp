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

/// A bounce buffer in a host, which lives as long as its copies.
struct BounceBuffer {
  BounceBuffer(DeviceId host, const Buffer& like)
      : memory(make_payload(like.size, like.space != nullptr)),
        buffer{host, like.size, memory.get()} {}

  Payload memory;
  Buffer buffer;
};

}  // namespace

std::vector<RankBinding> StorageQueue::bindings_for(Hardware& hardware,
                                                    const std::vector<StorageEnds>& queues) {
  std::vector<RankBinding> bindings;
  for (const StorageEnds& ends : queues) {
    for (const DeviceId device : {ends.target, ends.drive})
      bindings.push_back({hardware.machine().node_of(device), hardware.routes().host_of(device)});
  }
  return bindings;
}

StorageQueue::StorageQueue(HostThreads& threads, Rdma& rdma, StorageEnds ends, int number,
                           bool direct)
    : threads_(threads),
      rdma_(rdma),
      hardware_(threads.hardware()),
      ends_(ends),
      staged_(!direct && hardware_.machine().model(ends.target).kind == DeviceKind::gpu),
      client_(2 * number),
      server_(2 * number + 1) {
  if (threads.binding(client_).node == threads.binding(server_).node) return;
  Routes& routes = hardware_.routes();
  DeviceId port = routes.port_of(ends.target);
  if (ends.target == threads.binding(client_).host) {
    // With no GPU to go by, queues take turns among their socket's NICs.
    const std::vector<DeviceId> ports = routes.nearest_ports(ends.target);
    port = ports[number % ports.size()];
  }
  pair_ = {client_, server_, port, routes.port_of(ends.drive)};
}

const DriveModel& StorageQueue::drive() const {
  return hardware_.machine().model(ends_.drive).drive;
}

Duration StorageQueue::host_cost() const {
  return drive().driver_cost + (pair_ ? rdma_.post_cost(*pair_) : Duration(0)) +
         (staged_ ? hardware_.machine().model(ends_.target).gpu.launch_cost : Duration(0));
}

void StorageQueue::read(const Buffer& from, const Buffer& to, Callback done) {
  Buffer landing = to;
  if (staged_) {
    const BounceBuffer bounce(threads_.binding(client_).host, to);
    landing = bounce.buffer;
    done = [this, bounce, to, done] {
      threads_.copy_in_stream(client_, bounce.buffer, to, {}, [bounce, done] { done(); });
    };
  }
  if (pair_) {
    read_remotely(from, landing, std::move(done));
  } else {
    read_locally(client_, from, landing, std::move(done));
  }
}

void StorageQueue::read_locally(RankId reader, const Buffer& from, const Buffer& to,
                                Callback done) {
  const Bytes most = drive().max_transfer;
  const Callback completed = after_all(ceil_div(from.size, most), [this, done = std::move(done)] {
    hardware_.engine().after(drive().interrupt_latency, done);
  });
  threads_.spend(reader, drive().driver_cost, [=, this] {
    const DeviceId host = threads_.binding(reader).host;
    signal(host, ends_.drive, nvme_doorbell, [=, this] {
      for (Bytes start; start < from.size; start += most) {
        const Bytes size = std::min(most, from.size - start);
        command(host, from.slice(start, size), to.slice(start, size), completed);
      }
    });
  });
}

/// The drive fetches the command from the host's queue, reads its flash, and writes the bytes and
/// then a completion.
void StorageQueue::command(DeviceId host, const Buffer& from, const Buffer& to,
                           Callback completed) {
  const Callback landed = after_all(2, std::move(completed));
  const Callback transfer = [=, this] {
    // The kernel maps a buffer afresh for each read, so none of its pages is in the IOTLB.
    constexpr Bytes never_reused = gibibytes(1024);
    hardware_.move(
        hardware_.dma_path(ends_.drive, to.place, {.window = never_reused}), from, to, {},
        [=, this] { signal(ends_.drive, host, nvme_completion, landed); }, landed);
  };
  const Callback execute = [=, this] {
    Engine& engine = hardware_.engine();
    engine.at(hardware_.drive(ends_.drive).reserve(engine.now(), from.size), transfer,
              categories::devices);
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

void StorageQueue::read_remotely(const Buffer& from, const Buffer& to, Callback done) {
  const DeviceId client = threads_.binding(client_).host;
  const DeviceId server = threads_.binding(server_).host;
  const QueuePair out = *pair_;
  const QueuePair back = out.reversed();
  const BounceBuffer bounce(server, to);
  const Callback landed = after_all(2, [this, bounce, done = std::move(done)] {
    hardware_.engine().after(drive().interrupt_latency, done);
  });
  const Callback reply = [=, this] {
    threads_.spend(server_, rdma_.post_cost(back) * 2, [=, this] {
      rdma_.put(back, bounce.buffer, to, {}, landed);
      rdma_.put(back, {server, nvme_completion}, {client, nvme_completion}, {}, landed);
    });
  };
  threads_.spend(client_, drive().driver_cost + rdma_.post_cost(out), [=, this] {
    rdma_.put(out, {client, nvme_command}, {server, nvme_command}, {},
              [=, this] { read_locally(server_, from, bounce.buffer, reply); });
  });
}

}  // namespace fabricast
