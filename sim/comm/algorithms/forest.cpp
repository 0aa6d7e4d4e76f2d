#include "sim/comm/algorithms/forest.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace fabricast {
namespace {

/// All trees' vertices in one array, with their children.
class Forest final : public ChannelSet {
 public:
  Forest(int trees, const TreeMaker& make_tree, Operation operation, bool may_drop_some)
      : climbs_(reduces(operation)), descends_(spreads(operation)), may_drop_some_(may_drop_some) {
    for (int index = 0; index < trees; ++index) {
      const Tree tree = make_tree(index);
      // The trees are of one size, or nearly so.
      vertices_.reserve(trees * tree.size());
      first_child_.reserve(trees * tree.size());
      add(tree);
    }
  }

  [[nodiscard]] int size() const override { return static_cast<int>(roots_.size()) - 1; }
  [[nodiscard]] bool may_drop_some() const override { return may_drop_some_; }

  [[nodiscard]] EdgeEnds edge_ends(int used) const override {
    EdgeEnds pairs;
    pairs.reserve(std::size_t{climbs_ && descends_ ? 2U : 1U} * roots_[used]);
    for (int tree = 0; tree < used; ++tree) {
      for (VertexId vertex = roots_[tree + 1] - 1; vertex > roots_[tree]; --vertex) {
        if (climbs_) pairs.emplace_back(2 * vertex, 2 * vertices_[vertex].parent);
      }
      for (VertexId vertex = roots_[tree] + 1; vertex < roots_[tree + 1]; ++vertex) {
        if (descends_) pairs.emplace_back(tb_above(vertex), 2 * vertex + 1);
      }
    }
    return pairs;
  }

  [[nodiscard]] Chunks chunks(const Call& call, int used, Bytes chunk) const override {
    const Bytes part(ceil_div(call.bytes().count(), used));
    const std::int64_t count = std::max<std::int64_t>(1, ceil_div(part, chunk));
    return {call.bytes().as_double() / used / static_cast<double>(count), count};
  }

  [[nodiscard]] std::unique_ptr<Schedule> schedule(const Call& call, int used,
                                                   Bytes chunk) const override;

 private:
  friend class ForestSchedule;

  /// The thread block from which a vertex receives on the way down.
  [[nodiscard]] ThreadBlockId tb_above(VertexId vertex) const {
    const VertexId parent = vertices_[vertex].parent;
    return vertices_[parent].parent == no_vertex ? 2 * parent : 2 * parent + 1;
  }

  /// Stores the tree breadth first, so that parents come first and siblings stand together.
  void add(const Tree& tree) {
    std::vector<VertexId> first_below(tree.size(), no_vertex);
    std::vector<VertexId> next_sibling(tree.size(), no_vertex);
    std::vector<VertexId> order(1);
    order.reserve(tree.size());
    for (auto vertex = static_cast<VertexId>(tree.size()) - 1; vertex >= 0; --vertex) {
      const VertexId parent = tree[vertex].parent;
      next_sibling[vertex] =
          std::exchange(parent == no_vertex ? order[0] : first_below[parent], vertex);
    }
    const VertexId root = roots_.back();
    vertices_.push_back(tree[order[0]]);
    for (VertexId place = 0; place < std::ssize(order); ++place) {
      first_child_.push_back(static_cast<VertexId>(vertices_.size()));
      for (VertexId child = first_below[order[place]]; child != no_vertex;
           child = next_sibling[child]) {
        order.push_back(child);
        vertices_.push_back({tree[child].rank, root + place, tree[child].up});
      }
    }
    roots_.push_back(static_cast<VertexId>(vertices_.size()));
  }

  [[nodiscard]] int tree_of(VertexId vertex) const {
    return static_cast<int>(std::upper_bound(roots_.begin(), roots_.end(), vertex) -
                            roots_.begin()) -
           1;
  }

  /// One past its last child.
  [[nodiscard]] VertexId children_end(VertexId vertex) const {
    VertexId end = first_child_[vertex];
    while (end < std::ssize(vertices_) && vertices_[end].parent == vertex) ++end;
    return end;
  }

  bool climbs_;
  bool descends_;
  bool may_drop_some_;
  std::vector<Vertex> vertices_;
  std::vector<VertexId> first_child_;
  std::vector<VertexId> roots_{0};  // And then the number of vertices.
};

/// A vertex has a thread block for the way up and one for the way down; a root turns around in its
/// first. In each step a thread block receives one chunk and passes on the one before.
class ForestSchedule final : public Schedule {
 public:
  ForestSchedule(const Forest& forest, std::int64_t count, int used, int chunks)
      : forest_(forest), whole_{0, count}, used_(used), chunks_(chunks) {}

