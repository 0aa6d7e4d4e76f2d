#pragma once

#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "sim/engine/event_queue.hpp"
#include "sim/engine/simgrid_loop.hpp"

namespace fabricast {

class Engine;

/// A thread of the simulated program, with its own stack. Only its own code may call these.
/// When a simulation fails they throw, to unwind that stack: `catch (...)` must rethrow.
class Actor {
 public:
  /// Blocks until `wake`. If the simulation stalls first, `reason` completes the sentence that
  /// starts with the actor's name: "waits to receive tag 7 from rank 2".
  void suspend(const std::function<std::string()>& reason);
  /// Blocks until `ready`, which is asked now and after each `wake`. Asking needs no switch to this
  /// actor's stack, so it costs far less than a loop around `suspend`.
  void suspend_until(const std::function<bool()>& ready,
                     const std::function<std::string()>& reason);
  void sleep(Duration duration, TimeCategory category = categories::idle);

  /// For events and other actors: resumes it at this instant. Does nothing unless it is suspended.
  void wake();
  [[nodiscard]] bool finished() const { return finished_; }

 private:
  friend class Engine;

  Actor(Engine& engine, std::string name, std::function<void(Actor&)> body);
  void live();
  void block();
  void unblock();
  bool resume();

  Engine& engine_;
  std::string name_;
  std::function<void(Actor&)> body_;
  SimgridThread thread_;
  CriticalPath critical_path_;  // This is the path of whatever last resumed it.
  // These two are set while it is suspended, the second only by `suspend_until`.
  const std::function<std::string()>* reason_ = nullptr;
  const std::function<bool()>* ready_ = nullptr;
  bool awaits_wake_ = false;
  bool started_ = false;
  bool blocked_ = false;
  bool finished_ = false;
};

/// Something that moves between events, as flows do, and whose next step any event may change.
/// The engine asks for that step afresh at each instant, so no stale event is ever queued.
class FluidModel {
 public:
  virtual ~FluidModel() = default;

  /// Runs once the events and actors of an instant have nothing left to do. Returns the time of
  /// the next step, if there is one.
  virtual std::optional<Time> settle() = 0;
  /// Runs at that time, before its events.
  virtual void step() = 0;
  /// Whether SimGrid's own models move it, so that SimGrid has to see every instant.
  [[nodiscard]] virtual bool runs_in_simgrid() const { return false; }
};

/// Something with far too many events of its own for the engine's queue, as packets have. It runs
/// them by itself, but never past the engine's next instant.
class PacketModel {
 public:
  virtual ~PacketModel() = default;

  /// Runs up to `limit`, if there is one, or until it has something to tell. Returns the time at
  /// which it has stopped, or nothing if no one waits for it.
  virtual std::optional<Time> run_until(std::optional<Time> limit) = 0;
  /// Runs at that time, before its events.
  virtual void step() = 0;
};

/// The clock, the event queue and the actors of one simulation, run by SimGrid's loop. Events of
/// one instant run in order of insertion, on the main stack. A process may use many engines, one
/// after another.
class Engine : private SimgridLoopClient {
 public:
  /// Each actor's guarded stack takes two of the kernel's memory mappings.
  static constexpr int max_actors = 30'000;

  Engine();
  ~Engine() override;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  [[nodiscard]] Time now() const { return events_.now(); }
  /// Throws a SimulationError for a time beyond the clock's range, about 46 days.
  void at(Time time, Callback callback, TimeCategory category = categories::software) {
    push(time, std::move(callback), CriticalPath(critical_path()), category);
  }
  void after(Duration delay, Callback callback, TimeCategory category = categories::software) {
    at(now() + delay, std::move(callback), category);
  }
  /// At the end of a critical path that already accounts for the wait.
  void at(CriticalPath critical_path, Callback callback) {
    const Time time = critical_path.end();
    push(time, std::move(callback), std::move(critical_path), categories::software);
  }
  /// At this instant, for a callback that adopts a critical path of its own.
  void at_once(Callback callback) {
    push(now(), std::move(callback), CriticalPath(critical_path_), categories::software);
  }
  [[nodiscard]] std::uint64_t events_scheduled() const { return events_scheduled_; }
  /// An event that does not keep the run going: it is dropped if all else is over before then.
  void in_background(Time time, Callback callback) {
    background_.emplace(time, std::move(callback));
  }
  /// Says whether something waits for such an event, so that the run has to go on until then.
  void await_background(bool waiting) { awaits_background_ = waiting; }

  /// The critical path up to the running event or actor; after the run, up to its last event.
  const CriticalPath& critical_path() {
    if (now() > critical_path_.end()) critical_path_.add({category_, now() - critical_path_.end()});
    return critical_path_;
  }
  /// For a caller that knows the causes of this instant better. The critical path must end now.
  void adopt(CriticalPath critical_path) { critical_path_ = std::move(critical_path); }

  /// The actor starts at the present instant, and lives as long as the engine.
  Actor& spawn(std::string name, std::function<void(Actor&)> body);

  /// An engine has at most one fluid model at a time.
  void attach(FluidModel& fluid_model);
  void detach_fluid_model() { fluid_model_ = nullptr; }
  /// The model must live for as long as the engine runs.
  void attach(PacketModel& packet_model) { packet_model_ = &packet_model; }

  /// `tick` runs between events, about once in a thousand. It must not touch the simulation, but
  /// may end it by throwing.
  void watch(Callback tick) { tick_ = std::move(tick); }

  /// Runs until nothing is left to do. Throws what an event or an actor threw, or a
  /// SimulationError that says who waits for whom. A failed engine stays failed.
  void run();

 private:
  friend class Actor;
  friend class Alarm;

  std::optional<Duration> plan_turn() noexcept override;
  void take_turn(Duration elapsed) noexcept override;
  void push(Time time, Callback&& callback, CriticalPath&& critical_path, TimeCategory category);
  std::optional<Time> next_instant();
  std::optional<Time> run_packets(std::optional<Time> next);
  void run_instant(Time time);
  bool resume_actors();
  bool unwind_actors();
  [[nodiscard]] std::string describe_stall() const;

  EventQueue events_;
  std::multimap<Time, Callback> background_;
  bool awaits_background_ = false;
  CriticalPath critical_path_;
  TimeCategory category_ =
      categories::software;  ///< For the time since the end of `critical_path_`.
  std::vector<std::unique_ptr<Actor>> actors_;
  std::vector<Actor*> unblocked_;  // These may run once the events of this instant have.
  int unfinished_actors_ = 0;
  FluidModel* fluid_model_ = nullptr;
  std::optional<Time> fluid_model_step_;
  PacketModel* packet_model_ = nullptr;
  std::exception_ptr failure_;
  Callback tick_;
  std::uint64_t events_scheduled_ = 0;
  std::uint64_t events_run_ = 0;
  std::uint64_t cancelled_events_ = 0;  ///< These are still queued, but do not keep the run going.
};

}  // namespace fabricast
