#include "sim/engine/engine.hpp"

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

#include "base/error.hpp"
#include "base/quantity_text.hpp"

namespace fabricast {
namespace {

/// Durations saturate here, so a time that reaches it is no longer true.
constexpr Time end_of_time{Duration(4'000'000'000'000'000'000)};

constexpr std::uint64_t events_between_ticks = 1024;

void require_in_range(Time time) {
  if (time < end_of_time) return;
  throw SimulationError(
      "the simulated time passes the clock's limit of about 46 days; "
      "check the sizes, bandwidths and durations for a wrong unit");
}

/// Unwinds an actor's stack. It is no std::exception, so that ordinary handlers let it pass.
struct SimulationEnded {};

}  // namespace

Actor::Actor(Engine& engine, std::string name, std::function<void(Actor&)> body)
    : engine_(engine), name_(std::move(name)), body_(std::move(body)) {}

void Actor::suspend(const std::function<std::string()>& reason) {
  reason_ = &reason;
  awaits_wake_ = true;
  block();
}

void Actor::suspend_until(const std::function<bool()>& ready,
                          const std::function<std::string()>& reason) {
  if (ready()) return;
  ready_ = &ready;
  suspend(reason);
}

void Actor::sleep(Duration duration, TimeCategory category) {
  engine_.after(
      duration, [this] { unblock(); }, category);
  block();
}

void Actor::wake() {
  if (!std::exchange(awaits_wake_, false)) return;
  engine_.at(engine_.now(), [this] { unblock(); });
}

void Actor::live() {
  engine_.adopt(critical_path_);
  try {
    if (!engine_.failure_) body_(*this);
  } catch (...) {
    if (!engine_.failure_) engine_.failure_ = std::current_exception();
  }
  awaits_wake_ = false;
  finished_ = true;
  --engine_.unfinished_actors_;
}

void Actor::block() {
  if (!engine_.failure_) {
    blocked_ = true;
    thread_.block();
    engine_.adopt(critical_path_);
  }
  if (engine_.failure_) throw SimulationEnded();
}

void Actor::unblock() {
  critical_path_ = engine_.critical_path();
  engine_.unblocked_.push_back(this);
}

/// Hands it to SimGrid to run, and returns true, unless what it waits for is still not ready.
bool Actor::resume() {
  if (ready_ != nullptr && !engine_.failure_ && !(*ready_)()) {
    awaits_wake_ = true;
    return false;
  }
  ready_ = nullptr;
  blocked_ = false;
  if (std::exchange(started_, true)) {
    thread_.unblock();
  } else {
    thread_.start([this] { live(); });
  }
  return true;
}

Engine::Engine() = default;
Engine::~Engine() = default;

void Engine::push(Time time, Callback&& callback, CriticalPath&& critical_path,
                  TimeCategory category) {
  require_in_range(time);
  if (time < now()) throw std::logic_error("an event was scheduled in the past");
  ++events_scheduled_;
  Event& event = events_.add(time);
  event.callback = std::move(callback);
  event.critical_path = std::move(critical_path);
  event.category = category;
}

Actor& Engine::spawn(std::string name, std::function<void(Actor&)> body) {
  if (unfinished_actors_ == max_actors) {
    throw SimulationError(
        fmt::format("cannot start {}: at most {} actors can run at once", name, max_actors));
  }
  Actor* actor = actors_.emplace_back(new Actor(*this, std::move(name), std::move(body))).get();
  ++unfinished_actors_;
  // SimGrid hears of the actor only inside `run`, so an engine that never runs leaves no trace.
  at(now(), [actor] { actor->unblock(); });
  return *actor;
}

void Engine::attach(FluidModel& fluid_model) {
  if (fluid_model_ != nullptr) throw std::logic_error("an engine can drive only one fluid model");
  fluid_model_ = &fluid_model;
}

void Engine::run() {
  run_simgrid_loop(*this);
  if (failure_) std::rethrow_exception(failure_);
}

std::optional<Duration> Engine::plan_turn() noexcept {
  fluid_model_step_.reset();
  if (!failure_) {
    try {
      // Instants in which SimGrid has nothing to do need no turn of its loop.
      while (const auto next = next_instant()) {
        if (fluid_model_ != nullptr && fluid_model_->runs_in_simgrid()) return *next - now();
        run_instant(*next);
        if (resume_actors()) return Duration();
      }
      if (unfinished_actors_ > 0) throw SimulationError(describe_stall());
    } catch (...) {
      failure_ = std::current_exception();
    }
  }
  if (failure_ && unwind_actors()) return Duration();
  return std::nullopt;
}

std::optional<Time> Engine::next_instant() {
  if (!events_.has_due() && fluid_model_ != nullptr) fluid_model_step_ = fluid_model_->settle();
  if (events_.has_due()) return now();
  auto next = events_.next_time();
  const bool is_over = events_scheduled_ - events_run_ == cancelled_events_ && !fluid_model_step_ &&
                       (background_.empty() || !awaits_background_);
  if (fluid_model_step_ && (!next || *fluid_model_step_ < *next)) next = fluid_model_step_;
  if (const std::optional<Time> stop =
          packet_model_ == nullptr ? std::nullopt : run_packets(next)) {
    next = stop;
  } else if (is_over) {
    return std::nullopt;
  }
  if (!background_.empty() && (next ? background_.begin()->first <= *next : awaits_background_)) {
    auto event = background_.extract(background_.begin());
    next = std::max(event.key(), now());
    at(*next, std::move(event.mapped()), categories::idle);
  }
  if (next) require_in_range(*next);
  return next;
}

std::optional<Time> Engine::run_packets(std::optional<Time> next) {
  if (!background_.empty() && (!next || background_.begin()->first < *next))
    next = std::max(now(), background_.begin()->first);
  const std::optional<Time> stop = packet_model_->run_until(next);
  // A long stretch of packets may have had no event of the engine's.
  constexpr Duration long_stretch = microseconds(10);
  if (tick_ && stop && *stop - now() > long_stretch) tick_();
  return stop;
}

void Engine::take_turn(Duration elapsed) noexcept {
  if (failure_) return;
  try {
    run_instant(now() + elapsed);
    resume_actors();
  } catch (...) {
    failure_ = std::current_exception();
  }
}

void Engine::run_instant(Time time) {
  events_.advance_to(time);
  if (std::exchange(fluid_model_step_, std::nullopt) == now()) fluid_model_->step();
  if (packet_model_ != nullptr) packet_model_->step();
  while (events_.has_due()) {
    Event event = events_.pop_due();
    critical_path_ = std::move(event.critical_path);
    category_ = event.category;
    event.callback();
    if (++events_run_ % events_between_ticks == 0 && tick_) tick_();
  }
}

/// Returns whether any actor will run.
bool Engine::resume_actors() {
  bool any = false;
  for (Actor* actor : unblocked_) any |= actor->resume();
  unblocked_.clear();
  return any;
}

/// Returns whether any actor had to be resumed for it.
bool Engine::unwind_actors() {
  bool any = false;
  for (const auto& actor : actors_) {
    if (actor->blocked_) any = actor->resume();
  }
  return any;
}

std::string Engine::describe_stall() const {
  constexpr int max_named = 8;
  std::string text = fmt::format("deadlock at {}", spec::to_text(now().since_start()));
  int named = 0;
  for (const auto& actor : actors_) {
    if (!actor->awaits_wake_) continue;
    text += fmt::format("{} {} {}", named == 0 ? ':' : ';', actor->name_, (*actor->reason_)());
    if (++named == max_named) break;
  }
  if (unfinished_actors_ > named) text += fmt::format("; and {} more", unfinished_actors_ - named);
  return text;
}

}  // namespace fabricast
