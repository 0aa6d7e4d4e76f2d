// The life of a window, and its epochs.
#include "sim/exec/shim/mpi/window.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <utility>

#include "sim/exec/shim/mpi/collectives.hpp"

namespace fabricast::client::mpi {
namespace {

using Control = wire::ControlWindow;

struct WindowHandles : Handles<RankWindow> {
  WindowHandles() : Handles(0xa0, MPI_ERR_WIN, "window") {}
};

std::shared_ptr<RankWindow> new_window(MPI_Comm comm, MPI_Info hints, int flavour, MPI_Aint size,
                                       MPI_Aint unit) {
  require(size >= 0, MPI_ERR_SIZE, "its size is negative");
  require(unit > 0 && unit <= INT_MAX, MPI_ERR_DISP,
          "its displacement unit is not positive, or too large");
  auto window = std::make_shared<RankWindow>();
  window->comm = comms()[comm].child(*comms()[comm].members());
  window->flavour = flavour;
  window->size = size;
  window->unit = static_cast<int>(unit);
  take_hints(*window, hints);
  return window;
}

MPI_Win open_window(const std::shared_ptr<RankWindow>& window, void* base) {
  window->base = base;
  call_window(wire::OpenWindow{window->comm->key(), memory_at(base, window->size), window->unit,
                               window->flavour == MPI_WIN_FLAVOR_DYNAMIC ? 1U : 0U});
  return windows().add(window);
}

/// Of a file, or with -1 of none.
std::shared_ptr<void> mapped(std::size_t size, int file) {
  size = std::max<std::size_t>(size, 1);
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                     file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, file, 0);
  require(start != MAP_FAILED, MPI_ERR_NO_MEM, "the rank has run out of memory");
  return {start, [size](void* memory) { munmap(memory, size); }};
}

/// The first member makes a file with no name, which the others open through its process.
void share_memory(RankWindow& window) {
  const bool is_first = window.comm->rank() == 0;
  int file = is_first ? memfd_create("fabricast-window", MFD_CLOEXEC) : -1;
  enum Field { size, unit, node, process, descriptor, fields };
  const std::vector<std::int64_t> all =
      gather_numbers(window.comm, {window.size, window.unit, shared_page().node, getpid(), file});
  std::int64_t total = 0;
  for (std::size_t at = 0; at < all.size(); at += fields) {
    require(all[at + node] == shared_page().node, MPI_ERR_RMA_SHARED,
            "its ranks are not on one node");
    total += all[at + size];
  }
  const std::string path =
      "/proc/" + std::to_string(all[process]) + "/fd/" + std::to_string(all[descriptor]);
  if (!is_first) file = open(path.c_str(), O_RDWR | O_CLOEXEC);
  require(file >= 0 && ftruncate(file, total) == 0, MPI_ERR_RMA_SHARED,
          "the ranks' processes cannot share memory on this host");
  window.owned = mapped(total, file);
  run(barrier(window.comm));
  close(file);
  auto* next = static_cast<std::byte*>(window.owned.get());
  // Unless the parts must adjoin, an empty one has no address.
  const bool adjoin =
      std::ranges::count(window.hints, Hints::value_type("alloc_shared_noncontig", "true")) == 0;
  for (std::size_t at = 0; at < all.size(); at += fields) {
    std::byte* const base = adjoin || all[at + size] > 0 ? next : nullptr;
    window.shared_parts.push_back({base, all[at + size], static_cast<int>(all[at + unit])});
    next += all[at + size];
  }
}

/// For MPI_PROC_NULL it is the first part that is not empty.
const RankWindow::SharedPart& shared_part(const RankWindow& window, int rank) {
  const auto& parts = window.shared_parts;
  require(!parts.empty(), MPI_ERR_RMA_FLAVOR, "its window is not shared");
  if (rank == MPI_PROC_NULL) {
    for (rank = 0; rank + 1 < std::ssize(parts) && parts[rank].size == 0;) ++rank;
  }
  require_below(rank, std::ssize(parts), MPI_ERR_RANK, "rank");
  return parts[rank];
}

/// A rank may be spinning on its own window, which only the passing of time can change.
void poll_own_memory() {
  if (poll_is_due()) call_simulator(wire::CatchUp{.idle = 1});
}

int control_epoch(const char* name, MPI_Win handle, Control::Action action, int target = 0) {
  return call(name, handle, [&] {
    if (target != MPI_PROC_NULL)
      call_window(Control{windows()[handle].comm->key(), action, target});
  });
}

int close_epoch(const char* name, MPI_Win handle, Control::Action action, int target = 0) {
  return call(name, handle, [&] {
    if (target == MPI_PROC_NULL) return;
    call_window(Control{windows()[handle].comm->key(), action, target});
    windows()[handle].settle();
  });
}

int open_epoch_with(const char* name, MPI_Win handle, Control::Action action, MPI_Group group) {
  return call(name, handle, [&] {
    Comm& comm = *windows()[handle].comm;
    Members members = groups()[group];
    for (int& member : members) {
      member = place_in(*comm.members(), member);
      require(member != MPI_UNDEFINED, MPI_ERR_GROUP, "its group has a rank that the window lacks");
    }
    call_window(Control{comm.key(), action}, std::as_bytes(std::span(members)));
  });
}

int flush_window(const char* name, MPI_Win handle) {
  return call(name, handle, [&] {
    if (!windows()[handle].has_accesses) poll_own_memory();
    windows()[handle].flush(Control::flush);
  });
}

int change_regions(const char* name, MPI_Win handle, Control::Action action, const void* base,
                   MPI_Aint size) {
  return call(name, handle, [&] {
    require(windows()[handle].flavour == MPI_WIN_FLAVOR_DYNAMIC, MPI_ERR_RMA_FLAVOR,
            "its window is not dynamic");
    require(size >= 0, MPI_ERR_SIZE, "its size is negative");
    call_window(Control{windows()[handle].comm->key(), action, 0, memory_at(base, size)});
  });
}

}  // namespace

