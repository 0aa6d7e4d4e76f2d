#pragma once

#include <functional>
#include <string>

#include "models/spec/units.hpp"

namespace fabricast {

/// Captures of up to 16 bytes need no allocation.
using Callback = std::function<void()>;

/// A thread of the simulated program, with its own stack. Only its own code may call these.
class Actor {
 public:
  /// Blocks until `wake`. If the simulation stalls first, `reason` completes the sentence that
  /// starts with the actor's name: "waits to receive tag 7 from rank 2".
  void suspend(const std::function<std::string()>& reason);
  void sleep(Duration duration);

  /// For events and other actors: resumes it at this instant. Does nothing unless it is suspended.
  void wake();
  [[nodiscard]] bool finished() const;
};

/// The clock, the event queue and the actors of one simulation, run by SimGrid's loop. Events of
/// one instant run in order of insertion, on the main stack. A process may use many engines, one
/// after another.
class Engine {
 public:
  /// Each actor's guarded stack takes two of the kernel's memory mappings.
  static constexpr int max_actors = 30'000;

  Engine();
  ~Engine();
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  [[nodiscard]] Time now() const;
  void at(Time time, Callback callback);
  void after(Duration delay, Callback callback) { at(now() + delay, std::move(callback)); }

  /// The actor starts at the present instant, and lives as long as the engine.
  Actor& spawn(std::string name, std::function<void(Actor&)> body);

  /// Runs until nothing is left to do. Throws what an event or an actor threw, or a
  /// SimulationError that says who waits for whom.
  void run();
};

}  // namespace fabricast
