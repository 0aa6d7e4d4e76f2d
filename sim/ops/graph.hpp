#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/containers/pool.hpp"
#include "sim/hardware/work_queue.hpp"

namespace fabricast::ops {

/// An operation starts a kernel, a copy, a collective, a send or a receive, and calls `done` once,
/// when that has ended. It may do so at once.
using Op = Closure<Callback>;

/// Names an operation of a graph. The default names none, and counts as having ended.
struct OpId {
  std::uint32_t slot = 0;
  std::uint32_t generation = 0;
};

struct Dependency {
  OpId earlier;
  bool on_start = false;  ///< Whether it is enough that the earlier operation has started.
};

/// The scheduler of dependent operations. It starts each one as soon as its dependencies are met,
/// in the order in which they became ready, and needs no actor for any rank.
///
/// It holds only the operations that have not ended. A workload keeps that number small by adding
/// operations from within earlier ones, shortly before they could start.
class Graph {
 public:
  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  /// With a `queue`, a ready operation also waits for its turn there. Nothing starts during this
  /// call, so a caller that is not itself an operation must then call `issue`.
  OpId add(Op op, std::span<const Dependency> after, WorkQueue* queue = nullptr);
  /// Adds an operation that runs `action` and takes no time.
  OpId add_callback(Callback action, std::span<const Dependency> after);
  /// Starts the operations that are ready.
  void issue();
  /// Issues, and calls `done` when no operation is left. If the simulation stalls before then, its
  /// message has `name` followed by the result of `describe_stall`.
  void run(Engine& engine, std::string name, std::function<std::string()> describe_stall,
           Callback done);

  [[nodiscard]] bool has_ended(OpId id) const {
    return id.generation == 0 || nodes_[id.slot].generation != id.generation;
  }
  [[nodiscard]] bool is_running(OpId id) const { return !has_ended(id) && !nodes_[id.slot].op; }

 private:
  struct Dependent {
    std::uint32_t slot;
    bool on_start;
  };
  struct Node {
    Op op;  ///< Empty once it has started.
    WorkQueue* queue = nullptr;
    std::vector<Dependent> dependents;
    int unmet = 0;                 ///< The number of dependencies that it still waits for.
    std::uint32_t generation = 1;  ///< Tells apart the operations that use this slot in turn.
  };

  void start(std::uint32_t slot, Callback done);
  void end(std::uint32_t slot);
  void notify_dependents(std::uint32_t slot, bool of_start);

  Pool<Node> nodes_;
  std::deque<std::uint32_t> ready_;
  std::int64_t unfinished_ = 0;
  bool is_issuing_ = false;
  Actor* watcher_ = nullptr;
};

}  // namespace fabricast::ops
