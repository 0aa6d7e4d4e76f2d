#include "sim/exec/shim/mpi/datatype.hpp"

#include <algorithm>
#include <cstring>

namespace fabricast::client::mpi {
namespace {

/// At 24 bytes each.
constexpr std::size_t max_type_blocks = std::size_t{1} << 26U;

std::int64_t rounded_up(std::int64_t value, std::int64_t step) {
  return (value + step - 1) / step * step;
}

void add_block(TypeMap& type, const TypeBlock& block) {
  if (!type.blocks.empty()) {
    TypeBlock& last = type.blocks.back();
    const bool adjoins = last.offset + last.size == block.offset;
    type.gapless = type.gapless && adjoins;
    if (adjoins && last.element == block.element) {
      last.size += block.size;
      return;
    }
  }
  require(type.blocks.size() < max_type_blocks, MPI_ERR_NO_MEM,
          "the datatype has more than 67 million separate blocks");
  type.blocks.push_back(block);
}

std::shared_ptr<TypeMap> map_of(const BasicType& basic) {
  auto type = std::make_shared<TypeMap>();
  type->name = basic.name;
  type->basic = &basic;
  type->handle = basic.handle;
  type->committed = true;
  type->alignment = basic.alignment;
  type->size = type->true_upper = basic.size;
  if (basic.takes == BasicType::location) {
    const BasicType& value = *std::ranges::find(basic_types(), basic.value, &BasicType::handle);
    const BasicType& index = *std::ranges::find(basic_types(), basic.index, &BasicType::handle);
    add_block(*type, {0, value.size, &value});
    add_block(*type, {rounded_up(value.size, index.size), index.size, &index});
    type->true_upper = rounded_up(value.size, index.size) + index.size;
  } else if (basic.size > 0) {
    add_block(*type, {0, basic.size, &basic});
  }
  type->natural_upper = rounded_up(type->true_upper, basic.alignment);
  if (basic.handle == MPI_LB) type->set_lower = 0;
  if (basic.handle == MPI_UB) type->set_upper = 0;
  return type;
}

auto allocate_bytes(std::int64_t size) {
  // NOLINTNEXTLINE(modernize-avoid-c-arrays)
  return std::make_shared_for_overwrite<std::byte[]>(std::max<std::int64_t>(size, 1));
}

/// As in MPICH, a new type takes the handle that was freed last. Some programs rely on that.
struct FreedDatatypes {
  std::vector<MPI_Datatype> handles;
};

struct DatatypeHandles : Handles<TypeMap> {
  DatatypeHandles() : Handles(0xcc, MPI_ERR_TYPE, "datatype") {
    for (const BasicType& basic : basic_types()) define(basic.handle, map_of(basic));
  }
};

/// Gives `copy` each run of the first `size` bytes: its address, its place when packed, its length.
template <class Copy>
void for_each_run(const TypedData& data, std::int64_t size, Copy copy) {
  if (size == 0) return;
  const TypeMap& type = *data.type;
  if (type.is_dense(data.count)) {
    copy(data.at(type.true_lower), 0, size);
    return;
  }
  for (std::int64_t done = 0, start = 0;; start += type.extent()) {
    for (const TypeBlock& block : type.blocks) {
      const std::int64_t length = std::min(block.size, size - done);
      copy(data.at(start + block.offset), done, length);
      done += length;
      if (done == size) return;
    }
  }
}

}  // namespace

Handles<TypeMap>& datatypes() { return lasting<DatatypeHandles>(); }

MPI_Datatype publish(const std::shared_ptr<TypeMap>& type) {
  if (type->handles++ > 0) return type->handle;
  std::vector<MPI_Datatype>& freed = lasting<FreedDatatypes>().handles;
  if (freed.empty()) return type->handle = datatypes().add(type);
  type->handle = freed.back();
  freed.pop_back();
  datatypes().define(type->handle, type);
  return type->handle;
}

void release(TypeMap& type) {
  if (--type.handles > 0) return;
  datatypes().remove(lasting<FreedDatatypes>().handles.emplace_back(type.handle));
}

MPI_Datatype handle_of(const std::shared_ptr<TypeMap>& type) {
  return type->contents.combiner == MPI_COMBINER_NAMED ? type->handle : publish(type);
}

void TypeMap::append(const TypeMap& part, std::int64_t offset, std::int64_t count) {
  require(count >= 0, MPI_ERR_ARG, "a block's length is negative");
  if (count == 0) return;
  require(part.size <= (INT64_MAX / 2 - size) / count, MPI_ERR_COUNT, "the datatype is too large");
  const std::int64_t last = offset + (count - 1) * part.extent();
  const std::int64_t low = std::min(offset, last);
  const std::int64_t high = std::max(offset, last);
  if (part.set_lower) set_lower = std::min(set_lower.value_or(INT64_MAX), low + *part.set_lower);
  if (part.set_upper) set_upper = std::max(set_upper.value_or(INT64_MIN), high + *part.set_upper);
  if (part.size == 0) return;
  if (size == 0) {
    true_lower = natural_lower = INT64_MAX;
    true_upper = natural_upper = INT64_MIN;
    basic = part.basic;
  }
  true_lower = std::min(true_lower, low + part.true_lower);
  true_upper = std::max(true_upper, high + part.true_upper);
  natural_lower = std::min(natural_lower, low + part.natural_lower);
  natural_upper = std::max(natural_upper, high + part.natural_upper);
  if (basic != part.basic) basic = nullptr;
  alignment = std::max(alignment, part.alignment);
  size += count * part.size;
  if (part.blocks.size() == 1 && part.is_dense(count)) {
    add_block(*this, {offset + part.true_lower, count * part.size, part.blocks[0].element});
    return;
  }
  for (std::int64_t i = 0; i < count; ++i) {
    for (const TypeBlock& block : part.blocks)
      add_block(*this, {offset + i * part.extent() + block.offset, block.size, block.element});
  }
}

void TypeMap::resize(std::int64_t new_lower, std::int64_t new_extent) {
  set_lower = new_lower;
  set_upper = new_lower + new_extent;
}

TypedData::TypedData(const void* buffer, std::int64_t items, const TypeHandle& datatype)
    : base(reinterpret_cast<std::uintptr_t>(buffer)), count(items) {
  require(count >= 0, MPI_ERR_COUNT, "its count is negative");
  type = count == 0 && datatype.handle == MPI_DATATYPE_NULL ? datatypes().share(MPI_BYTE)
                                                            : datatype.checked();
  require(type->committed, MPI_ERR_TYPE, "its datatype is not committed; call MPI_Type_commit");
  if (size() == 0) return;
  require(!is_in_place(buffer), MPI_ERR_BUFFER, "MPI_IN_PLACE is not allowed for that buffer");
  require(at(type->true_lower) != nullptr, MPI_ERR_BUFFER, "its buffer is null");
}

std::byte* TypedData::at(std::int64_t offset) const {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): from MPI_BOTTOM, offsets are addresses
  return reinterpret_cast<std::byte*>(base + offset);
}

