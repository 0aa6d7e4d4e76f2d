#pragma once

#include <vector>

#include "sim/exec/protocol/windows.hpp"
#include "sim/exec/shim/mpi/comm.hpp"
#include "sim/exec/shim/mpi/datatype.hpp"

namespace fabricast::client::mpi {

/// The rank's side of a window. The simulator keeps its epochs and runs its protocols.
struct RankWindow : Labelled {
  /// Waits for the accesses so far.
  void flush(wire::ControlWindow::Action action);
  /// After the simulator has completed them.
  void settle();

  std::shared_ptr<Comm> comm;
  void* base = nullptr;
  MPI_Aint size = 0;
  int unit = 1;
  int flavour = MPI_WIN_FLAVOR_CREATE;
  int model = MPI_WIN_UNIFIED;
  std::shared_ptr<void> owned;  ///< Memory that the library allocated for it.

  struct SharedPart {
    std::byte* base = nullptr;
    MPI_Aint size = 0;
    int unit = 1;
  };
  std::vector<SharedPart> shared_parts;  ///< By member.

  bool has_accesses = false;
  std::vector<PackedData> operands;  ///< Copies that those still read,
  /// and write, with how many bytes they do.
  std::vector<std::pair<PackedData, std::int64_t>> results;
};

Handles<RankWindow>& windows();
/// Waits for the other members of the windows that the program has not freed, since they may still
/// access this rank's memory.
void wait_for_open_windows();

/// Waits for the answer to what was posted last, throws a misuse, and returns the value.
std::uint64_t window_verdict();

template <class Rpc>
std::uint64_t call_window(const Rpc& request, std::span<const std::byte> payload = {}) {
  post(request, payload);
  return window_verdict();
}

}  // namespace fabricast::client::mpi
