#pragma once

#include <deque>
#include <list>
#include <string>
#include <vector>

#include "base/random.hpp"
#include "sim/workloads/llm/inference/pool.hpp"
#include "sim/workloads/llm/inference/requests.hpp"

namespace fabricast::llm {

/// What the steps of a load have cost the requests that were decoding in them.
struct TokenTimes {
  TimeBreakdownSum breakdown;  ///< The sum over those requests.
  double with_prompts = 0;     ///< Their seconds in steps that also worked on prompts.
  std::int64_t batches = 0;    ///< The batches of single replicas that had any such request,
  std::int64_t decodings = 0;  ///< and the sum of their numbers of them.
  Bytes most_pages;
};

/// The replicas of a pool that keep in step, with their scheduler. It batches continuously: each
/// step takes a token for every request that is decoding, and then pieces of prompts.
class Server {
 public:
  /// Whoever routes the requests.
  class Router {
   public:
    virtual ~Router() = default;
    /// A prefill pool has finished a chunk of a prompt, which may be the last. It keeps the
    /// request's pages until `release` is called.
    virtual void hand_over(Request& request, int replica) = 0;
    /// A decode pool has set pages aside for it. `receive` must follow when the cache has come.
    virtual void fetch_cache(Request& request, int replica) = 0;
    virtual void finish(Request& request) = 0;
  };

  /// It is the pool's server with this number. Replicas are numbered through the whole pool.
  Server(Pool& pool, int number, Router& router, TokenTimes& times, std::uint64_t seed);

  /// The number of requests that a replica has, running or waiting.
  [[nodiscard]] std::size_t backlog(int replica) const;
  void submit(Request& request, int replica);
  void receive(Request& request, int replica);
  void release(Request& request, int replica);

  /// The least time between two steps if all replicas have this batch and nothing is in their way.
  Duration least_step(const Batch& batch);

 private:
  struct Replica {
    std::deque<Request*> waiting;
    std::vector<Request*> running;
    int fetching = 0;
    Bytes pages;
  };
  struct Stage {
    Stage(Pool& pool, RankId rank)
        : first(rank), kernels(pool.kernels_of(rank)), gpus(pool.job(), rank) {}

    RankId first;
    ServingKernels& kernels;
    Lockstep gpus;
    WorkQueue queue;
    StageWork work;
    TimeBreakdown counted;  ///< What its GPUs had spent at the end of the last step.
  };
  /// A batch of every replica, on its way through the stages.
  struct Step {
    struct Part {
      Request* request;
      int replica;
      int prompt_tokens;
    };
    std::vector<Batch> batches;
    std::vector<Part> parts;
    std::int64_t decoding = 0;
    std::int64_t prompt_tokens = 0;
    Time start;
    TimeBreakdown breakdown;
  };
  using StepPlace = std::list<Step>::iterator;

  Replica& at(int replica) { return replicas_[replica - first_replica_]; }
  void wake();
  void start_step();
  void admit(int replica, Time cutoff, std::int64_t tokens_left);
  void fill(Step& step, int replica, Time cutoff);
  void run_stage(StepPlace step, int number);
  void end_stage(StepPlace step, int number);
  void end_step(StepPlace place);
  void advance(const Step::Part& part);
  void draw(const Step& step, const Stage& stage, int number, Time start) const;

  Pool& pool_;
  const ServingConfig& config_;
  Engine& engine_;
  Router& router_;
  TokenTimes& times_;
  spec::Random random_;
  int number_;
  int first_replica_;
  std::vector<Replica> replicas_;
  std::deque<Stage> stages_;
  std::list<Step> steps_;  // Those in flight, of which there is at most one for each stage.
  bool is_first_stage_busy_ = false;
  bool is_awake_ = false;
  Time last_start_;
};

}  // namespace fabricast::llm
