// Puts, gets and accumulates.
#include <cstring>

#include "sim/exec/shim/mpi/collectives.hpp"
#include "sim/exec/shim/mpi/window.hpp"

namespace fabricast::client::mpi {
namespace {

using Access = wire::AccessWindow;

/// Where an access goes.
struct TargetData {
  int rank;
  MPI_Aint displacement;
  std::int64_t count;
  MPI_Datatype type;
  MPI_Win window;
};

/// Where the first `size` bytes of the data lie.
std::vector<wire::WindowRun> runs_of(const TypeMap& type, std::int64_t count, std::int64_t size) {
  if (type.is_dense(count)) return {{type.true_lower, size}};
  std::vector<wire::WindowRun> runs;
  for (std::int64_t start = 0;; start += type.extent()) {
    for (const TypeBlock& block : type.blocks) {
      if (runs.empty() || runs.back().offset + runs.back().size != start + block.offset)
        runs.push_back({start + block.offset, 0});
      runs.back().size += std::min(block.size, size);
      size -= block.size;
      if (size <= 0) return runs;
    }
  }
}

/// False if there is nothing to reach.
bool reach(const RankWindow& window, int rank) {
  if (rank == MPI_PROC_NULL) return false;
  require_below(rank, window.comm->size(), MPI_ERR_RANK, "target");
  // It may be polling, and on an ideal node its own memory would answer in no time.
  if (rank == window.comm->rank()) poll_is_due();
  poll_succeeded();
  return true;
}

/// Checks an access, and returns how many bytes it moves. As with a message, the side that receives
/// them may have room for more.
std::int64_t size_of_access(const std::optional<TypedData>& operand,
                            const std::optional<TypedData>& result, const TargetData& target) {
  require(target.count >= 0, MPI_ERR_COUNT, "its count is negative");
  if (!reach(windows()[target.window], target.rank)) return 0;
  const std::int64_t room = target.count == 0 ? 0 : target.count * datatypes()[target.type].size;
  const std::int64_t size = operand ? operand->size() : room;
  require(size <= room && (!result || size <= result->size()), MPI_ERR_TYPE,
          "its data do not fit where they go");
  return size;
}

void access_window(Access request, const std::optional<PackedData>& operand,
                   const std::optional<TypedData>& result, const TargetData& target,
                   std::int64_t size) {
  RankWindow& window = windows()[target.window];
  request.window = window.comm->key();
  request.target = target.rank;
  request.displacement = target.displacement;
  if (operand) {
    request.operand = operand->memory();
    share_buffer(request.operand, BufferUse::input);
    if (operand->is_copy()) window.operands.push_back(*operand);
  }
  if (result) {
    const PackedData packed(*result);
    request.result = packed.slice(0, size).memory();
    share_buffer(request.result, BufferUse::output);
    if (packed.is_copy()) window.results.emplace_back(packed, size);
  }
  window.has_accesses = true;
  const std::vector<wire::WindowRun> runs = runs_of(datatypes()[target.type], target.count, size);
  call_window(request, std::as_bytes(std::span(runs)));
}

PackedData loaded(const TypedData& data) {
  PackedData packed(data);
  packed.load();
  return packed;
}

void put(const TypedData& data, const TargetData& target) {
  if (const std::int64_t size = size_of_access(data, {}, target); size > 0)
    access_window({.kind = Access::put}, loaded(data), {}, target, size);
}

void get(const TypedData& data, const TargetData& target) {
  if (const std::int64_t size = size_of_access({}, data, target); size > 0)
    access_window({.kind = Access::get}, {}, data, target, size);
}

/// The simulator applies the usual operations to the usual types, and the rank the others.
Access accumulation(MPI_Op op, const TypeMap& type) {
  static const std::map<MPI_Op, Access::Kind> kinds{
      {MPI_SUM, Access::sum},      {MPI_PROD, Access::product},    {MPI_MIN, Access::min},
      {MPI_MAX, Access::max},      {MPI_BAND, Access::bit_and},    {MPI_BOR, Access::bit_or},
      {MPI_BXOR, Access::bit_xor}, {MPI_REPLACE, Access::replace}, {MPI_NO_OP, Access::no_op}};
  if (op != MPI_REPLACE && op != MPI_NO_OP) check_predefined(op, type);
  Access request{.kind = kinds.contains(op) ? kinds.at(op) : Access::by_function};
  if (type.basic != nullptr && type.basic->runtime_name[0] != '\0') {
    request.datatype = type.basic->runtime_name;
  } else if (request.kind < Access::bit_and) {
    request.kind = Access::by_function;
  }
  return request;
}

void accumulate(const BlockList& origin, const std::optional<TypedData>& result,
                const TargetData& target, MPI_Op op) {
  std::optional<TypedData> operand;
  if (op != MPI_NO_OP) operand = origin[0];
  if (!operand && !result) return;
  const std::int64_t size = size_of_access(operand, result, target);
  if (size == 0) return;
  Access request = accumulation(op, datatypes()[target.type]);
  if (request.kind != Access::by_function) {
    access_window(request, operand ? std::optional(loaded(*operand)) : std::nullopt, result, target,
                  size);
    return;
  }
  const ReduceFunction function = Combiner(op, target.type);
  request.function = reinterpret_cast<std::uintptr_t>(&function);
  access_window(request, snapshot(*operand), result, target, size);
}

/// A request for the access just made, which this completes at once.
MPI_Request flushed(MPI_Win window) {
  windows()[window].flush(wire::ControlWindow::finish_accesses);
  return launch(std::make_shared<Task>(windows()[window].comm));
}

}  // namespace

/// Defines an access and its form that returns a request. The arguments after `access` are the
/// parameters that they share, the last of which is `window`.
#define WINDOW_ACCESS(plain, with_request, access, ...)                                        \
  BOTH_WIDTHS(plain, (__VA_ARGS__), call(__func__, window, [&] { access; }))                   \
  BOTH_WIDTHS(with_request, (__VA_ARGS__, MPI_Request * request), call(__func__, window, [&] { \
                access;                                                                        \
                *request = flushed(window);                                                    \
              }))
#define TARGET_PARAMETERS \
  int rank, MPI_Aint displacement, Count target_count, MPI_Datatype target_type
#define TARGET (TargetData{rank, displacement, target_count, target_type, window})

WINDOW_ACCESS(MPI_Put, MPI_Rput, put(EVEN_BLOCKS(own)[0], TARGET), const EVEN(own),
              TARGET_PARAMETERS, MPI_Win window)

WINDOW_ACCESS(MPI_Get, MPI_Rget, get(EVEN_BLOCKS(own)[0], TARGET), EVEN(own), TARGET_PARAMETERS,
              MPI_Win window)

WINDOW_ACCESS(MPI_Accumulate, MPI_Raccumulate, accumulate(EVEN_BLOCKS(own), {}, TARGET, op),
              const EVEN(own), TARGET_PARAMETERS, MPI_Op op, MPI_Win window)

WINDOW_ACCESS(MPI_Get_accumulate, MPI_Rget_accumulate,
              accumulate(EVEN_BLOCKS(own), EVEN_BLOCKS(result)[0], TARGET, op), const EVEN(own),
              EVEN(result), TARGET_PARAMETERS, MPI_Op op, MPI_Win window)

extern "C" {

int MPI_Fetch_and_op(const void* from, void* result, MPI_Datatype type, int rank,
                     MPI_Aint displacement, MPI_Op op, MPI_Win window) {
  return call(__func__, window, [&] {
    accumulate({from, 1, type}, TypedData(result, 1, type), {rank, displacement, 1, type, window},
               op);
  });
}

int MPI_Compare_and_swap(const void* desired, const void* expected, void* result, MPI_Datatype type,
                         int rank, MPI_Aint displacement, MPI_Win window) {
  return call(__func__, window, [&] {
    const std::int64_t size = datatypes()[type].size;
    require(datatypes()[type].contents.combiner == MPI_COMBINER_NAMED && size <= 8, MPI_ERR_TYPE,
            "its datatype is not an integer");
    if (!reach(windows()[window], rank)) return;
    wire::SwapInWindow request{windows()[window].comm->key(), rank, displacement, size};
    std::memcpy(&request.expected, expected, size);
    std::memcpy(&request.desired, desired, size);
    const std::uint64_t found = call_window(request);
    std::memcpy(result, &found, size);
    windows()[window].has_accesses = true;
  });
}

}  // extern "C"

}  // namespace fabricast::client::mpi
