#include <algorithm>
#include <functional>
#include <tuple>

#include "sim/exec/shim/mpi/datatype.hpp"

namespace fabricast::client::mpi {
namespace {

template <class Item>
std::span<const Item> listed(const Item* items, std::int64_t count) {
  require(count >= 0, MPI_ERR_COUNT, "its count is negative");
  require(count == 0 || items != nullptr, MPI_ERR_ARG, "one of its arrays is null");
  return std::span(items, count);
}

/// A datatype that is being made, by a call whose counts are of this type. Its functions note that
/// call's arguments in turn, and return them.
template <class Count>
struct NewType {
  template <class Item>
  using List = std::span<const Item>;

  List<int> integers(List<int> list) { return note(type.contents.integers, list); }
  List<Count> counts(List<Count> list) {
    return is_wide ? note(type.contents.large_counts, list) : note(type.contents.integers, list);
  }
  List<MPI_Aint> addresses(List<MPI_Aint> list) {
    return is_wide ? note(type.contents.large_counts, list) : note(type.contents.addresses, list);
  }
  const TypeMap& part(MPI_Datatype handle) {
    return *type.contents.types.emplace_back(datatypes().share(handle));
  }

  template <class Noted, class Item>
  static List<Item> note(std::vector<Noted>& noted, List<Item> list) {
    noted.insert(noted.end(), list.begin(), list.end());
    return list;
  }

