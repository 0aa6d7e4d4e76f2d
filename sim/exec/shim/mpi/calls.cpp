// Errors, and their handlers.
#include "sim/exec/shim/mpi/calls.hpp"

#include <algorithm>
#include <array>
#include <new>
#include <optional>

#include "sim/exec/shim/abi/callbacks.hpp"

namespace fabricast::client::mpi {
namespace {

/// Null for a predefined handler.
using HandlerFunction = void*;

/// Handlers are never removed, since objects may still use them.
struct ErrorHandlers : Handles<HandlerFunction> {
  ErrorHandlers() : Handles(0x94, MPI_ERR_ARG, "error handler") {
    for (const MPI_Errhandler handle : {MPI_ERRORS_ARE_FATAL, MPI_ERRORS_RETURN, MPI_ERRORS_ABORT})
      define(handle, std::make_shared<HandlerFunction>(nullptr));
  }
};

struct AddedError {
  int error_class = 0;
  std::string text{};
};

/// The program's own classes and codes.
using AddedErrors = std::map<int, AddedError>;

int add_error(std::optional<int> error_class) {
  auto& added = lasting<AddedErrors>();
  const int code = last_error_code() + 1;
  added[code] = {error_class.value_or(code)};
  return last_error_code() = code;
}

#define NAMED(error) std::pair<int, std::string_view>(error, #error)
// clang-format off
constexpr std::array error_names{
    NAMED(MPI_SUCCESS), NAMED(MPI_ERR_BUFFER), NAMED(MPI_ERR_COUNT), NAMED(MPI_ERR_TYPE),
    NAMED(MPI_ERR_TAG), NAMED(MPI_ERR_COMM), NAMED(MPI_ERR_RANK), NAMED(MPI_ERR_ROOT),
    NAMED(MPI_ERR_GROUP), NAMED(MPI_ERR_OP), NAMED(MPI_ERR_TOPOLOGY), NAMED(MPI_ERR_DIMS),
    NAMED(MPI_ERR_ARG), NAMED(MPI_ERR_TRUNCATE), NAMED(MPI_ERR_OTHER), NAMED(MPI_ERR_IN_STATUS),
    NAMED(MPI_ERR_REQUEST), NAMED(MPI_ERR_INFO), NAMED(MPI_ERR_INFO_KEY), NAMED(MPI_ERR_INFO_VALUE),
    NAMED(MPI_ERR_INFO_NOKEY), NAMED(MPI_ERR_NO_MEM), NAMED(MPI_ERR_WIN), NAMED(MPI_ERR_LOCKTYPE),
    NAMED(MPI_ERR_KEYVAL), NAMED(MPI_ERR_RMA_SYNC), NAMED(MPI_ERR_SIZE), NAMED(MPI_ERR_DISP),
    NAMED(MPI_ERR_RMA_RANGE), NAMED(MPI_ERR_RMA_SHARED), NAMED(MPI_ERR_RMA_FLAVOR),
    NAMED(MPI_ERR_FILE), NAMED(MPI_ERR_AMODE), NAMED(MPI_ERR_ACCESS), NAMED(MPI_ERR_NO_SUCH_FILE),
    NAMED(MPI_ERR_FILE_EXISTS), NAMED(MPI_ERR_NO_SPACE), NAMED(MPI_ERR_IO), NAMED(MPI_ERR_UNKNOWN),
    NAMED(MPI_ERR_INTERN), NAMED(MPI_ERR_PENDING), NAMED(MPI_ERR_UNSUPPORTED_DATAREP),
    NAMED(MPI_ERR_UNSUPPORTED_OPERATION)};
// clang-format on
#undef NAMED

std::string error_name(int code) {
  if (lasting<AddedErrors>().contains(code)) return lasting<AddedErrors>()[code].text;
  for (const auto& [known, name] : error_names)
    if (known == code) return std::string(name);
  return "MPI error " + std::to_string(code);
}

Labelled* find_error_target(int handle) {
  for (const auto find : {find_communicator, find_window, find_file}) {
    if (Labelled* found = find(handle)) return found;
  }
  return nullptr;
}

abi::Family kind_of(int object) {
  if (find_file(object) != nullptr) return abi::Family::file;
  return find_window(object) != nullptr ? abi::Family::window : abi::Family::comm;
}

int handle_for_program(int object) { return object == no_file ? 0 : object; }

int handle_error(const char* name, int object, const CallError& error) {
  if (error.object != 0) object = error.object;
  if (find_error_target(object) == nullptr) object = MPI_COMM_WORLD;
  const MPI_Errhandler handler =
      stage() == Stage::running ? find_error_target(object)->error_handler : MPI_ERRORS_ARE_FATAL;
  if (HandlerFunction function = lasting<ErrorHandlers>()[handler]) {
    abi::call_error_handler(function, kind_of(object), handle_for_program(object), error.code);
  } else if (handler != MPI_ERRORS_RETURN) {
    const Entry entry(public_name(name));
    fail(error.reason + " (" + error_name(error.code) + ")");
  }
  return error.code;
}

int guarded(const char* name, int object, CallBody body) {
  try {
    body();
    return MPI_SUCCESS;
  } catch (const CallError& error) {
    return handle_error(name, object, error);
  } catch (const std::bad_alloc&) {
    return handle_error(name, object, {MPI_ERR_NO_MEM, "the rank has run out of memory"});
  }
}

}  // namespace

Labelled& labelled(int handle) {
  Labelled* target = find_error_target(handle);
  require(target != nullptr, MPI_ERR_COMM, "its communicator or window is null or freed");
  return *target;
}

int call_handler(const char* name, int object, int code) {
  query(name, object, [&] { refuse(code, "the program raised an error"); });
  return MPI_SUCCESS;
}

int create_handler(const char* name, void* function, MPI_Errhandler* made) {
  return anytime(name, [&] {
    require(function != nullptr, MPI_ERR_ARG, "its function is null");
    *made = lasting<ErrorHandlers>().add(std::make_shared<HandlerFunction>(function));
  });
}

int set_handler(const char* name, int object, MPI_Errhandler handler) {
  return query(name, object, [&] {
    require(lasting<ErrorHandlers>().contains(handler), MPI_ERR_ARG,
            "its error handler is unknown");
    labelled(object).error_handler = handler;
  });
}

int get_handler(const char* name, int object, MPI_Errhandler* handler) {
  return query(name, object, [&] { *handler = labelled(object).error_handler; });
}

void refuse(int code, std::string reason) { throw CallError{code, std::move(reason)}; }

void require_below(std::int64_t value, std::int64_t end, int code, const char* what) {
  if (value >= 0 && value < end) return;
  refuse(code, std::string("its ") + what + " is " + std::to_string(value) +
                   ", but must be from 0 to " + std::to_string(end - 1));
}

int& last_error_code() {
  static int code = MPI_ERR_LASTCODE;
  return code;
}

Stage& stage() { return lasting<Stage>(); }

int call(const char* name, int object, CallBody body) {
  const Entry entry(public_name(name));
  return query(name, object, body);
}

int query(const char* name, int object, CallBody body) {
  if (stage() == Stage::running) return guarded(name, object, body);
  const Entry entry(public_name(name));
  fail(stage() == Stage::fresh ? "it has not called MPI_Init" : "it has called MPI_Finalize");
}

int anytime(const char* name, CallBody body) { return guarded(name, MPI_COMM_WORLD, body); }

int copy_text(std::string_view text, char* into, int room) {
  const std::size_t length = text.copy(into, std::max(room, 1) - 1);
  if (room > 0) into[length] = '\0';
  return static_cast<int>(length);
}

extern "C" {

/// Defines the calls that make an error handler, set it and get it.
#define HANDLER_CALLS(create, set, get)                                                          \
  int create(MPI_Comm_errhandler_function* function, MPI_Errhandler* made) {                     \
    return create_handler(__func__, reinterpret_cast<void*>(function), made);                    \
  }                                                                                              \
  int set(int object, MPI_Errhandler handler) { return set_handler(__func__, object, handler); } \
  int get(int object, MPI_Errhandler* handler) { return get_handler(__func__, object, handler); }

HANDLER_CALLS(MPI_Comm_create_errhandler, MPI_Comm_set_errhandler, MPI_Comm_get_errhandler)
HANDLER_CALLS(MPI_Win_create_errhandler, MPI_Win_set_errhandler, MPI_Win_get_errhandler)
HANDLER_CALLS(MPI_Errhandler_create, MPI_Errhandler_set, MPI_Errhandler_get)

int MPI_Comm_call_errhandler(MPI_Comm comm, int code) { return call_handler(__func__, comm, code); }
int MPI_Win_call_errhandler(MPI_Win window, int code) {
  return call_handler(__func__, window, code);
}

int MPI_Errhandler_free(MPI_Errhandler* handler) {
  return anytime(__func__, [&] { *handler = MPI_ERRHANDLER_NULL; });
}

int MPI_Add_error_class(int* made) {
  return query(__func__, [&] { *made = add_error(std::nullopt); });
}

int MPI_Add_error_code(int error_class, int* made) {
  return query(__func__, [&] { *made = add_error(error_class); });
}

int MPI_Add_error_string(int code, const char* text) {
  return query(__func__, [&] {
    require(lasting<AddedErrors>().contains(code), MPI_ERR_ARG, "its code is not an added one");
    lasting<AddedErrors>()[code].text = text;
  });
}

/// Each of the library's codes is its own class.
int MPI_Error_class(int code, int* error_class) {
  return anytime(__func__, [&] {
    const auto& added = lasting<AddedErrors>();
    *error_class = added.contains(code) ? added.at(code).error_class : code;
  });
}

int MPI_Error_string(int code, char* text, int* length) {
  return anytime(__func__,
                 [&] { *length = copy_text(error_name(code), text, MPI_MAX_ERROR_STRING); });
}

}  // extern "C"

}  // namespace fabricast::client::mpi
