// The C library's clocks, sleeps and waits with a deadline, in simulated time.
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/time.h>
#include <threads.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "sim/exec/shim/link.hpp"
#include "sim/exec/shim/rank_clock.hpp"

namespace fabricast::client {
namespace {

constexpr std::int64_t ps_per_second = 1'000'000'000'000;
/// The calendar starts at the same date in every run, so that runs repeat: 1 January 2025.
constexpr std::int64_t first_second = 1'735'689'600;

bool is_calendar(clockid_t clock) {
  return clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_TAI;
}

bool is_simulated(clockid_t clock) {
  return is_calendar(clock) || clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_RAW ||
         clock == CLOCK_MONOTONIC_COARSE || clock == CLOCK_BOOTTIME;
}

std::int64_t picoseconds(const timespec& time) {
  constexpr std::int64_t longest_seconds = 9'000'000;
  return std::clamp<std::int64_t>(time.tv_sec, -1, longest_seconds) * ps_per_second +
         time.tv_nsec * 1000;
}

/// The simulated time that a reading of this clock stands for.
std::int64_t instant_of(clockid_t clock, timespec reading) {
  if (is_calendar(clock)) reading.tv_sec -= first_second;
  return picoseconds(reading);
}

bool is_valid(const timespec* time) {
  return time != nullptr && time->tv_sec >= 0 && time->tv_nsec >= 0 && time->tv_nsec <= 999'999'999;
}

/// A thread that does not keep the rank's time sleeps in the host's. Its next reading of the clock
/// is at least the end of that sleep, or it would sleep again. Later readings are the rank's, so
/// that the host's time does not add up in them.
thread_local std::int64_t woke_at = 0;
thread_local std::int64_t last_reading = 0;

std::int64_t read_clock() {
  const std::int64_t least = std::exchange(woke_at, 0);
  return last_reading = keeps_simulated_time() ? now() : std::max(now(), least);
}

/// The reading of the host's clock once so much time has passed.
timespec host_deadline(clockid_t clock, std::int64_t length) {
  timespec time{};
  host_clock_gettime(clock, &time);
  const std::int64_t ns = time.tv_nsec + std::max<std::int64_t>(length, 0) / 1000;
  return {time.tv_sec + ns / 1'000'000'000, ns % 1'000'000'000};
}

/// The C library's own function, which the one of that name here hides.
#define HOST_FUNCTION(name) reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name))

/// Waits for another thread until a deadline of the simulated clock, which the kernel would take
/// for one that is long past. `wait` is given a deadline of the host's clock that is as far away.
/// If it returns `timed_out`, the thread has slept until the simulated one.
template <class Wait>
int wait_until(clockid_t clock, const timespec* deadline, int timed_out, const Wait& wait) {
  if (!under_simulator() || !is_simulated(clock) || !is_valid(deadline)) return wait(deadline);
  const std::int64_t end = instant_of(clock, *deadline);
  const timespec on_host = host_deadline(clock, end - std::max(now(), last_reading));
  const int result = wait(&on_host);
  if (result != timed_out) return result;
  if (keeps_simulated_time()) {
    rank_clock().sleep(end - now());
  } else {
    woke_at = end;
  }
  return result;
}

/// A condition variable does not tell its clock, but the two that it may have are decades apart.
clockid_t clock_of(const timespec* deadline) {
  return is_valid(deadline) && deadline->tv_sec < first_second / 2 ? CLOCK_MONOTONIC
                                                                   : CLOCK_REALTIME;
}

/// For the calls that return -1 and leave their error in errno.
int as_errno(int error) {
  if (error != 0) errno = error;
  return error == 0 ? 0 : -1;
}

}  // namespace

std::int64_t now() {
  RankClock& clock = rank_clock();
  if (keeps_simulated_time()) clock.read();
  return clock.now();
}

}  // namespace fabricast::client

