// MPI-IO: opening files, their sizes and their views.
#include "sim/exec/shim/mpi/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "sim/exec/shim/mpi/collectives.hpp"

namespace fabricast::client::mpi {
namespace {

struct FileHandles : Handles<OpenFile> {
  FileHandles() : Handles(0x90, MPI_ERR_FILE, "file") {
    define(no_file, std::make_shared<OpenFile>());
    (*this)[no_file].error_handler = MPI_ERRORS_RETURN;
  }
};

Handles<OpenFile>& files() { return lasting<FileHandles>(); }

MPI_File file_numbered(int number) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it is never followed
  return number == no_file ? MPI_FILE_NULL : reinterpret_cast<MPI_File>(std::intptr_t{number});
}

int error_of(int result) { return result < 0 ? errno : 0; }

/// All members fail if one does.
void agree_on_error(const OpenFile& file, int error) {
  check_system_error(static_cast<int>(std::ranges::max(gather_numbers(file.comm, {error}))));
}

/// `change` is a system call, which one member makes once all have come.
void change_once(const OpenFile& file, const std::function<int()>& change) {
  run(barrier(file.comm));
  agree_on_error(file, file.comm->rank() == 0 ? error_of(change()) : 0);
}

/// The first member sets it, and a collective must follow before the others use it.
void set_shared_position(const OpenFile& file, std::int64_t position) {
  if (file.comm->rank() == 0) call_simulator(wire::ChangeCounter{file.comm->key(), position, 1});
}

void open_on_all(OpenFile& file) {
  const auto has = [&](int mode) { return (file.mode & mode) != 0; };
  const unsigned access = file.mode & (MPI_MODE_RDONLY | MPI_MODE_WRONLY | MPI_MODE_RDWR);
  require(std::has_single_bit(access) &&
              !(has(MPI_MODE_RDONLY) && has(MPI_MODE_CREATE | MPI_MODE_EXCL)),
          MPI_ERR_AMODE, "its mode is contradictory, or neither reads nor writes");
  int flags = has(MPI_MODE_RDWR) ? O_RDWR : O_RDONLY;
  if (has(MPI_MODE_WRONLY)) flags = O_WRONLY;
  const auto open_with = [&](int more) {
    return file.descriptor = open(file.path.c_str(), flags | O_CLOEXEC | more, 0666);
  };
  if (has(MPI_MODE_CREATE))
    change_once(file, [&] { return open_with(O_CREAT | (has(MPI_MODE_EXCL) ? O_EXCL : 0)); });
  const int error = file.descriptor < 0 ? error_of(open_with(0)) : 0;
  if (error == 0 && has(MPI_MODE_APPEND)) file.position = file.size();
  set_shared_position(file, file.position);
  agree_on_error(file, error);
}

/// How much of the view lies before the file's end, in whole units.
std::int64_t end_of_view(const OpenFile& file) {
  const std::int64_t size = file.size();
  std::int64_t shown = 0;
  file.walk(0, [&](std::int64_t offset, std::int64_t length) {
    shown += std::clamp<std::int64_t>(size - offset, 0, length);
    return length < size - offset;
  });
  return (shown + file.unit - 1) / file.unit * file.unit;
}

std::int64_t sought(const OpenFile& file, std::int64_t position, MPI_Offset offset, int whence) {
  require(whence == MPI_SEEK_SET || whence == MPI_SEEK_CUR || whence == MPI_SEEK_END, MPI_ERR_ARG,
          "its kind of seek is unknown");
  if (whence != MPI_SEEK_CUR) position = whence == MPI_SEEK_END ? end_of_view(file) : 0;
  position += offset * file.unit;
  require(position >= 0, MPI_ERR_ARG, "it seeks before the start of the view");
  return position;
}

/// Where a position of the view lies in the file.
std::int64_t offset_in_file(const OpenFile& file, std::int64_t position) {
  std::int64_t offset = file.start;
  file.walk(position, [&](std::int64_t found, std::int64_t) {
    offset = found;
    return false;
  });
  return offset;
}

void check_representation(std::string_view representation, const TypeMap& pattern) {
  require(
      representation == "native" || representation == "internal" || representation == "external32",
      MPI_ERR_UNSUPPORTED_DATAREP, "its representation is unknown");
  // Few programs look at a file call's error, and this one would leave a wrong file.
  if (representation == "external32" && external32_size(pattern) != pattern.size)
    fail("a view in external32 cannot have MPI_LONG, whose size differs there; use MPI_INT64_T");
}

}  // namespace

