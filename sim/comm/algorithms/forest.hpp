#pragma once

#include <functional>
#include <vector>

#include "sim/comm/algorithms/channel_set.hpp"

namespace fabricast {

using VertexId = std::int32_t;
inline constexpr VertexId no_vertex = -1;

struct Vertex {
  int rank = no_rank;  ///< Whose operand and result it has. Without one it only relays.
  VertexId parent = no_vertex;
  Edge up;  ///< To its parent.
};

using Tree = std::vector<Vertex>;
/// Builds the tree of this number. A forest asks for one at a time, which saves memory.
using TreeMaker = std::function<Tree(int)>;

/// Turns the edges between the root and `vertex` around, so that it becomes the root.
void reroot(Tree& tree, VertexId vertex);

/// Trees in which chunks are reduced on the way up and copied on the way down, one after another.
/// Tree i carries part i of the buffer.
ChannelSetPointer make_forest(int trees, const TreeMaker& make_tree, Operation operation,
                              bool may_drop_some = true);

}  // namespace fabricast