Handles<RankWindow>& windows() { return lasting<WindowHandles>(); }

void wait_for_open_windows() {
  std::vector<TaskPointer> barriers;
  barriers.reserve(windows().all().size());
  for (const auto& [handle, window] : windows().all())
    barriers.emplace_back(barrier(window->comm))->start();
  wait_for_all(barriers);
}

Labelled* find_window(int handle) { return windows().find(handle); }

std::uint64_t window_verdict() {
  const std::span<const std::byte> answer = await_answer();
  wire::WindowVerdict verdict;
  std::memcpy(static_cast<void*>(&verdict), answer.data(), sizeof verdict);
  if (verdict.misuse == wire::WindowVerdict::none) return verdict.value;
  const std::span<const std::byte> reason = answer.subspan(sizeof verdict);
  refuse(verdict.misuse == wire::WindowVerdict::sync ? MPI_ERR_RMA_SYNC : MPI_ERR_RMA_RANGE,
         {reinterpret_cast<const char*>(reason.data()), reason.size()});
}

void RankWindow::flush(Control::Action action) {
  call_window(Control{comm->key(), action});
  settle();
}

void RankWindow::settle() {
  for (const auto& [result, written] : std::exchange(results, {})) result.store(written);
  operands.clear();
  has_accesses = false;
}

BOTH_WIDTHS(MPI_Win_create,
            (void* base, MPI_Aint size, Count unit, MPI_Info hints, MPI_Comm comm, MPI_Win* made),
            call(__func__, comm, [&] {
              *made = open_window(new_window(comm, hints, MPI_WIN_FLAVOR_CREATE, size, unit), base);
            }))

BOTH_WIDTHS(MPI_Win_allocate,
            (MPI_Aint size, Count unit, MPI_Info hints, MPI_Comm comm, void* base, MPI_Win* made),
            call(__func__, comm, [&] {
              const auto window = new_window(comm, hints, MPI_WIN_FLAVOR_ALLOCATE, size, unit);
              window->owned = mapped(size, -1);
              *made = open_window(window, window->owned.get());
              *static_cast<void**>(base) = window->base;
            }))

BOTH_WIDTHS(MPI_Win_allocate_shared,
            (MPI_Aint size, Count unit, MPI_Info hints, MPI_Comm comm, void* base, MPI_Win* made),
            call(__func__, comm, [&] {
              const auto window = new_window(comm, hints, MPI_WIN_FLAVOR_SHARED, size, unit);
              share_memory(*window);
              *made = open_window(window, window->shared_parts[window->comm->rank()].base);
              *static_cast<void**>(base) = window->base;
            }))

