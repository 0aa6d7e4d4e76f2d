#include "sim/exec/server/gpu/gpu_buffer.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/error.hpp"
#include "base/quantity_text.hpp"

namespace fabricast {
namespace {

constexpr Bytes largest_piece = mebibytes(1);

[[noreturn]] void memory_file_failed() {
  throw SimulationError(fmt::format(
      "the GPUs' buffers cannot be kept in this computer's memory: {}; use smaller ones",
      std::strerror(errno)));
}

/// Repeats pread or pwrite, which may stop short.
template <class Byte, class Call>
void transfer_whole(Call call, int descriptor, Bytes offset, std::span<Byte> bytes) {
  for (std::int64_t done = 0; done < std::ssize(bytes);) {
    const ssize_t more =
        call(descriptor, bytes.data() + done, bytes.size() - done, offset.count() + done);
    if (more <= 0) memory_file_failed();
    done += more;
  }
}

}  // namespace

MemoryFile::MemoryFile() {
  if (rlimit size{}; getrlimit(RLIMIT_FSIZE, &size) != 0 || size.rlim_cur != RLIM_INFINITY) return;
  descriptor_ = memfd_create("fabricast-gpus", 0);
  if (descriptor_ < 0 || ftruncate(descriptor_, std::int64_t{1} << 62) != 0) memory_file_failed();
}

MemoryFile::~MemoryFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

void MemoryFile::read(Bytes offset, std::span<std::byte> into) const {
  transfer_whole(pread, descriptor_, offset, into);
}

void MemoryFile::write(Bytes offset, std::span<const std::byte> from) const {
  transfer_whole(pwrite, descriptor_, offset, from);
}

void MemoryFile::clear(Bytes offset, Bytes size) const {
  if (hole_at(offset, size) == size) return;
  constexpr int mode = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
  if (fallocate(descriptor_, mode, offset.count(), size.count()) != 0) memory_file_failed();
}

Bytes MemoryFile::hole_at(Bytes offset, Bytes most) const {
  const off_t data = lseek(descriptor_, offset.count(), SEEK_DATA);
  if (data < 0 && errno != ENXIO) memory_file_failed();
  return data < 0 ? most : std::min(Bytes(data) - offset, most);
}

/// The other half is for the copies that NCCL's calls hold while they run.
void MemoryFile::require_room(Bytes size) const {
  struct stat status {};
  if (size <= largest_piece || fstat(descriptor_, &status) != 0) return;
  const Bytes needed = Bytes(status.st_blocks * S_BLKSIZE) + size;
  if (needed <= Bytes(sysconf(_SC_PHYS_PAGES) / 2 * sysconf(_SC_PAGESIZE))) return;
  throw SimulationError(
      fmt::format("the GPUs' buffers would hold {} of data, which is more than half of this "
                  "computer's memory; use smaller buffers, or leave them zero, which takes none",
                  spec::to_text(needed)));
}

GpuBuffer GpuBuffer::block(int index, int blocks) const {
  const std::int64_t length = size().count() / blocks;
  return {buffer_.slice(Bytes(index * length), Bytes(length)), file_};
}

/// The pieces grow while the data goes on, so that a lone page costs no more than its own copy.
SparseBytes GpuBuffer::read() const {
  constexpr Bytes page = SparseBytes::page;
  SparseBytes bytes(size());
  std::vector<std::byte> piece;
  Bytes length = page;
  for (Bytes at; at < size(); at += Bytes(std::ssize(piece))) {
    if (file_ != nullptr) {
      const Bytes hole = file_->hole_at(buffer_.offset + at, size() - at);
      if (at + hole == size()) break;
      at += Bytes(hole.count() / page.count() * page.count());
      if (hole >= page) length = page;
    }
    piece.resize(std::min(length, size() - at).count());
    if (file_ != nullptr) {
      file_->read(buffer_.offset + at, piece);
    } else {
      buffer_.space->read(buffer_.offset + at, piece);
    }
    bytes.append(at, piece);
    length = std::min(length + length, largest_piece);
  }
  return bytes;
}

SparseBytes GpuBuffer::carry(Hardware& hardware) const {
  SparseBytes bytes = read();
  if (size() > Bytes(0) && hardware.carry(std::uint64_t{0}) != 0) bytes.corrupt();
  return bytes;
}

void GpuBuffer::write(const SparseBytes& bytes) const {
  if (file_ != nullptr) file_->require_room(bytes.held_size());
  Bytes end;
  bytes.for_each_run([&](Bytes start, std::span<const std::byte> run) {
    fill(end, start, std::byte{0});
    write(start, run);
    end = start + Bytes(std::ssize(run));
  });
  fill(end, size(), std::byte{0});
}

void GpuBuffer::fill(std::byte value) const {
  if (file_ != nullptr && value != std::byte{0}) file_->require_room(size());
  fill(Bytes(0), size(), value);
}

void GpuBuffer::write(Bytes start, std::span<const std::byte> bytes) const {
  if (file_ != nullptr) return file_->write(buffer_.offset + start, bytes);
  buffer_.space->write(buffer_.offset + start, bytes);
}

void GpuBuffer::fill(Bytes start, Bytes end, std::byte value) const {
  if (start == end) return;
  if (file_ != nullptr && value == std::byte{0})
    return file_->clear(buffer_.offset + start, end - start);
  const std::vector piece(std::min(end - start, largest_piece).count(), value);
  for (Bytes at = start; at < end; at += largest_piece)
    write(at, std::span(piece).first(std::min(largest_piece, end - at).count()));
}

}  // namespace fabricast
