#include "sim/exec/shim/link.hpp"

#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <utility>

#include "sim/exec/protocol/channel.hpp"
#include "sim/exec/shim/rank_clock.hpp"

namespace fabricast::client {
namespace {

constexpr std::int64_t poll_time = 100'000;

struct Link {
  wire::SharedPage* page = nullptr;
  wire::SharedMemory* shared = nullptr;
  int pipe = -1;
  std::optional<wire::Channel> channel;
  bool greeted = false;
  bool forked = false;
  wire::Reply::Kind serving = wire::Reply::answer;  // What it is doing for the simulator.
  pthread_t thread{};                               // The one that made the latest call.
  int depth = 0;
  std::int64_t unreported_calls = 0;
  std::vector<std::byte> outgoing;
  std::size_t last_frame = 0;  // Where it starts in `outgoing`.
  std::vector<std::byte> answer;
  std::vector<wire::BufferCopy> copies;  // To make when it next waits.
  std::uint64_t requests = 0;

  std::int64_t vain_polls = 0;
  std::int64_t polling_since = 0;
  std::int64_t next_poll = 0;
};

bool end_turn(const Link& link) {
  std::atomic<std::uint32_t>& is_own_turn = link.shared->is_ranks_turn;
  is_own_turn = 0;
  while (write(link.pipe, "", 1) < 0)
    if (errno != EINTR) return false;
  while (is_own_turn == 0) {
    const timespec patience{10, 0};
    if (syscall(SYS_futex, &is_own_turn, FUTEX_WAIT, 0, &patience) == 0) continue;
    // A rank whose parent has left it is not killed with the simulator.
    if (pollfd end{link.pipe, 0, 0}; errno == ETIMEDOUT && poll(&end, 1, 0) > 0) return false;
  }
  return true;
}

Link* open_link() {
  auto* link = new Link;  // Never freed: the program's own exit handlers may still call.
  const char* pipe = std::getenv(wire::pipe_variable);
  const char* page = std::getenv(wire::page_variable);
  if (pipe == nullptr || page == nullptr) return link;
  void* mapped = mmap(nullptr, sizeof(wire::SharedMemory), PROT_READ | PROT_WRITE, MAP_SHARED,
                      std::atoi(page), 0);
  if (mapped == MAP_FAILED) return link;
  link->shared = static_cast<wire::SharedMemory*>(mapped);
  link->page = &link->shared->page;
  link->pipe = std::atoi(pipe);
  link->channel.emplace(*link->shared, [link] { return end_turn(*link); });
  link->thread = pthread_self();
  // Under a wrapper script, the simulator's death has to be handed down.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  rank_clock().start(*link->page);
  return link;
}

Link& link() {
  static Link* const the_link = open_link();
  return *the_link;
}

/// A rank's child must not hold its pipe open, by which the simulator sees that the rank has ended.
void leave_link_to_parent() {
  Link& self = link();
  if (self.greeted && !std::exchange(self.forked, true)) close(std::exchange(self.pipe, -1));
}

[[gnu::constructor]] void on_load() {
  link();
  pthread_atfork(nullptr, nullptr, leave_link_to_parent);
}

[[gnu::destructor]] void say_goodbye() {
  if (!link().greeted || link().forked || link().depth > 0) return;
  rank_clock().pause();
  link().copies.clear();
  call_simulator(wire::CatchUp{});
}

[[noreturn]] void lose_simulator() { _exit(EXIT_FAILURE); }

void append(std::span<const std::byte> bytes) {
  link().outgoing.insert(link().outgoing.end(), bytes.begin(), bytes.end());
}

void send(std::span<const std::byte> bytes) {
  if (!link().channel->write(bytes)) lose_simulator();
}

void receive(std::span<std::byte> into) {
  if (!link().channel->read(into)) lose_simulator();
}

void end_function(bool returned) {
  std::fflush(stdout);
  send(std::as_bytes(std::span(&returned, 1)));
  // The simulator ends the run.
  if (std::byte never{}; !returned) receive({&never, 1});
}

// NOLINTBEGIN(performance-no-int-to-ptr): the simulator hands back the rank's own addresses
void copy_buffers_out(Link& self) {
  wire::SharedMemory& shared = *self.shared;
  for (const wire::BufferCopy& copy : self.copies) {
    std::memcpy(&shared.copied_bytes[copy.place], reinterpret_cast<void*>(copy.address),
                copy.valid);
    shared.copies[shared.copies_made++] = copy;
  }
  self.copies.clear();
}

void copy_buffers_back(wire::SharedMemory& shared) {
  for (const auto& copy : std::span(shared.copies).first(std::exchange(shared.copies_made, 0))) {
    if (copy.changed)
      std::memcpy(reinterpret_cast<void*>(copy.address), &shared.copied_bytes[copy.place],
                  copy.valid);
  }
}

void serve(const wire::Reply& reply) {
  Link& self = link();
  const std::span memory(reinterpret_cast<std::byte*>(reply.address), reply.size);
  self.serving = reply.kind;
  if (reply.kind == wire::Reply::end_process) std::exit(EXIT_SUCCESS);
  if (reply.kind == wire::Reply::read_memory) {
    send(memory);
  } else if (reply.kind == wire::Reply::write_memory) {
    receive(memory);
  } else if (reply.kind == wire::Reply::run_function) {
    copy_buffers_back(*self.shared);
    rank_clock().set(reply.now);
    reinterpret_cast<void (*)(void*)>(reply.function)(memory.data());
    end_function(true);
  } else {
    copy_buffers_back(*self.shared);
    std::vector<std::byte> operand(reply.size);
    receive(operand);
    (*reinterpret_cast<const ReduceFunction*>(reply.function))(operand, memory);
    end_function(true);
  }
  self.serving = wire::Reply::answer;
}
// NOLINTEND(performance-no-int-to-ptr)

}  // namespace

bool under_simulator() { return link().page != nullptr; }

bool keeps_simulated_time() {
  return under_simulator() && link().depth == 0 && !link().forked &&
         pthread_equal(link().thread, pthread_self()) != 0;
}

wire::SharedPage& shared_page() {
  if (under_simulator()) return *link().page;
  std::fputs("This program uses Fabricast's libraries; run it with fabricast exec.\n", stderr);
  std::exit(2);
}

Entry::Entry(const char* name) {
  wire::SharedPage& shared = shared_page();
  Link& self = link();
  if (self.serving == wire::Reply::run_function) end_function(false);
  if (self.serving == wire::Reply::end_process) {
    // A handler of `exit` has called the library, which can do nothing more.
    std::fflush(nullptr);
    _exit(EXIT_SUCCESS);
  }
  if (self.depth++ > 0) return;
  rank_clock().pause();
  self.thread = pthread_self();
  if (std::strncmp(shared.call.data(), name, shared.call.size() - 1) != 0) {
    std::strncpy(shared.call.data(), name, shared.call.size() - 1);
    self.unreported_calls = 0;
  }
  shared.inside_call = true;
  ++self.unreported_calls;
  if (std::exchange(self.greeted, true)) return;
  // Its own children are ordinary processes.
  unsetenv(wire::pipe_variable);
  fcntl(self.pipe, F_SETFD, FD_CLOEXEC);
  call_simulator(wire::Hello{getpid()});
}

Entry::~Entry() {
  if (--link().depth > 0) return;
  link().page->inside_call = false;
  rank_clock().resume();
}

void post_bytes(std::uint32_t code, std::span<const std::byte> request,
                std::span<const std::byte> payload) {
  Link& self = link();
  wire::Frame frame = rank_clock().settle();
  frame.code = code;
  frame.size = static_cast<std::uint32_t>(request.size());
  frame.payload = payload.size();
  frame.calls = std::exchange(self.unreported_calls, 0);
  frame.call = self.page->call;
  self.last_frame = self.outgoing.size();
  append(std::as_bytes(std::span(&frame, 1)));
  append(request);
  append(payload);
}

void share_buffer(const wire::Memory& buffer, BufferUse use) {
  constexpr std::size_t largest = 8192;
  if (buffer.on_gpu != 0) return;  // Streams reach that memory by a way of their own.
  Link& self = link();
  const std::uint32_t place =
      self.copies.empty() ? 0 : self.copies.back().place + self.copies.back().size;
  const auto overlaps = [&](const wire::BufferCopy& copy) {
    return copy.address < buffer.address + buffer.size && buffer.address < copy.address + copy.size;
  };
  if (buffer.size == 0 || buffer.size > largest ||
      self.copies.size() == self.shared->copies.size() ||
      place + buffer.size > self.shared->copied_bytes.size() ||
      std::ranges::any_of(self.copies, overlaps))
    return;
  const auto size = static_cast<std::uint32_t>(buffer.size);
  self.copies.push_back({buffer.address, size, place, use == BufferUse::input ? size : 0});
}

std::span<const std::byte> await_answer() {
  Link& self = link();
  if (self.serving == wire::Reply::reduce) end_function(false);
  // So that the ranks' lines come in the order of simulated time.
  std::fflush(stdout);
  self.outgoing[self.last_frame + offsetof(wire::Frame, awaits_answer)] = std::byte{1};
  copy_buffers_out(self);
  send(self.outgoing);
  self.outgoing.clear();
  wire::Reply reply;
  while (true) {
    receive(std::as_writable_bytes(std::span(&reply, 1)));
    if (reply.kind == wire::Reply::answer) break;
    serve(reply);
  }
  self.answer.resize(reply.size);
  receive(self.answer);
  copy_buffers_back(*self.shared);
  rank_clock().set(reply.now);
  return self.answer;
}

void fail(std::string_view reason) {
  const Entry entry(shared_page().call.data());
  std::fflush(nullptr);
  link().copies.clear();
  call_simulator(wire::Fail{}, std::as_bytes(std::span(reason)));
  lose_simulator();
}

std::uint64_t new_request() {
  poll_succeeded();
  return ++link().requests;
}

std::vector<wire::Completion> await(std::span<const std::uint64_t> requests,
                                    wire::Await::Until until) {
  post(wire::Await{until}, std::as_bytes(requests));
  const std::span<const std::byte> payload = await_answer().subspan(sizeof(wire::Nothing));
  std::vector<wire::Completion> done(payload.size() / sizeof(wire::Completion));
  std::copy(payload.begin(), payload.end(), reinterpret_cast<std::byte*>(done.data()));
  if (!done.empty()) poll_succeeded();
  return done;
}

bool poll_is_due() {
  Link& self = link();
  RankClock& clock = rank_clock();
  if (self.vain_polls++ == 0) self.polling_since = self.next_poll = clock.now();
  // After two million in vain, polls get slower, so that an endless loop soon tries the
  // simulator's patience.
  const std::int64_t doublings = std::clamp<std::int64_t>((self.vain_polls >> 13U) - 255, 0, 20);
  clock.spend(poll_time << doublings);
  if (clock.now() < self.next_poll) return false;
  self.next_poll = clock.now() + (clock.now() - self.polling_since) / 100;
  return true;
}

void poll_succeeded() { link().vain_polls = 0; }

void sleep_for(std::int64_t time) {
  RankClock& clock = rank_clock();
  if (!link().greeted) {
    clock.sleep(time);
    return;
  }
  const Entry entry("sleep");
  clock.sleep(time);
  call_simulator(wire::CatchUp{.idle = link().vain_polls > 0 ? 1U : 0U});
}

void charge_compute(std::int64_t time) { rank_clock().compute(time); }

void charge_copy(std::size_t bytes) {
  rank_clock().spend(
      static_cast<std::int64_t>(static_cast<double>(bytes) * shared_page().copy_time));
}

}  // namespace fabricast::client
