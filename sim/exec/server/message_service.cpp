#include <fmt/core.h>

#include <algorithm>

#include "sim/exec/protocol/files.hpp"
#include "sim/exec/server/services.hpp"

namespace fabricast {
namespace {

/// Takes a message of any length, and keeps what fits. The rank's library reports the excess.
class ClippedMemory final : public AddressSpace {
 public:
  explicit ClippedMemory(const Buffer& room) : room_(room) {}

  Buffer buffer() { return {room_.place, gibibytes(1 << 20), this}; }

  void read(Bytes offset, std::span<std::byte> into) const override {
    room_.space->read(room_.offset + offset, into.first(fitting(offset, into.size())));
  }
  void write(Bytes offset, std::span<const std::byte> from) override {
    room_.space->write(room_.offset + offset, from.first(fitting(offset, from.size())));
  }
  void reduce(kernels::Reduction reduction, Bytes offset,
              std::span<const std::byte> from) override {
    room_.space->reduce(reduction, room_.offset + offset, from.first(fitting(offset, from.size())));
  }

 private:
  [[nodiscard]] std::size_t fitting(Bytes offset, std::size_t size) const {
    return std::min<std::size_t>(size, std::max(room_.size - offset, Bytes(0)).count());
  }

  Buffer room_;
};

void receive(RankServer& server, const wire::Receive& request) {
  const auto memory = std::make_shared<ClippedMemory>(server.buffer(request.memory));
  const Request pending = server.rank().start_receive(memory->buffer(), request.peer, request.tag,
                                                      &communicator_of(server, request.among));
  // The mailbox holds the request until the message is in, and so the request holds the memory.
  pending->story = [memory, story = std::move(pending->story)] { return story(); };
  server.keep(request.id, pending);
}

wire::Probe::Answer probe(RankServer& server, const wire::Probe& request) {
  Rank& rank = server.rank();
  const Request pending =
      rank.start_probe(request.peer, request.tag, &communicator_of(server, request.among));
  pending->name = server.call();
  if (request.blocking != 0) rank.wait(pending);
  if (!pending->done) {
    server.polled_in_vain(
        [&] { return fmt::format("is in {} and {}", server.call(), pending->story()); });
    rank.cancel(pending);
    return {};
  }
  const Status& status = pending->status;
  return {1, {0, status.source, status.tag, static_cast<std::uint64_t>(status.size.count())}};
}

void access_file(RankServer& server, const wire::AccessFile& request) {
  server.keep(request.id, server.rank().start("file access", [&](Callback done) {
    server.run().options().access_file(server.rank().id(), request.writes != 0, Bytes(request.size),
                                       std::move(done));
  }));
}

}  // namespace

void serve_messages(RankServer& server) {
  server.on<wire::Send>([&server](const wire::Send& request) {
    const auto send = request.synchronous != 0 ? &Rank::start_synchronous_send : &Rank::start_send;
    server.keep(request.id,
                (server.rank().*send)(server.buffer(request.memory), request.peer, request.tag,
                                      &communicator_of(server, request.among)));
  });
  server.on<wire::Receive>([&server](const wire::Receive& request) { receive(server, request); });
  server.on<wire::Probe>([&server](const wire::Probe& request) { return probe(server, request); });
  server.on<wire::AccessFile>(
      [&server](const wire::AccessFile& request) { access_file(server, request); });
  server.on<wire::Cancel>(
      [&server](const wire::Cancel& request) { server.rank().cancel(server.pending(request.id)); });
}

}  // namespace fabricast
