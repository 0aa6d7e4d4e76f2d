#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "sim/exec/protocol/messages.hpp"
#include "sim/exec/shim/mpi/calls.hpp"

namespace fabricast::client::mpi {

/// One of MPI's named types.
struct BasicType {
  /// Families of predefined operations.
  enum Takes : unsigned { ordering = 1, arithmetic = 2, logic = 4, bits = 8, location = 16 };

  MPI_Datatype handle = MPI_DATATYPE_NULL;
  const char* name = "";
  std::int64_t size = 0;
  std::int64_t alignment = 1;
  unsigned takes = 0;
  /// On packed elements: right = left op right.
  void (*fold)(MPI_Op op, const std::byte* left, std::span<std::byte> right) = nullptr;
  wire::Name runtime_name{};  ///< Empty if the runtime cannot compute with it.
  // The parts of a pair.
  MPI_Datatype value = MPI_DATATYPE_NULL;
  MPI_Datatype index = MPI_DATATYPE_NULL;
};

std::span<const BasicType> basic_types();

/// Adjacent elements of one named type. A pair counts as its two parts.
struct TypeBlock {
  std::int64_t offset = 0;
  std::int64_t size = 0;
  const BasicType* element = nullptr;
};

/// The arguments that made a type, for MPI_Type_get_contents.
struct TypeContents {
  int combiner = MPI_COMBINER_NAMED;
  std::vector<int> integers{};
  std::vector<MPI_Aint> addresses{};
  std::vector<MPI_Count> large_counts{};
  std::vector<std::shared_ptr<struct TypeMap>> types{};
};

/// A datatype, flattened.
struct TypeMap : Labelled {
  /// Adds `count` copies of `part`, one extent apart, from `offset`.
  void append(const TypeMap& part, std::int64_t offset, std::int64_t count);
  void resize(std::int64_t new_lower, std::int64_t new_extent);

  [[nodiscard]] std::int64_t lower() const { return set_lower.value_or(natural_lower); }
  [[nodiscard]] std::int64_t extent() const { return set_upper.value_or(natural_upper) - lower(); }
  /// Whether so many of it are one run of bytes, in order.
  [[nodiscard]] bool is_dense(std::int64_t count) const {
    return size == 0 || count == 0 || (gapless && (count == 1 || extent() == size));
  }

  std::vector<TypeBlock> blocks;
  bool gapless = true;
  std::int64_t size = 0;
  std::int64_t true_lower = 0;
  std::int64_t true_upper = 0;
  std::int64_t natural_lower = 0;  ///< Of its parts, with their padding.
  std::int64_t natural_upper = 0;
  std::optional<std::int64_t> set_lower;  ///< By a resize, here or in a part.
  std::optional<std::int64_t> set_upper;
  std::int64_t alignment = 1;
  const BasicType* basic = nullptr;  ///< Null if it mixes several.
  bool committed = false;
  int handles = 0;  ///< How many the program has to free.
  MPI_Datatype handle = MPI_DATATYPE_NULL;
  TypeContents contents;
};

Handles<TypeMap>& datatypes();
/// Returns the handle of a derived type, which the program must then free once more.
MPI_Datatype publish(const std::shared_ptr<TypeMap>& type);
/// The same, but a predefined type only has its handle.
MPI_Datatype handle_of(const std::shared_ptr<TypeMap>& type);
/// The program has freed it once.
void release(TypeMap& type);

/// A handle, which holds its datatype even once the program has freed that. It is checked only when
/// it is used.
struct TypeHandle {
  TypeHandle(MPI_Datatype given) : handle(given), map(datatypes().share_if_valid(given)) {}

  [[nodiscard]] const std::shared_ptr<TypeMap>& checked() const {
    return map ? map : datatypes().share(MPI_DATATYPE_NULL);
  }

  MPI_Datatype handle;
  std::shared_ptr<TypeMap> map;
};

/// A buffer as a program gives it.
struct TypedData {
  TypedData() = default;
  TypedData(const void* buffer, std::int64_t items, const TypeHandle& datatype);

  [[nodiscard]] std::int64_t size() const { return count == 0 ? 0 : count * type->size; }
  [[nodiscard]] std::byte* at(std::int64_t offset) const;
  /// `items` of them, from the one at `first`.
  [[nodiscard]] TypedData slice(std::int64_t first, std::int64_t items) const;
  [[nodiscard]] bool on_gpu() const;

  /// Fills `into`, which may end early. Neither charges time.
  void pack(std::span<std::byte> into) const;
  void unpack(std::span<const std::byte> from) const;

  std::uintptr_t base = 0;  ///< Zero for MPI_BOTTOM.
  std::int64_t count = 0;
  std::shared_ptr<const TypeMap> type;
};

// These size, pack and unpack data in MPI's portable representation.
std::int64_t external32_size(const TypeMap& type);
void pack_external32(const TypedData& data, std::span<std::byte> into);
void unpack_external32(const TypedData& data, std::span<const std::byte> from);

/// The bytes of a buffer in one run: the program's own where they lie so, and otherwise a copy.
/// Copies of this object share those bytes.
class PackedData {
 public:
  explicit PackedData(TypedData data);
  /// Memory of the library's own.
  PackedData(std::int64_t size, bool on_gpu);

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }
  [[nodiscard]] std::int64_t size() const { return std::ssize(bytes_); }
  [[nodiscard]] bool on_gpu() const { return on_gpu_; }
  [[nodiscard]] bool is_copy() const { return copy_ != nullptr; }
  [[nodiscard]] wire::Memory memory() const;
  [[nodiscard]] PackedData slice(std::int64_t offset, std::int64_t size) const;

  /// From and to the program's buffer, at the cost of a copy if there is one.
  void load() const;
  void store(std::int64_t size) const;
  void store() const { store(size()); }

 private:
  TypedData data_;
  std::shared_ptr<std::byte[]> copy_;  // NOLINT(modernize-avoid-c-arrays): it is one allocation
  std::span<std::byte> bytes_;
  bool on_gpu_;
};

}  // namespace fabricast::client::mpi