int number_of(MPI_File file) {
  const auto number = static_cast<int>(reinterpret_cast<std::intptr_t>(file));
  return files().contains(number) ? number : no_file;
}

OpenFile& file_of(MPI_File file) {
  require(number_of(file) != no_file, MPI_ERR_FILE, "its file is null or closed");
  return files()[number_of(file)];
}

Labelled* find_file(int handle) { return files().find(handle); }

void check_system_error(int error) {
  if (error == 0) return;
  const std::map<int, int> codes{{ENOENT, MPI_ERR_NO_SUCH_FILE},
                                 {EEXIST, MPI_ERR_FILE_EXISTS},
                                 {EACCES, MPI_ERR_ACCESS},
                                 {EBADF, MPI_ERR_ACCESS},
                                 {ENOSPC, MPI_ERR_NO_SPACE}};
  refuse(codes.contains(error) ? codes.at(error) : MPI_ERR_IO, std::strerror(error));
}

void OpenFile::walk(std::int64_t from,
                    const std::function<bool(std::int64_t, std::int64_t)>& visit) const {
  if (pattern->size == 0) return;
  if (pattern->is_dense(2)) {
    visit(start + pattern->true_lower + from, INT64_MAX);
    return;
  }
  std::int64_t skipped = from % pattern->size;
  for (std::int64_t tile = from / pattern->size;; ++tile) {
    for (const TypeBlock& block : pattern->blocks) {
      const std::int64_t offset = start + tile * pattern->extent() + block.offset;
      if (skipped < block.size && !visit(offset + skipped, block.size - skipped)) return;
      skipped = std::max<std::int64_t>(skipped - block.size, 0);
    }
  }
}

std::int64_t OpenFile::advance_shared(std::int64_t bytes) const {
  return call_simulator(wire::ChangeCounter{comm->key(), bytes});
}

std::int64_t OpenFile::size() const {
  struct stat facts {};
  check_system_error(error_of(fstat(descriptor, &facts)));
  return facts.st_size;
}