TypedData TypedData::slice(std::int64_t first, std::int64_t items) const {
  TypedData part = *this;
  part.base += first * type->extent();
  part.count = items;
  return part;
}

bool TypedData::on_gpu() const { return type && is_gpu_memory(at(type->true_lower)); }

void TypedData::pack(std::span<std::byte> into) const {
  for_each_run(*this, std::ssize(into), [&](std::byte* run, std::int64_t place, std::int64_t n) {
    if (run != &into[place]) std::memmove(&into[place], run, n);
  });
}

void TypedData::unpack(std::span<const std::byte> from) const {
  for_each_run(*this, std::ssize(from), [&](std::byte* run, std::int64_t place, std::int64_t n) {
    if (run != &from[place]) std::memmove(run, &from[place], n);
  });
}

PackedData::PackedData(TypedData data) : data_(std::move(data)), on_gpu_(data_.on_gpu()) {
  if (data_.size() == 0) return;
  if (data_.type->is_dense(data_.count)) {
    bytes_ = std::span(data_.at(data_.type->true_lower), data_.size());
  } else {
    copy_ = allocate_bytes(data_.size());
    bytes_ = std::span(copy_.get(), data_.size());
  }
}

PackedData::PackedData(std::int64_t size, bool on_gpu)
    : copy_(allocate_bytes(size)), bytes_(copy_.get(), size), on_gpu_(on_gpu) {}

wire::Memory PackedData::memory() const {
  return {reinterpret_cast<std::uintptr_t>(bytes_.data()), bytes_.size(), on_gpu_ ? 1U : 0U};
}

PackedData PackedData::slice(std::int64_t offset, std::int64_t size) const {
  PackedData part = *this;
  part.data_ = {};
  part.bytes_ = bytes_.subspan(offset, size);
  return part;
}

void PackedData::load() const {
  if (!copy_ || !data_.type) return;
  data_.pack(bytes_);
  charge_copy(bytes_.size());
}

void PackedData::store(std::int64_t size) const {
  if (!copy_ || !data_.type) return;
  data_.unpack(bytes_.first(size));
  charge_copy(size);
}

}  // namespace fabricast::client::mpi