  [[nodiscard]] ThreadBlockId thread_blocks() const override { return 2 * forest_.roots_[used_]; }
  [[nodiscard]] int rank(ThreadBlockId tb) const override { return vertex(tb).rank; }
  [[nodiscard]] std::int64_t scratch() const override { return chunk(0, 0).count; }
  [[nodiscard]] double messages() const override {
    return static_cast<double>(forest_.roots_[used_] - used_) * chunks_ *
           (forest_.climbs_ && forest_.descends_ ? 2 : 1);
  }

  [[nodiscard]] int steps(ThreadBlockId tb) const override {
    const bool active =
        is_root(tb) ? goes_up(tb) : (goes_up(tb) ? forest_.climbs_ : forest_.descends_);
    return active ? chunks_ + lag(tb) : 0;
  }

  [[nodiscard]] Edge edge(ThreadBlockId from, ThreadBlockId to) const override {
    return vertex(from).parent == to / 2 ? vertex(from).up : vertex(to).up.reversed();
  }

  void fill(ThreadBlockId tb, int index, Step& step) const override {
    const int behind = lag(tb);
    if (index >= behind) add_sends(tb, range(tb, index - behind), behind, step);
    if (behind > 0 && index < chunks_) add_receives(tb, range(tb, index), step);
  }

 private:
  static bool goes_up(ThreadBlockId tb) { return tb % 2 == 0; }
  [[nodiscard]] const Vertex& vertex(ThreadBlockId tb) const { return forest_.vertices_[tb / 2]; }
  [[nodiscard]] bool is_root(ThreadBlockId tb) const { return vertex(tb).parent == no_vertex; }
  [[nodiscard]] auto children(ThreadBlockId tb) const {
    return std::views::iota(forest_.first_child_[tb / 2], forest_.children_end(tb / 2));
  }
  /// 1 for a thread block that has to receive a chunk before it can send it.
  [[nodiscard]] int lag(ThreadBlockId tb) const {
    return !goes_up(tb) || (forest_.climbs_ && !children(tb).empty()) ? 1 : 0;
  }

  [[nodiscard]] Range chunk(int tree, int index) const {
    return whole_.part(tree, used_).part(index, chunks_);
  }
  [[nodiscard]] Range range(ThreadBlockId tb, int index) const {
    const Range own = chunk(forest_.tree_of(tb / 2), index);
    return rank(tb) == no_rank ? Range{0, own.count, Area::scratch} : own;
  }

  void add_sends(ThreadBlockId tb, const Range& range, int behind, Step& step) const {
    if (goes_up(tb) && !is_root(tb)) {
      step.send(2 * vertex(tb).parent, {range}, behind);
    } else if (forest_.descends_) {
      for (const VertexId child : children(tb)) step.send(2 * child + 1, {range}, behind);
    }
  }

  void add_receives(ThreadBlockId tb, const Range& range, Step& step) const {
    if (goes_up(tb)) {
      // A relay has no operand of its own, so its first child's starts the sum.
      for (const VertexId child : children(tb)) {
        step.receive(2 * child, {range}, rank(tb) != no_rank || !step.receives.empty());
      }
    } else {
      step.receive(forest_.tb_above(tb / 2), {range});
    }
  }

  const Forest& forest_;
  Range whole_;
  int used_;
  int chunks_;
};

std::unique_ptr<Schedule> Forest::schedule(const Call& call, int used, Bytes chunk) const {
  const std::int64_t count = std::min<std::int64_t>(chunks(call, used, chunk).count, 1 << 30);
  return std::make_unique<ForestSchedule>(*this, call.count, used, static_cast<int>(count));
}

}  // namespace

void reroot(Tree& tree, VertexId vertex) {
  VertexId below = no_vertex;
  Edge down;
  while (vertex != no_vertex) {
    down = std::exchange(tree[vertex].up, down).reversed();
    below = std::exchange(vertex, std::exchange(tree[vertex].parent, below));
  }
}

ChannelSetPointer make_forest(int trees, const TreeMaker& make_tree, Operation operation,
                              bool may_drop_some) {
  return std::make_unique<Forest>(trees, make_tree, operation, may_drop_some);
}

}  // namespace fabricast
