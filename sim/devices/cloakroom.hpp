#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace fabricast {

/// Holds the state of work in flight, so that an event captures a number and allocates nothing.
template <class T>
class Cloakroom {
 public:
  using Ticket = std::uint32_t;

  Ticket put(T value) {
    if (free_.empty()) {
      slots_.push_back(std::move(value));
      return static_cast<Ticket>(slots_.size() - 1);
    }
    const Ticket ticket = free_.back();
    free_.pop_back();
    slots_[ticket] = std::move(value);
    return ticket;
  }

  T& operator[](Ticket ticket) { return slots_[ticket]; }

  T take(Ticket ticket) {
    free_.push_back(ticket);
    return std::move(slots_[ticket]);
  }

 private:
  std::vector<T> slots_;
  std::vector<Ticket> free_;
};

}  // namespace fabricast
