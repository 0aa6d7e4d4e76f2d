// Questions about datatypes, and packing.
#include <algorithm>
#include <limits>
#include <utility>

#include "sim/exec/shim/mpi/datatype.hpp"
#include "sim/exec/shim/mpi/task.hpp"

namespace fabricast::client::mpi {
namespace {

template <class Count>
void set_count(Count* into, std::int64_t count) {
  *into = count > std::numeric_limits<Count>::max() ? MPI_UNDEFINED : static_cast<Count>(count);
}

std::int64_t elements_in(std::int64_t bytes, const TypeMap& type) {
  if (type.size == 0) return 0;
  std::int64_t elements = 0;
  std::int64_t rest = bytes % type.size;
  for (const TypeBlock& block : type.blocks) {
    const std::int64_t taken = std::min(rest, block.size);
    if (taken % block.element->size != 0) return MPI_UNDEFINED;
    elements += (bytes / type.size * block.size + taken) / block.element->size;
    rest -= taken;
  }
  return elements;
}

/// The bytes in the first `elements` of items of this type.
std::int64_t bytes_of_elements(std::int64_t elements, const TypeMap& type) {
  const std::int64_t in_item = elements_in(type.size, type);
  if (in_item == 0) return 0;
  std::int64_t bytes = elements / in_item * type.size;
  elements %= in_item;
  for (const TypeBlock& block : type.blocks) {
    const std::int64_t taken = std::min(elements, block.size / block.element->size);
    bytes += taken * block.element->size;
    elements -= taken;
  }
  return bytes;
}

/// Moves `position` past the data, and returns the bytes that it passed.
template <class Byte, class Count>
std::span<Byte> claim_packed(const TypedData& data, Byte* packed, Count room, Count& position) {
  require(position >= 0 && data.size() <= room - position, MPI_ERR_TRUNCATE,
          "the packed buffer is too short");
  charge_copy(data.size());
  return std::span(packed + std::exchange(position, position + static_cast<Count>(data.size())),
                   data.size());
}

int get_extent(const char* name, MPI_Datatype type, auto* lower, auto* extent) {
  return query(name, [&] {
    *lower = datatypes()[type].lower();
    *extent = datatypes()[type].extent();
  });
}

int get_true_extent(const char* name, MPI_Datatype type, auto* lower, auto* extent) {
  return query(name, [&] {
    *lower = datatypes()[type].true_lower;
    *extent = datatypes()[type].true_upper - *lower;
  });
}

std::int64_t items_in(std::int64_t bytes, const TypeMap& type) {
  if (bytes == 0) return 0;
  return type.size > 0 && bytes % type.size == 0 ? bytes / type.size : MPI_UNDEFINED;
}

int set_elements(const char* name, MPI_Status* status, MPI_Datatype type, MPI_Count count) {
  return query(name, [&] {
    require(count >= 0, MPI_ERR_COUNT, "its count is negative");
    report(status_with(status->MPI_SOURCE, status->MPI_TAG,
                       bytes_of_elements(count, datatypes()[type]), is_cancelled(*status)),
           status);
  });
}

/// The narrow calls cannot describe a type that a wide one made.
const TypeContents& narrow_contents(MPI_Datatype type) {
  const TypeContents& contents = datatypes()[type].contents;
  require(contents.large_counts.empty(), MPI_ERR_TYPE,
          "its datatype has large counts; call the form that ends in _c");
  return contents;
}

template <class Item>
void show_arguments(const std::vector<Item>& arguments, MPI_Count room, Item* into) {
  require(std::ssize(arguments) <= room, MPI_ERR_ARG, "one of its arrays is too short");
  std::ranges::copy(arguments, into);
}

void show_parts(const TypeContents& contents, MPI_Count room, MPI_Datatype* into) {
  require(contents.combiner != MPI_COMBINER_NAMED, MPI_ERR_TYPE, "its datatype is predefined");
  require(std::ssize(contents.types) <= room, MPI_ERR_ARG, "one of its arrays is too short");
  std::ranges::transform(contents.types, into, handle_of);
}

}  // namespace

BOTH_WIDTHS(MPI_Type_size, (MPI_Datatype type, Count* size),
            query(__func__, [&] { set_count(size, datatypes()[type].size); }))
BOTH_WIDTHS(MPI_Type_get_extent, (MPI_Datatype type, MPI_Aint* lower, MPI_Aint* extent),
            get_extent(__func__, type, lower, extent))
BOTH_WIDTHS(MPI_Type_get_true_extent, (MPI_Datatype type, MPI_Aint* lower, MPI_Aint* extent),
            get_true_extent(__func__, type, lower, extent))

BOTH_WIDTHS(MPI_Get_count, (const MPI_Status* status, MPI_Datatype type, Count* count),
            query(__func__,
                  [&] { set_count(count, items_in(bytes_in(*status), datatypes()[type])); }))
BOTH_WIDTHS(MPI_Get_elements, (const MPI_Status* status, MPI_Datatype type, Count* count),
            query(__func__,
                  [&] { set_count(count, elements_in(bytes_in(*status), datatypes()[type])); }))

BOTH_WIDTHS(MPI_Pack,
            (const void* from, Count count, MPI_Datatype type, void* packed, Count room,
             Count* position, MPI_Comm comm),
            call(__func__, comm, [&] {
              const TypedData data(from, count, type);
              data.pack(claim_packed(data, static_cast<std::byte*>(packed), room, *position));
            }))

BOTH_WIDTHS(MPI_Unpack,
            (const void* packed, Count room, Count* position, void* into, Count count,
             MPI_Datatype type, MPI_Comm comm),
            call(__func__, comm, [&] {
              const TypedData data(into, count, type);
              data.unpack(
                  claim_packed(data, static_cast<const std::byte*>(packed), room, *position));
            }))

BOTH_WIDTHS(MPI_Pack_size, (Count count, MPI_Datatype type, MPI_Comm comm, Count* size),
            query(__func__, comm, [&] {
              require(count >= 0, MPI_ERR_COUNT, "its count is negative");
              set_count(size, count * datatypes()[type].size);
            }))

extern "C" {

int MPI_Type_commit(MPI_Datatype* type) {
  return query(__func__, [&] { datatypes()[*type].committed = true; });
}

int MPI_Type_free(MPI_Datatype* handle) {
  return query(__func__, [&] {
    TypeMap& type = datatypes()[*handle];
    require(type.handles > 0, MPI_ERR_TYPE, "a predefined datatype cannot be freed");
    if (type.handles == 1) delete_attributes(*handle, type);
    release(type);
    *handle = MPI_DATATYPE_NULL;
  });
}

int MPI_Type_size_x(MPI_Datatype type, MPI_Count* size) {
  return query(__func__, [&] { *size = datatypes()[type].size; });
}

int MPI_Type_get_extent_x(MPI_Datatype type, MPI_Count* lower, MPI_Count* extent) {
  return get_extent(__func__, type, lower, extent);
}

int MPI_Type_get_true_extent_x(MPI_Datatype type, MPI_Count* lower, MPI_Count* extent) {
  return get_true_extent(__func__, type, lower, extent);
}

int MPI_Type_extent(MPI_Datatype type, MPI_Aint* extent) {
  return query(__func__, [&] { *extent = datatypes()[type].extent(); });
}

int MPI_Type_lb(MPI_Datatype type, MPI_Aint* lower) {
  return query(__func__, [&] { *lower = datatypes()[type].lower(); });
}

int MPI_Type_ub(MPI_Datatype type, MPI_Aint* upper) {
  return query(__func__, [&] { *upper = datatypes()[type].lower() + datatypes()[type].extent(); });
}

int MPI_Type_get_envelope(MPI_Datatype type, int* integers, int* addresses, int* types,
                          int* combiner) {
  return query(__func__, [&] {
    const TypeContents& contents = narrow_contents(type);
    set_count(integers, std::ssize(contents.integers));
    set_count(addresses, std::ssize(contents.addresses));
    set_count(types, std::ssize(contents.types));
    *combiner = contents.combiner;
  });
}

int MPI_Type_get_envelope_c(MPI_Datatype type, MPI_Count* integers, MPI_Count* addresses,
                            MPI_Count* large_counts, MPI_Count* types, int* combiner) {
  return query(__func__, [&] {
    const TypeContents& contents = datatypes()[type].contents;
    *integers = std::ssize(contents.integers);
    *addresses = std::ssize(contents.addresses);
    *large_counts = std::ssize(contents.large_counts);
    *types = std::ssize(contents.types);
    *combiner = contents.combiner;
  });
}

int MPI_Type_get_contents(MPI_Datatype type, int max_integers, int max_addresses, int max_types,
                          int* integers, MPI_Aint* addresses, MPI_Datatype* types) {
  return query(__func__, [&] {
    const TypeContents& contents = narrow_contents(type);
    show_arguments(contents.integers, max_integers, integers);
    show_arguments(contents.addresses, max_addresses, addresses);
    show_parts(contents, max_types, types);
  });
}

int MPI_Type_get_contents_c(MPI_Datatype type, MPI_Count max_integers, MPI_Count max_addresses,
                            MPI_Count max_large_counts, MPI_Count max_types, int* integers,
                            MPI_Aint* addresses, MPI_Count* large_counts, MPI_Datatype* types) {
  return query(__func__, [&] {
    const TypeContents& contents = datatypes()[type].contents;
    show_arguments(contents.integers, max_integers, integers);
    show_arguments(contents.addresses, max_addresses, addresses);
    show_arguments(contents.large_counts, max_large_counts, large_counts);
    show_parts(contents, max_types, types);
  });
}

int MPI_Type_match_size(int family, int size, MPI_Datatype* match) {
  return query(__func__, [&] {
    std::vector<MPI_Datatype> types;
    if (family == MPI_TYPECLASS_REAL) types = {MPI_REAL4, MPI_REAL8, MPI_REAL16};
    if (family == MPI_TYPECLASS_COMPLEX) types = {MPI_COMPLEX8, MPI_COMPLEX16, MPI_COMPLEX32};
    if (family == MPI_TYPECLASS_INTEGER)
      types = {MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8};
    std::erase_if(types, [&](MPI_Datatype type) { return datatypes()[type].size != size; });
    require(!types.empty(), MPI_ERR_ARG, "no datatype of that class has that size");
    *match = types[0];
  });
}

int MPI_Get_address(const void* place, MPI_Aint* address) {
  *address = reinterpret_cast<MPI_Aint>(place);
  return MPI_SUCCESS;
}

int MPI_Address(void* place, MPI_Aint* address) {
  *address = reinterpret_cast<MPI_Aint>(place);
  return MPI_SUCCESS;
}

MPI_Aint MPI_Aint_add(MPI_Aint base, MPI_Aint offset) { return base + offset; }
MPI_Aint MPI_Aint_diff(MPI_Aint to, MPI_Aint from) { return to - from; }

int MPI_Get_elements_x(const MPI_Status* status, MPI_Datatype type, MPI_Count* count) {
  return query(__func__, [&] { *count = elements_in(bytes_in(*status), datatypes()[type]); });
}

int MPI_Status_set_elements(MPI_Status* status, MPI_Datatype type, int count) {
  return set_elements(__func__, status, type, count);
}

int MPI_Status_set_elements_x(MPI_Status* status, MPI_Datatype type, MPI_Count count) {
  return set_elements(__func__, status, type, count);
}

}  // extern "C"

}  // namespace fabricast::client::mpi
