#include "sim/hardware/hardware.hpp"

#include <algorithm>

#include "sim/network/flow/flow_network.hpp"
#include "sim/network/packet/packet_network.hpp"

namespace fabricast {

Hardware::Hardware(const System& system, Fidelity fidelity, std::uint64_t seed,
                   viz::Timeline* timeline, double tolerance, bool fast_forward)
    : machine_(system.machine),
      routes_(system, seed),
      trace_(timeline == nullptr ? std::nullopt : std::make_optional<Trace>(*timeline, machine_)),
      network_([&] {
        auto flows = make_flow_network(engine_, machine_, routes_, fidelity, tolerance, trace());
        if (fidelity != Fidelity::packet || !system.router) return flows;
        return make_packet_network(engine_, system, routes_, std::move(flows), seed, fast_forward,
                                   trace());
      }()) {}

const Route& Hardware::inside(DeviceId from, DeviceId to) {
  route_.clear();
  if (from != to) routes_.append_inside(from, to, route_);
  return route_;
}

Path Hardware::path(DeviceId from, DeviceId to, std::uint64_t queue_pair) {
  route_.clear();
  if (from != to) routes_.append(from, to, queue_pair, route_);
  Path found = PathBuilder(machine_, from)
                   .cross(route_, {.queue_pair = queue_pair})
                   .end_at(to, std::nullopt);
  if (network_->expects_changes())
    found.find_again = [=, this] { return path(from, to, queue_pair); };
  return found;
}

Path Hardware::dma_path(DeviceId from, DeviceId to, Dma dma) {
  route_.clear();
  if (from != to) routes_.append(from, to, 0, route_);
  const DeviceModel& engine = machine_.model(dma.reads ? to : from);
  Path found = PathBuilder(machine_, from).follow_dma(route_, dma).end_at(to, std::nullopt);
  // The bytes stop short of a NIC's network side.
  if (const DeviceModel& target = machine_.model(to); target.kind == DeviceKind::nic && from != to)
    found.device_latency -= target.latency;
  found.max_rate = std::min(found.max_rate, engine.pcie.buffer_bandwidth);
  found.packet = engine.pcie.request_size();
  found.store_and_forward = engine.pcie.buffer_bandwidth;
  if (network_->expects_changes()) found.find_again = [=, this] { return dma_path(from, to, dma); };
  return found;
}

Duration Hardware::request_latency(DeviceId reader, DeviceId memory) {
  if (reader == memory) return {};
  return machine_.model(reader).nic.fetch_latency + path(reader, memory).wire_latency +
         machine_.model(memory).memory.latency;
}

void Hardware::compute(DeviceId device, Duration work, Callback done) {
  const Time end = engine_.now() + faults_.stretch(device, work);
  faults_.require_up(device, end);
  engine_.at(end, std::move(done), categories::compute);
}

Gpu& Hardware::gpu(DeviceId device) {
  return gpus_
      .try_emplace(device, engine_, *network_, faults_, trace(), device, machine_.model(device))
      .first->second;
}

std::set<DeviceId> Hardware::devices_that_ran_kernels() const {
  std::set<DeviceId> devices;
  for (const auto& [device, gpu] : gpus_) {
    if (gpu.has_run_kernels()) devices.insert(device);
  }
  return devices;
}

void Hardware::copy(const Buffer& from, const Buffer& to, int cores, Callback done) {
  const auto end_of_kind = [&](DeviceKind kind) {
    if (machine_.model(from.place).kind == kind) return from.place;
    return machine_.model(to.place).kind == kind ? to.place : no_device;
  };
  if (const DeviceId nic = end_of_kind(DeviceKind::nic); nic != no_device)
    return dma(nic, from, to, {}, std::move(done));
  const DeviceId owner = end_of_kind(DeviceKind::gpu);
  if (owner == no_device) {
    const DeviceId host = routes_.host_of(from.place);
    const CpuModel cpu = host == no_device ? CpuModel{} : machine_.model(host).cpu;
    return move(path(from.place, to.place), from, to,
                {.max_rate = cpu.copy_bandwidth * std::min(cores, cpu.cores)}, {}, std::move(done));
  }
  gpu(owner).copy_engines().push([=, this, done = std::move(done)](Callback release) {
    engine_.after(machine_.model(owner).gpu.copy_latency,
                  [=, this, release = std::move(release)] { dma(owner, from, to, release, done); });
  });
}

void Hardware::dma(DeviceId device, const Buffer& from, const Buffer& to, Callback sent,
                   Callback done) {
  const Dma how{.reads = device != from.place,
                .window = from.size,
                .bare = machine_.model(device).kind == DeviceKind::nic};
  engine_.after(
      request_latency(device, from.place),
      [=, this, sent = std::move(sent), done = std::move(done)] {
        move(dma_path(from.place, to.place, how), from, to, {}, sent, done);
      },
      categories::devices);
}

Payload Hardware::carry(const Buffer& from) {
  Payload payload = from.read();
  // In a little-endian number of any type, this bit is too high to pass for rounding.
  if (payload && from.size > Bytes(0) && corruption_is_due() && until_corruption_-- == 0)
    payload->bytes().back() ^= std::byte{0x20};
  return payload;
}

std::uint64_t Hardware::carry(std::uint64_t operand) {
  return corruption_is_due() && until_corruption_-- == 0 ? operand ^ (1ULL << 61U) : operand;
}

void Hardware::move(const Path& path, const Buffer& from, const Buffer& to, const Traffic& traffic,
                    Callback sent, Callback done) {
  if (Payload payload = carry(from))
    done = both([to, payload = std::move(payload)] { to.write(payload); }, std::move(done));
  network_->send(path, from.size, traffic, std::move(sent), std::move(done));
}

}  // namespace fabricast
