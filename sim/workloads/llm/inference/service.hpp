#pragma once

#include <deque>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "sim/comm/nccl/transport.hpp"
#include "sim/workloads/llm/inference/server.hpp"

namespace fabricast::llm {

/// Requests, and how they arrive.
struct Load {
  std::vector<Request> requests;
  std::optional<int> concurrency;  ///< So many users each send a request when their last has ended.
  std::optional<Frequency> rate;
};

/// All the servers of one or two pools. It gives each request to the replica that has fewest, and
/// carries its cache from a prefill pool to a decode pool.
class Service final : private Server::Router {
 public:
  /// `first` takes the prompts. `decode` is null if that pool decodes too.
  Service(Pool& first, Pool* decode, double prefix_hit_rate, std::uint64_t seed);

  /// Serves one load at a time, which must last until it is done.
  void serve(Load& load, Callback done);
  [[nodiscard]] const TokenTimes& token_times() const { return times_; }
  [[nodiscard]] std::int64_t requests_finished() const { return all_finished_; }

  /// More requests of these lengths than this cannot be served, even with the fullest batches and
  /// nothing else in the network. It may be called only between loads.
  Frequency most_rate(std::int64_t input, std::int64_t output);

 private:
  struct Servers {
    Pool* pool = nullptr;
    std::deque<Server> all;
    int next = 0;  ///< Among replicas with as few requests, this one comes first.

    Server& of(int replica) { return all[replica / pool->config().replicas_in_step()]; }
    void submit(Request& request);
  };

  /// A request's cache, on its way from one pool to the other.
  struct CacheTransfer {
    int source = 0;
    std::optional<int> target;  ///< The decoding replica, once it has pages for the request.
    int tokens_sent = 0;
    int parts_in_flight = 0;
    Time start;
  };

  void arrive();
  void send_cache(Request& request);
  void end_transfer(Request& request);
  void hand_over(Request& request, int replica) override;
  void fetch_cache(Request& request, int replica) override;
  void finish(Request& request) override;
  void draw(const Request& request);
  [[nodiscard]] std::int64_t cached_prefix(std::int64_t input) const;
  Frequency most_rate(Servers& servers, std::int64_t input, std::int64_t output) const;

  Hardware& hardware_;
  double prefix_hit_rate_;
  TokenTimes times_;
  Servers first_;
  Servers decode_;
  NcclModel rdma_;  // A cache travels as NCCL's bytes would, but straight from GPU to NIC.
  Transport transport_{hardware_, rdma_};
  std::unordered_map<const Request*, CacheTransfer> transfers_;

  Load* load_ = nullptr;
  Time start_;
  std::size_t arrived_ = 0;
  std::size_t finished_ = 0;
  std::int64_t all_finished_ = 0;
  Callback done_;
  std::set<int> free_rows_;
};

}  // namespace fabricast::llm
