#pragma once

// What every MPI call is made of: handles, checks, and the path from an error to its handler.
//
// These functions have MPICH's ABI, but the first header puts "core_" before their names. The build
// generates the functions that programs call, which lead here through sim/exec/shim/abi.

#include <mpi_core_names.h>
// This line keeps the two in order.
#include <mpi.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "sim/exec/shim/link.hpp"

namespace fabricast::client::mpi {

struct CallError {
  int code = MPI_SUCCESS;
  std::string reason;
  int object = 0;  ///< Whose handler gets it, if not that of the call's own.
};

[[noreturn]] void refuse(int code, std::string reason);
inline void require(bool condition, int code, const char* reason) {
  if (!condition) refuse(code, reason);
}
/// "its root is 4, but must be from 0 to 3"
void require_below(std::int64_t value, std::int64_t end, int code, const char* what);

/// It rises with each class or code that the program adds.
int& last_error_code();

/// Refers to a lambda, at less cost than a std::function.
class CallBody {
 public:
  template <class Lambda>
  CallBody(const Lambda& lambda)
      : lambda_(&lambda), run_([](const void* it) { (*static_cast<const Lambda*>(it))(); }) {}
  void operator()() const { run_(lambda_); }

 private:
  const void* lambda_;
  void (*run_)(const void*);
};

/// Runs a call that may take simulated time. An error goes to the handler of `object`, which is a
/// communicator, a window or a file.
int call(const char* name, int object, CallBody body);
inline int call(const char* name, CallBody body) { return call(name, MPI_COMM_WORLD, body); }
/// The same for a call that stays within the rank and takes no time.
int query(const char* name, int object, CallBody body);
inline int query(const char* name, CallBody body) { return query(name, MPI_COMM_WORLD, body); }
/// And for one that is allowed before MPI_Init.
int anytime(const char* name, CallBody body);

/// "MPI_Send" for the `__func__` of that call.
inline const char* public_name(const char* name) { return name + sizeof "core"; }

// One may be a long and the other a long long.
static_assert(sizeof(MPI_Aint) == sizeof(std::int64_t) &&
              sizeof(MPI_Count) == sizeof(std::int64_t));
namespace narrow {
using Count = int;
}
namespace wide {
using Count = MPI_Count;
}
#define UNWRAP(...) __VA_ARGS__
/// Defines a call and its form for large counts, which differ in what `Count` is. The `parameters`
/// are in parentheses, and the expression after them is what the call returns.
#define BOTH_WIDTHS(name, parameters, ...)                   \
  namespace narrow {                                         \
  extern "C" int name parameters { return __VA_ARGS__; }     \
  }                                                          \
  namespace wide {                                           \
  extern "C" int name##_c parameters { return __VA_ARGS__; } \
  }

enum class Stage { fresh, running, finalised };
Stage& stage();

/// Objects of one kind by their handles. A handle that was freed stays invalid for a long time.
template <class Item>
class Handles {
 public:
  using ByHandle = std::unordered_map<int, std::shared_ptr<Item>>;

  /// `kind` is the handles' top byte, as in MPICH.
  Handles(unsigned kind, int code, const char* noun) : kind_(kind), code_(code), noun_(noun) {}

  int add(std::shared_ptr<Item> item) {
    int handle = 0;
    do {
      handle = static_cast<int>(kind_ << 24U | (++issued_ & 0x3ffffffU));
    } while (items_.contains(handle));
    define(handle, std::move(item));
    return handle;
  }
  void define(int handle, std::shared_ptr<Item> item) { items_[handle] = std::move(item); }
  void remove(int handle) { items_.erase(handle); }

  [[nodiscard]] bool contains(int handle) const { return items_.contains(handle); }
  [[nodiscard]] const std::shared_ptr<Item>& share(int handle) const {
    const auto found = items_.find(handle);
    if (found == items_.end())
      refuse(code_, std::string("its ") + noun_ + " is null, freed or not one at all");
    return found->second;
  }
  /// These two are null for a handle that is not valid.
  [[nodiscard]] std::shared_ptr<Item> share_if_valid(int handle) const {
    const auto found = items_.find(handle);
    return found != items_.end() ? found->second : nullptr;
  }
  Item* find(int handle) const { return share_if_valid(handle).get(); }
  Item& operator[](int handle) const { return *share(handle); }
  [[nodiscard]] const ByHandle& all() const { return items_; }

 private:
  ByHandle items_;
  unsigned kind_;
  unsigned issued_ = 0;
  int code_;
  const char* noun_;
};

/// The keys and values of an info, in the order in which the keys were first set.
using Hints = std::vector<std::pair<std::string, std::string>>;

/// What communicators, datatypes and windows have in common.
struct Labelled {
  std::string name;
  MPI_Errhandler error_handler = MPI_ERRORS_ARE_FATAL;
  std::vector<std::pair<int, void*>> attributes;  ///< In the order in which they were set.
  Hints hints;
};

/// Stands for MPI_FILE_NULL, whose error handler new files inherit.
inline constexpr int no_file = 0x10000000;

/// The communicator, window or file with this handle, or null.
Labelled* find_communicator(int handle);
Labelled* find_window(int handle);
Labelled* find_file(int handle);

int set_handler(const char* name, int object, MPI_Errhandler handler);
int get_handler(const char* name, int object, MPI_Errhandler* handler);
int call_handler(const char* name, int object, int code);
int create_handler(const char* name, void* function, MPI_Errhandler* made);
/// The communicator, window or file with this handle.
Labelled& labelled(int handle);

/// An object keeps its hints for the program to read, but none changes what the library does.
void take_hints(Labelled& object, MPI_Info info);
/// Empty if the info is null or lacks the key.
std::string hint_in(MPI_Info info, const char* key);
int set_hints(const char* name, int object, MPI_Info info);
/// Shows the object's value for each of the `defaults`.
int get_hints(const char* name, int object, const Hints& defaults, MPI_Info* info);

void copy_attributes(int handle, const Labelled& from, Labelled& to);
void delete_attributes(int handle, Labelled& object);

/// Copies what fits in `room` characters with its terminator, and returns how many that is.
int copy_text(std::string_view text, char* into, int room);

inline bool is_in_place(const void* buffer) {
  return buffer == MPI_IN_PLACE;  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace fabricast::client::mpi