BOTH_WIDTHS(MPI_Win_shared_query,
            (MPI_Win window, int rank, MPI_Aint* size, Count* unit, void* base),
            query(__func__, window, [&] {
              const RankWindow::SharedPart& part = shared_part(windows()[window], rank);
              *size = part.size;
              *unit = part.unit;
              *static_cast<void**>(base) = part.base;
            }))

extern "C" {

int MPI_Win_create_dynamic(MPI_Info hints, MPI_Comm comm, MPI_Win* made) {
  return call(__func__, comm, [&] {
    *made = open_window(new_window(comm, hints, MPI_WIN_FLAVOR_DYNAMIC, 0, 1), nullptr);
  });
}

int MPI_Win_free(MPI_Win* window) {
  return call(__func__, *window, [&] {
    delete_attributes(*window, windows()[*window]);
    call_window(Control{windows()[*window].comm->key(), Control::free});
    windows()[*window].settle();
    windows().remove(std::exchange(*window, MPI_WIN_NULL));
  });
}

int MPI_Win_get_group(MPI_Win window, MPI_Group* group) {
  return query(__func__, window, [&] { *group = groups().add(windows()[window].comm->members()); });
}

int MPI_Win_attach(MPI_Win window, void* base, MPI_Aint size) {
  return change_regions(__func__, window, Control::attach, base, size);
}
int MPI_Win_detach(MPI_Win window, const void* base) {
  return change_regions(__func__, window, Control::detach, base, 0);
}

// Assertions only allow a library to do less, and this one does not.
int MPI_Win_fence(int /*assertions*/, MPI_Win window) {
  return close_epoch(__func__, window, Control::fence);
}
int MPI_Win_post(MPI_Group group, int /*assertions*/, MPI_Win window) {
  return open_epoch_with(__func__, window, Control::post, group);
}
int MPI_Win_start(MPI_Group group, int /*assertions*/, MPI_Win window) {
  return open_epoch_with(__func__, window, Control::start, group);
}
int MPI_Win_complete(MPI_Win window) { return close_epoch(__func__, window, Control::complete); }

int MPI_Win_wait(MPI_Win window) { return control_epoch(__func__, window, Control::wait); }

int MPI_Win_test(MPI_Win window, int* flag) {
  return call(__func__, window, [&] {
    *flag =
        poll_is_due() && call_window(Control{windows()[window].comm->key(), Control::test}) != 0;
    if (*flag != 0) poll_succeeded();
  });
}

int MPI_Win_lock(int kind, int target, int /*assertions*/, MPI_Win window) {
  if (kind != MPI_LOCK_SHARED && kind != MPI_LOCK_EXCLUSIVE)
    return call(__func__, window, [] { refuse(MPI_ERR_LOCKTYPE, "its kind of lock is unknown"); });
  return control_epoch(__func__, window,
                       kind == MPI_LOCK_SHARED ? Control::lock_shared : Control::lock_exclusive,
                       target);
}

int MPI_Win_unlock(int target, MPI_Win window) {
  return close_epoch(__func__, window, Control::unlock, target);
}
int MPI_Win_lock_all(int /*assertions*/, MPI_Win window) {
  return control_epoch(__func__, window, Control::lock_all);
}
int MPI_Win_unlock_all(MPI_Win window) {
  return close_epoch(__func__, window, Control::unlock_all);
}

// As in foMPI, every flush completes all accesses, at their targets too.
int MPI_Win_flush(int /*target*/, MPI_Win window) { return flush_window(__func__, window); }
int MPI_Win_flush_local(int /*target*/, MPI_Win window) { return flush_window(__func__, window); }
int MPI_Win_flush_all(MPI_Win window) { return flush_window(__func__, window); }
int MPI_Win_flush_local_all(MPI_Win window) { return flush_window(__func__, window); }

int MPI_Win_sync(MPI_Win window) {
  return call(__func__, window, [&] {
    require(windows().contains(window), MPI_ERR_WIN, "its window is null or freed");
    poll_own_memory();
  });
}

}  // extern "C"

}  // namespace fabricast::client::mpi