using namespace fabricast::client;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved
extern "C" {

int clock_gettime(clockid_t clock, timespec* time) noexcept {
  if (!under_simulator() || !is_simulated(clock)) return host_clock_gettime(clock, time);
  const std::int64_t elapsed = read_clock();
  *time = {elapsed / ps_per_second + (is_calendar(clock) ? first_second : 0),
           elapsed % ps_per_second / 1000};
  return 0;
}

int gettimeofday(timeval* time, void* /*zone*/) noexcept {
  timespec exact{};
  clock_gettime(CLOCK_REALTIME, &exact);
  *time = {exact.tv_sec, exact.tv_nsec / 1000};
  return 0;
}

int timespec_get(timespec* time, int base) noexcept {
  return base == TIME_UTC && clock_gettime(CLOCK_REALTIME, time) == 0 ? base : 0;
}

time_t time(time_t* copy) noexcept {
  timespec exact{};
  clock_gettime(CLOCK_REALTIME, &exact);
  if (copy != nullptr) *copy = exact.tv_sec;
  return exact.tv_sec;
}

int clock_nanosleep(clockid_t clock, int flags, const timespec* time, timespec* left) {
  static const auto host = HOST_FUNCTION(clock_nanosleep);
  if (!under_simulator() || !is_simulated(clock) || !is_valid(time))
    return host(clock, flags, time, left);
  const bool absolute = (flags & TIMER_ABSTIME) != 0;
  if (keeps_simulated_time()) {
    sleep_for(absolute ? instant_of(clock, *time) - rank_clock().now() : picoseconds(*time));
    return 0;
  }
  if (absolute) {
    return wait_until(clock, time, 0,
                      [&](const timespec* end) { return host(clock, flags, end, left); });
  }
  const std::int64_t start = now();
  const std::int64_t length = std::min(picoseconds(*time), INT64_MAX - start);
  const int error = host(clock, flags, time, left);
  if (error == 0) woke_at = start + length;
  return error;
}

int nanosleep(const timespec* time, timespec* left) {
  return as_errno(clock_nanosleep(CLOCK_MONOTONIC, 0, time, left));
}

int usleep(useconds_t microseconds) {
  const timespec time{microseconds / 1'000'000, static_cast<long>(microseconds % 1'000'000) * 1000};
  return nanosleep(&time, nullptr);
}

unsigned sleep(unsigned seconds) {
  timespec time{seconds, 0};
  return nanosleep(&time, &time) == 0 ? 0 : static_cast<unsigned>(time.tv_sec);
}

int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                           const timespec* deadline) {
  static const auto host = HOST_FUNCTION(pthread_cond_timedwait);
  return wait_until(clock_of(deadline), deadline, ETIMEDOUT,
                    [&](const timespec* end) { return host(condition, mutex, end); });
}

int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                           const timespec* deadline) {
  static const auto host = HOST_FUNCTION(pthread_cond_clockwait);
  return wait_until(clock, deadline, ETIMEDOUT,
                    [&](const timespec* end) { return host(condition, mutex, clock, end); });
}

int pthread_mutex_clocklock(pthread_mutex_t* mutex, clockid_t clock,
                            const timespec* deadline) noexcept {
  static const auto host = HOST_FUNCTION(pthread_mutex_clocklock);
  return wait_until(clock, deadline, ETIMEDOUT,
                    [&](const timespec* end) { return host(mutex, clock, end); });
}

int pthread_mutex_timedlock(pthread_mutex_t* mutex, const timespec* deadline) noexcept {
  return pthread_mutex_clocklock(mutex, CLOCK_REALTIME, deadline);
}

int sem_clockwait(sem_t* semaphore, clockid_t clock, const timespec* deadline) {
  static const auto host = HOST_FUNCTION(sem_clockwait);
  return as_errno(wait_until(clock, deadline, ETIMEDOUT, [&](const timespec* end) {
    return host(semaphore, clock, end) == 0 ? 0 : errno;
  }));
}

int sem_timedwait(sem_t* semaphore, const timespec* deadline) {
  return sem_clockwait(semaphore, CLOCK_REALTIME, deadline);
}

int cnd_timedwait(cnd_t* condition, mtx_t* mutex, const timespec* deadline) {
  static const auto host = HOST_FUNCTION(cnd_timedwait);
  return wait_until(CLOCK_REALTIME, deadline, thrd_timedout,
                    [&](const timespec* end) { return host(condition, mutex, end); });
}

int mtx_timedlock(mtx_t* mutex, const timespec* deadline) {
  static const auto host = HOST_FUNCTION(mtx_timedlock);
  return wait_until(CLOCK_REALTIME, deadline, thrd_timedout,
                    [&](const timespec* end) { return host(mutex, end); });
}

/// See include/fabricast_program.h.
void fabricast_compute(double seconds) {
  const Entry entry("fabricast_compute");
  const bool in_range = seconds >= 0 && seconds < 1e6;  // Not so for a NaN.
  if (!in_range) fail("the time must be from 0 to a million seconds");
  charge_compute(static_cast<std::int64_t>(seconds * 1e12));
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
