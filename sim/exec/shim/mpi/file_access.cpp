// MPI-IO: reads and writes. Each changes the real file at once, and then waits for the simulated
// drives. A collective one then waits for all members.
#include <unistd.h>

#include <algorithm>
#include <numeric>
#include <variant>

#include "sim/exec/protocol/files.hpp"
#include "sim/exec/shim/mpi/collectives.hpp"
#include "sim/exec/shim/mpi/file.hpp"

namespace fabricast::client::mpi {
namespace {

enum class Direction { read, write };

/// Where an access starts, unless the call gives an offset: at the rank's own position, at the
/// shared one, or after the data of the lower ranks from the shared one.
enum class Position { own, shared, ordered };
using Start = std::variant<Position, MPI_Offset>;

std::int64_t position_for(const OpenFile& file, const Start& start, std::int64_t size) {
  if (const auto* offset = std::get_if<MPI_Offset>(&start)) {
    require(*offset >= 0, MPI_ERR_ARG, "its offset is negative");
    return *offset * file.unit;
  }
  if (start == Start(Position::own)) return file.position;
  if (start == Start(Position::shared)) return file.advance_shared(size);
  const std::vector<std::int64_t> sizes = gather_numbers(file.comm, {size});
  const auto sum_before = [&](int rank) {
    return std::reduce(sizes.begin(), sizes.begin() + rank);
  };
  std::int64_t first =
      file.comm->rank() == 0 ? file.advance_shared(sum_before(file.comm->size())) : 0;
  run(broadcast({&first, 1, MPI_INT64_T}, 0, file.comm));
  return first + sum_before(file.comm->rank());
}

/// Returns how many bytes it moved, which are fewer at the end of the file.
std::int64_t move_run(Direction direction, int descriptor, std::int64_t offset,
                      std::span<std::byte> bytes) {
  std::int64_t done = 0;
  while (done < std::ssize(bytes)) {
    const std::span<std::byte> rest = bytes.subspan(done);
    const ssize_t moved = direction == Direction::read
                              ? pread(descriptor, rest.data(), rest.size(), offset + done)
                              : pwrite(descriptor, rest.data(), rest.size(), offset + done);
    if (moved == 0) break;
    if (moved < 0 && errno != EINTR) check_system_error(errno);
    done += std::max<ssize_t>(moved, 0);
  }
  return done;
}

/// The task that it returns takes the drives' time, and reports the count.
TaskPointer access_file(Direction direction, MPI_File handle, const Start& start,
                        const TypedData& data) {
  OpenFile& file = file_of(handle);
  const bool converts = file.is_external32();
  const PackedData packed =
      converts ? PackedData(data.count * external32_size(*data.type), false) : PackedData(data);
  if (direction == Direction::write) packed.load();
  if (direction == Direction::write && converts) pack_external32(data, packed.bytes());
  std::int64_t done = 0;
  file.walk(position_for(file, start, packed.size()), [&](std::int64_t at, std::int64_t room) {
    const std::int64_t wanted = std::min(room, packed.size() - done);
    const std::int64_t moved =
        move_run(direction, file.descriptor, at, packed.bytes().subspan(done, wanted));
    done += moved;
    return moved == wanted && done < packed.size();
  });
  if (direction == Direction::read) packed.store(done);
  if (direction == Direction::read && converts) unpack_external32(data, packed.bytes().first(done));
  if (start == Start(Position::own)) file.position += done;
  auto task = std::make_shared<Task>(file.comm);
  task->then([done, direction](Task& self) {
    self.status = status_with(MPI_ANY_SOURCE, MPI_ANY_TAG, done);
    if (done == 0) return;
    post(wire::AccessFile{self.expect([](const wire::Completion&) {}), done,
                          direction == Direction::write ? 1U : 0U});
  });
  return task;
}

void begin_split(MPI_File file, const TaskPointer& task) {
  require(!file_of(file).split_access, MPI_ERR_IO, "another split collective has not ended");
  file_of(file).split_access = task;
}

void end_split(MPI_File file, MPI_Status* status) {
  const TaskPointer task = std::exchange(file_of(file).split_access, {});
  require(task != nullptr, MPI_ERR_IO, "no split collective has begun");
  run(task, status);
}

}  // namespace

// In these, `plan` is an access, and the arguments after it are the parameters between the file and
// the count.
#define BLOCKING(name, plan, ...)                                                                \
  BOTH_WIDTHS(MPI_File_##name,                                                                   \
              (MPI_File file, __VA_ARGS__, Count count, MPI_Datatype type, MPI_Status * status), \
              call(__func__, number_of(file), [&] { run(plan, status); }))
#define BLOCKING_AND_NOT(name, plan, ...)                                                          \
  BLOCKING(name, plan, __VA_ARGS__)                                                                \
  BOTH_WIDTHS(MPI_File_i##name,                                                                    \
              (MPI_File file, __VA_ARGS__, Count count, MPI_Datatype type, MPI_Request * request), \
              call(__func__, number_of(file), [&] { *request = launch(plan); }))
#define SPLIT(name, buffer_type, plan, ...)                                              \
  BOTH_WIDTHS(MPI_File_##name##_begin,                                                   \
              (MPI_File file, __VA_ARGS__, Count count, MPI_Datatype type),              \
              call(__func__, number_of(file), [&] { begin_split(file, plan); }))         \
  extern "C" int MPI_File_##name##_end(MPI_File file, buffer_type, MPI_Status* status) { \
    return call(__func__, number_of(file), [&] { end_split(file, status); });            \
  }

#define ACCESS(direction, start) \
  access_file(Direction::direction, file, start, {buffer, count, type})
/// Defines the forms of an access by one rank and by all.
#define ALONE_AND_TOGETHER(name, buffer_type, plan, ...)       \
  BLOCKING_AND_NOT(name, plan, __VA_ARGS__)                    \
  BLOCKING_AND_NOT(name##_all, add_barrier(plan), __VA_ARGS__) \
  SPLIT(name##_all, buffer_type, add_barrier(plan), __VA_ARGS__)
/// Defines every read, or every write.
#define FILE_ACCESSES(verb, buffer_type)                                                     \
  ALONE_AND_TOGETHER(verb, buffer_type, ACCESS(verb, Position::own), buffer_type buffer)     \
  ALONE_AND_TOGETHER(verb##_at, buffer_type, ACCESS(verb, offset), MPI_Offset offset,        \
                     buffer_type buffer)                                                     \
  BLOCKING_AND_NOT(verb##_shared, ACCESS(verb, Position::shared), buffer_type buffer)        \
  BLOCKING(verb##_ordered, add_barrier(ACCESS(verb, Position::ordered)), buffer_type buffer) \
  SPLIT(verb##_ordered, buffer_type, add_barrier(ACCESS(verb, Position::ordered)),           \
        buffer_type buffer)

FILE_ACCESSES(read, void*)
FILE_ACCESSES(write, const void*)

}  // namespace fabricast::client::mpi