extern "C" {

int MPI_File_open(MPI_Comm comm, const char* path, int mode, MPI_Info /*hints*/, MPI_File* made) {
  return call(__func__, no_file, [&] {
    *made = MPI_FILE_NULL;
    const auto file = std::make_shared<OpenFile>(files()[no_file]);
    comms()[comm].require_intra();
    file->comm = comms()[comm].twin();
    file->path = path;
    file->mode = mode;
    file->elementary = file->pattern = datatypes().share(MPI_BYTE);
    open_on_all(*file);
    *made = file_numbered(files().add(file));
  });
}

int MPI_File_close(MPI_File* handle) {
  return call(__func__, number_of(*handle), [&] {
    const OpenFile file = file_of(*handle);
    files().remove(number_of(std::exchange(*handle, MPI_FILE_NULL)));
    agree_on_error(file, error_of(close(file.descriptor)));
    if ((file.mode & MPI_MODE_DELETE_ON_CLOSE) != 0)
      change_once(file, [&] { return unlink(file.path.c_str()); });
  });
}

int MPI_File_delete(const char* path, MPI_Info /*hints*/) {
  return call(__func__, no_file, [&] { check_system_error(error_of(unlink(path))); });
}

int MPI_File_get_size(MPI_File file, MPI_Offset* size) {
  return query(__func__, number_of(file), [&] { *size = file_of(file).size(); });
}

int MPI_File_set_size(MPI_File file, MPI_Offset size) {
  return call(__func__, number_of(file), [&] {
    change_once(file_of(file), [&] { return ftruncate(file_of(file).descriptor, size); });
  });
}

int MPI_File_preallocate(MPI_File handle, MPI_Offset size) {
  return call(__func__, number_of(handle), [&] {
    const OpenFile& file = file_of(handle);
    change_once(file, [&] { return size > file.size() ? ftruncate(file.descriptor, size) : 0; });
  });
}

int MPI_File_sync(MPI_File file) {
  return call(__func__, number_of(file), [&] { run(barrier(file_of(file).comm)); });
}

int MPI_File_set_view(MPI_File handle, MPI_Offset start, MPI_Datatype unit, MPI_Datatype pattern,
                      const char* representation, MPI_Info /*hints*/) {
  return call(__func__, number_of(handle), [&] {
    OpenFile& file = file_of(handle);
    const TypeMap& tile = datatypes()[pattern];
    const std::int64_t unit_size = datatypes()[unit].size;
    check_representation(representation, tile);
    run(barrier(file.comm));
    if (start == MPI_DISPLACEMENT_CURRENT) {
      start = offset_in_file(file, file.advance_shared(0));
      run(barrier(file.comm));
    }
    require(start >= 0, MPI_ERR_ARG, "its displacement is negative");
    require(unit_size > 0 && tile.size % unit_size == 0 && (tile.size == 0 || tile.extent() > 0),
            MPI_ERR_TYPE, "its file type is not made of its elementary type, or has no extent");
    file.start = start;
    file.unit = unit_size;
    file.pattern = datatypes().share(pattern);
    file.elementary = datatypes().share(unit);
    file.representation = representation;
    file.position = 0;
    set_shared_position(file, 0);
    run(barrier(file.comm));
  });
}

int MPI_File_get_view(MPI_File handle, MPI_Offset* start, MPI_Datatype* unit, MPI_Datatype* pattern,
                      char* representation) {
  return query(__func__, number_of(handle), [&] {
    const OpenFile& file = file_of(handle);
    *start = file.start;
    *unit = handle_of(file.elementary);
    *pattern = handle_of(file.pattern);
    copy_text(file.representation, representation, MPI_MAX_DATAREP_STRING);
  });
}

int MPI_File_seek(MPI_File handle, MPI_Offset offset, int whence) {
  return query(__func__, number_of(handle), [&] {
    OpenFile& file = file_of(handle);
    file.position = sought(file, file.position, offset, whence);
  });
}

int MPI_File_seek_shared(MPI_File handle, MPI_Offset offset, int whence) {
  return call(__func__, number_of(handle), [&] {
    const OpenFile& file = file_of(handle);
    run(barrier(file.comm));
    const std::int64_t position = file.advance_shared(0);
    run(barrier(file.comm));
    set_shared_position(file, sought(file, position, offset, whence));
    run(barrier(file.comm));
  });
}

int MPI_File_get_position_shared(MPI_File file, MPI_Offset* offset) {
  return call(__func__, number_of(file),
              [&] { *offset = file_of(file).advance_shared(0) / file_of(file).unit; });
}

int MPI_File_get_position(MPI_File file, MPI_Offset* offset) {
  return query(__func__, number_of(file),
               [&] { *offset = file_of(file).position / file_of(file).unit; });
}

int MPI_File_get_byte_offset(MPI_File file, MPI_Offset offset, MPI_Offset* in_file) {
  return query(__func__, number_of(file), [&] {
    require(offset >= 0, MPI_ERR_ARG, "its offset is negative");
    *in_file = offset_in_file(file_of(file), offset * file_of(file).unit);
  });
}

int MPI_File_get_amode(MPI_File file, int* mode) {
  return query(__func__, number_of(file), [&] { *mode = file_of(file).mode; });
}

int MPI_File_get_group(MPI_File file, MPI_Group* group) {
  return query(__func__, number_of(file),
               [&] { *group = groups().add(file_of(file).comm->members()); });
}

/// Ranks run one at a time, so every access is atomic anyway.
int MPI_File_set_atomicity(MPI_File file, int flag) {
  return query(__func__, number_of(file), [&] { file_of(file).atomic = flag != 0; });
}

int MPI_File_get_atomicity(MPI_File file, int* flag) {
  return query(__func__, number_of(file), [&] { *flag = file_of(file).atomic; });
}

int MPI_File_get_info(MPI_File file, MPI_Info* info) {
  return get_hints(__func__, number_of(file), {}, info);
}
int MPI_File_set_info(MPI_File file, MPI_Info info) {
  return set_hints(__func__, number_of(file), info);
}
int MPI_File_get_errhandler(MPI_File file, MPI_Errhandler* handler) {
  return get_handler(__func__, number_of(file), handler);
}
int MPI_File_set_errhandler(MPI_File file, MPI_Errhandler handler) {
  return set_handler(__func__, number_of(file), handler);
}
int MPI_File_create_errhandler(MPI_File_errhandler_function* function, MPI_Errhandler* made) {
  return create_handler(__func__, reinterpret_cast<void*>(function), made);
}
int MPI_File_call_errhandler(MPI_File file, int code) {
  return call_handler(__func__, number_of(file), code);
}

}  // extern "C"

BOTH_WIDTHS(MPI_File_get_type_extent, (MPI_File file, MPI_Datatype type, MPI_Aint* extent),
            query(__func__, number_of(file), [&] {
              check_representation(file_of(file).representation, datatypes()[type]);
              *extent = datatypes()[type].extent();
            }))

}  // namespace fabricast::client::mpi
