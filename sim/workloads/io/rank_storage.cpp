#include "sim/workloads/io/rank_storage.hpp"

#include <algorithm>
#include <memory>
#include <queue>
#include <utility>

namespace fabricast {
namespace {

constexpr Bytes file_block = StorageAccess{}.block_size;

/// Moves the next block of the bytes that are `left`, and then another, until there are none.
void move_blocks(StorageQueue& queue, const std::shared_ptr<Bytes>& left, const Callback& moved) {
  const Bytes size = std::min(*left, file_block);
  if (size == Bytes(0)) return;
  *left -= size;
  queue.transfer({queue.source(), size}, {queue.target(), size}, [&queue, left, moved] {
    move_blocks(queue, left, moved);
    moved();
  });
}

void move_through(StorageQueue& queue, Bytes size, Callback done) {
  if (size == Bytes(0)) return done();
  const Callback moved = after_all(ceil_div(size, file_block), std::move(done));
  const auto left = std::make_shared<Bytes>(size);
  for (int slot = 0; slot < default_queue_depth; ++slot) move_blocks(queue, left, moved);
}

}  // namespace

RankStorage::RankStorage(const HostThreads& ranks, std::vector<DeviceId> drives, spec::Value place)
    : ranks_(ranks), drives_(std::move(drives)), place_(std::move(place)) {}

void RankStorage::lay_out() {
  std::vector<DeviceId> hosts;
  hosts.reserve(ranks_.bindings().size());
  std::map<DeviceId, std::queue<std::size_t>> ranks_on;
  for (const RankBinding& binding : ranks_.bindings()) {
    ranks_on[binding.host].push(hosts.size());
    hosts.push_back(binding.host);
  }
  ends_ = stripe_over_nearest(ranks_.hardware().machine(), hosts, drives_);
  stripes_.resize(hosts.size());
  std::size_t rank = 0;
  for (std::size_t index = 0; index < ends_.size(); ++index) {
    check_storage_ends(ranks_.hardware(), ends_[index], place_);
    if (ends_[index].start == 0) {
      std::queue<std::size_t>& waiting = ranks_on[ends_[index].client];
      rank = waiting.front();
      waiting.pop();
      stripes_[rank].first = index;
    }
    ++stripes_[rank].count;
  }
}

std::vector<StorageQueue>& RankStorage::queues_for(StorageOperation operation) {
  if (ends_.empty()) lay_out();
  // New queues take the hardware's traffic class, which may by now be another workload's.
  Hardware& hardware = ranks_.hardware();
  hardware.set_traffic_class(ranks_.traffic_class());
  return queues_.try_emplace(operation, hardware, ends_, StorageAccess{.operation = operation})
      .first->second.all();
}

void RankStorage::access(RankId rank, StorageOperation operation, Bytes size, Callback done) {
  const std::span all(queues_for(operation));
  Stripes& stripes = stripes_[rank];
  const std::span own = all.subspan(stripes.first, stripes.count);
  // A single block lies on one drive.
  if (size <= file_block)
    return move_through(own[stripes.accesses++ % own.size()], size, std::move(done));
  const Callback part_done = after_all(std::ssize(own), std::move(done));
  for (StorageQueue& queue : own) move_through(queue, queue.ends().part_of(size), part_done);
}

}  // namespace fabricast