  static constexpr bool is_wide = sizeof(Count) > sizeof(int);
  TypeMap& type;
};

template <class Count, class Build>
int make_type(const char* name, int combiner, MPI_Datatype* made, Build build) {
  return query(name, [&] {
    const auto type = std::make_shared<TypeMap>();
    type->contents.combiner = combiner;
    build(NewType<Count>{*type});
    *made = publish(type);
  });
}

/// Builds an array from its fastest dimension outwards. `select` adds the chosen rows of one.
template <class Count>
void build_array(TypeMap& type, const TypeMap& element, std::span<const Count> sizes, int order,
                 const std::function<void(TypeMap&, const TypeMap& row, int dimension)>& select) {
  require(order == MPI_ORDER_C || order == MPI_ORDER_FORTRAN, MPI_ERR_ARG, "its order is unknown");
  const int dimensions = static_cast<int>(sizes.size());
  TypeMap array;
  array.append(element, 0, 1);
  for (int i = 0; i < dimensions; ++i) {
    const int dimension = order == MPI_ORDER_C ? dimensions - 1 - i : i;
    TypeMap rows;
    select(rows, array, dimension);
    rows.resize(0, sizes[dimension] * array.extent());
    array = std::move(rows);
  }
  array.contents = std::move(type.contents);
  type = std::move(array);
}

/// How many rows a process gets at a time.
std::int64_t dealt_block(int distribution, int argument, std::int64_t size, int processes) {
  if (distribution == MPI_DISTRIBUTE_NONE) return size;
  if (argument != MPI_DISTRIBUTE_DFLT_DARG) return argument;
  return distribution == MPI_DISTRIBUTE_CYCLIC ? 1 : (size + processes - 1) / processes;
}

template <class Count>
int make_contiguous(const char* name, Count count, MPI_Datatype old, MPI_Datatype* made) {
  return make_type<Count>(name, MPI_COMBINER_CONTIGUOUS, made, [&](NewType<Count> it) {
    require(count >= 0, MPI_ERR_COUNT, "its count is negative");
    it.counts({&count, 1});
    it.type.append(it.part(old), 0, count);
  });
}

/// Whether strides and displacements count items of the old type, or bytes as in the h forms.
enum class Unit { items, bytes };

/// Notes the displacements, and returns the bytes in one unit of them.
template <Unit unit, class Count, class Offset>
std::int64_t note_offsets(NewType<Count>& it, std::span<const Offset> offsets,
                          const TypeMap& part) {
  if constexpr (unit == Unit::bytes) {
    it.addresses(offsets);
    return 1;
  } else {
    it.counts(offsets);
    return part.extent();
  }
}

template <Unit unit, class Count, class Offset>
int make_vector(const char* name, Count count, Count length, Offset stride, MPI_Datatype old,
                MPI_Datatype* made) {
  const int combiner = unit == Unit::bytes ? MPI_COMBINER_HVECTOR : MPI_COMBINER_VECTOR;
  return make_type<Count>(name, combiner, made, [&](NewType<Count> it) {
    require(count >= 0, MPI_ERR_COUNT, "its count is negative");
    const TypeMap& part = it.part(old);
    it.counts(std::array{count, length});
    const std::int64_t step = stride * note_offsets<unit>(it, listed(&stride, 1), part);
    if (step == length * part.extent()) {
      it.type.append(part, 0, std::int64_t{count} * length);
    } else {
      for (Count i = 0; i < count; ++i) it.type.append(part, i * step, length);
    }
  });
}

template <Unit unit, class Count, class Offset>
int make_indexed(const char* name, Count count, const Count* lengths, const Offset* offsets,
                 MPI_Datatype old, MPI_Datatype* made) {
  const int combiner = unit == Unit::bytes ? MPI_COMBINER_HINDEXED : MPI_COMBINER_INDEXED;
  return make_type<Count>(name, combiner, made, [&](NewType<Count> it) {
    const TypeMap& part = it.part(old);
    it.counts({&count, 1});
    it.counts(listed(lengths, count));
    const std::int64_t step = note_offsets<unit>(it, listed(offsets, count), part);
    for (Count i = 0; i < count; ++i) it.type.append(part, offsets[i] * step, lengths[i]);
  });
}

template <Unit unit, class Count, class Offset>
int make_blocks(const char* name, Count count, Count length, const Offset* offsets,
                MPI_Datatype old, MPI_Datatype* made) {
  const int combiner =
      unit == Unit::bytes ? MPI_COMBINER_HINDEXED_BLOCK : MPI_COMBINER_INDEXED_BLOCK;
  return make_type<Count>(name, combiner, made, [&](NewType<Count> it) {
    const TypeMap& part = it.part(old);
    it.counts(std::array{count, length});
    const std::int64_t step = note_offsets<unit>(it, listed(offsets, count), part);
    for (Count i = 0; i < count; ++i) it.type.append(part, offsets[i] * step, length);
  });
}

template <class Count>
int make_struct(const char* name, Count count, const Count* lengths, const MPI_Aint* offsets,
                const MPI_Datatype* parts, MPI_Datatype* made) {
  return make_type<Count>(name, MPI_COMBINER_STRUCT, made, [&](NewType<Count> it) {
    it.counts({&count, 1});
    it.counts(listed(lengths, count));
    it.addresses(listed(offsets, count));
    TypeMap& type = it.type;
    for (Count i = 0; i < count; ++i) type.append(it.part(parts[i]), offsets[i], lengths[i]);
    // The padding that a C compiler puts at the end of a struct.
    if (const std::int64_t over = type.extent() % type.alignment; over > 0)
      type.natural_upper += type.alignment - over;
  });
}

template <class Count>
int make_resized(const char* name, MPI_Datatype old, MPI_Aint lower, MPI_Aint extent,
                 MPI_Datatype* made) {
  return make_type<Count>(name, MPI_COMBINER_RESIZED, made, [&](NewType<Count> it) {
    it.addresses(std::array{lower, extent});
    it.type.append(it.part(old), 0, 1);
    it.type.resize(lower, extent);
  });
}

template <class Count>
int make_subarray(const char* name, int n, const Count* sizes, const Count* lengths,
                  const Count* starts, int order, MPI_Datatype old, MPI_Datatype* made) {
  return make_type<Count>(name, MPI_COMBINER_SUBARRAY, made, [&](NewType<Count> it) {
    it.integers({&n, 1});
    for (const Count* list : {sizes, lengths, starts}) it.counts(listed(list, n));
    it.integers({&order, 1});
    build_array(it.type, it.part(old), listed(sizes, n), order,
                [&](TypeMap& rows, const TypeMap& row, int d) {
                  require(starts[d] >= 0 && lengths[d] <= sizes[d] - starts[d], MPI_ERR_ARG,
                          "the subarray reaches outside the array");
                  rows.append(row, starts[d] * row.extent(), lengths[d]);
                });
  });
}

template <class Count>
int make_darray(const char* name, int size, int rank, int n, const Count* sizes,
                const int* distributions, const int* arguments, const int* grid, int order,
                MPI_Datatype old, MPI_Datatype* made) {
  const auto deal = [&](TypeMap& rows, const TypeMap& row, int d) {
    int place = rank;
    for (int later = n - 1; later > d; --later) place /= grid[later];
    const std::int64_t block = dealt_block(distributions[d], arguments[d], sizes[d], grid[d]);
    require(block > 0, MPI_ERR_ARG, "a block's length is not positive");
    for (std::int64_t at = place % grid[d] * block; at < sizes[d]; at += block * grid[d])
      rows.append(row, at * row.extent(), std::min<std::int64_t>(block, sizes[d] - at));
  };
  return make_type<Count>(name, MPI_COMBINER_DARRAY, made, [&](NewType<Count> it) {
    it.integers(std::array{size, rank, n});
    it.counts(listed(sizes, n));
    for (const int* list : {distributions, arguments, grid}) it.integers(listed(list, n));
    it.integers({&order, 1});
    require_below(rank, size, MPI_ERR_RANK, "rank");
    require(std::all_of(grid, grid + n, [](int side) { return side > 0; }), MPI_ERR_ARG,
            "a side of its grid is not positive");
    build_array(it.type, it.part(old), listed(sizes, n), order, deal);
  });
}

/// A Fortran kind, by the decimal digits and the decimal exponents that it can hold.
struct FortranKind {
  int precision;
  int range;
  MPI_Datatype type;
};

/// The same arguments give the same type, which is predefined and so is never freed.
int make_fortran_kind(const char* name, int combiner, const std::vector<int>& arguments,
                      std::initializer_list<FortranKind> kinds, MPI_Datatype* made) {
  MPI_Datatype& known =
      lasting<std::map<std::pair<int, std::vector<int>>, MPI_Datatype>>()[{combiner, arguments}];
  *made = known;
  if (known != 0) return MPI_SUCCESS;
  const int precision = arguments.size() > 1 ? arguments.front() : 0;
  const int code = make_type<int>(name, combiner, &known, [&](NewType<int> it) {
    const auto* kind = std::ranges::find_if(kinds, [&](const FortranKind& each) {
      return precision <= each.precision && arguments.back() <= each.range;
    });
    require(kind != kinds.end(), MPI_ERR_ARG, "no datatype has that precision and range");
    it.integers(arguments);
    it.type.append(datatypes()[kind->type], 0, 1);
    it.type.committed = true;
  });
  *made = known;
  return code;
}

}  // namespace

/// Defines a constructor in both widths. `parameters`, in parentheses, come before the old type.
#define TYPE_CONSTRUCTOR(name, parameters, make, ...)                           \
  BOTH_WIDTHS(name, (UNWRAP parameters, MPI_Datatype old, MPI_Datatype * made), \
              make(__func__, __VA_ARGS__, old, made))

TYPE_CONSTRUCTOR(MPI_Type_contiguous, (Count count), make_contiguous, count)
TYPE_CONSTRUCTOR(MPI_Type_vector, (Count count, Count length, Count stride),
                 make_vector<Unit::items>, count, length, stride)
TYPE_CONSTRUCTOR(MPI_Type_create_hvector, (Count count, Count length, MPI_Aint stride),
                 make_vector<Unit::bytes>, count, length, stride)
TYPE_CONSTRUCTOR(MPI_Type_indexed, (Count count, const Count* lengths, const Count* offsets),
                 make_indexed<Unit::items>, count, lengths, offsets)
TYPE_CONSTRUCTOR(MPI_Type_create_hindexed,
                 (Count count, const Count* lengths, const MPI_Aint* offsets),
                 make_indexed<Unit::bytes>, count, lengths, offsets)
TYPE_CONSTRUCTOR(MPI_Type_create_indexed_block, (Count count, Count length, const Count* offsets),
                 make_blocks<Unit::items>, count, length, offsets)
TYPE_CONSTRUCTOR(MPI_Type_create_hindexed_block,
                 (Count count, Count length, const MPI_Aint* offsets), make_blocks<Unit::bytes>,
                 count, length, offsets)
TYPE_CONSTRUCTOR(MPI_Type_create_subarray,
                 (int n, const Count* sizes, const Count* lengths, const Count* starts, int order),
                 make_subarray, n, sizes, lengths, starts, order)
TYPE_CONSTRUCTOR(MPI_Type_create_darray,
                 (int size, int rank, int n, const Count* sizes, const int* distributions,
                  const int* arguments, const int* grid, int order),
                 make_darray, size, rank, n, sizes, distributions, arguments, grid, order)

BOTH_WIDTHS(MPI_Type_create_struct,
            (Count count, const Count* lengths, const MPI_Aint* offsets, const MPI_Datatype* parts,
             MPI_Datatype* made),
            make_struct(__func__, count, lengths, offsets, parts, made))
BOTH_WIDTHS(MPI_Type_create_resized,
            (MPI_Datatype old, MPI_Aint lower, MPI_Aint extent, MPI_Datatype* made),
            make_resized<Count>(__func__, old, lower, extent, made))

extern "C" {

int MPI_Type_hvector(int count, int length, MPI_Aint stride, MPI_Datatype old, MPI_Datatype* made) {
  return make_vector<Unit::bytes>(__func__, count, length, stride, old, made);
}

int MPI_Type_hindexed(int count, int* lengths, MPI_Aint* offsets, MPI_Datatype old,
                      MPI_Datatype* made) {
  return make_indexed<Unit::bytes>(__func__, count, lengths, offsets, old, made);
}

int MPI_Type_struct(int count, int* lengths, MPI_Aint* offsets, MPI_Datatype* parts,
                    MPI_Datatype* made) {
  return make_struct(__func__, count, lengths, offsets, parts, made);
}

int MPI_Type_dup(MPI_Datatype old, MPI_Datatype* made) {
  *made = MPI_DATATYPE_NULL;
  return make_type<int>(__func__, MPI_COMBINER_DUP, made, [&](NewType<int> it) {
    const TypeMap& part = it.part(old);
    it.type.append(part, 0, 1);
    it.type.committed = part.committed;
    copy_attributes(old, part, it.type);
  });
}

int MPI_Type_create_f90_integer(int range, MPI_Datatype* made) {
  return make_fortran_kind(
      __func__, MPI_COMBINER_F90_INTEGER, {range},
      {{0, 2, MPI_INTEGER1}, {0, 4, MPI_INTEGER2}, {0, 9, MPI_INTEGER4}, {0, 18, MPI_INTEGER8}},
      made);
}

int MPI_Type_create_f90_real(int precision, int range, MPI_Datatype* made) {
  return make_fortran_kind(__func__, MPI_COMBINER_F90_REAL, {precision, range},
                           {{6, 37, MPI_REAL4}, {15, 307, MPI_REAL8}}, made);
}

int MPI_Type_create_f90_complex(int precision, int range, MPI_Datatype* made) {
  return make_fortran_kind(__func__, MPI_COMBINER_F90_COMPLEX, {precision, range},
                           {{6, 37, MPI_COMPLEX8}, {15, 307, MPI_COMPLEX16}}, made);
}

}  // extern "C"

}  // namespace fabricast::client::mpi
