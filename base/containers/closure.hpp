#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <new>
#include <type_traits>
#include <utility>

#include "base/containers/small_blocks.hpp"

namespace fabricast {

/// The captures of a closure that do not fit inside it.
struct SharedCaptures : SmallObject {
  virtual ~SharedCaptures() = default;
  int owners = 1;
};

/// Like a `std::function<void(Arguments...)>`, but its copies may share their captures, so a
/// `mutable` lambda should run only once. Protocols wrap callbacks in callbacks, and
/// `std::function` would copy the whole nest at each step. Plain captures of up to 16 bytes need no
/// allocation.
template <class... Arguments>
class Closure {
 public:
  Closure() = default;
  Closure(std::nullptr_t) {}
  template <class Code>
    requires(!std::is_same_v<Code, Closure> && std::is_invocable_v<Code&, Arguments...>)
  Closure(Code code) {
    if constexpr (std::is_same_v<Code, std::function<void(Arguments...)>>) {
      if (!code) return;
    }
    if constexpr (std::is_trivially_copyable_v<Code> && sizeof(Code) <= sizeof(Plain)) {
      new (plain_.data()) Code(code);
      call_ = [](const Closure& self, Arguments&&... arguments) {
        (*std::launder(reinterpret_cast<Code*>(self.plain_.data())))(
            std::forward<Arguments>(arguments)...);
      };
    } else {
      shared_ = new Shared<Code>(std::move(code));
      call_ = [](const Closure& self, Arguments&&... arguments) {
        static_cast<Shared<Code>*>(self.shared_)->code(std::forward<Arguments>(arguments)...);
      };
    }
  }
  Closure(const Closure& other) noexcept
      : plain_(other.plain_), call_(other.call_), shared_(other.shared_) {
    if (shared_ != nullptr) ++shared_->owners;
  }
  Closure(Closure&& other) noexcept
      : plain_(other.plain_),
        call_(std::exchange(other.call_, nullptr)),
        shared_(std::exchange(other.shared_, nullptr)) {}
  Closure& operator=(Closure other) noexcept {
    plain_ = other.plain_;
    call_ = other.call_;
    std::swap(shared_, other.shared_);
    return *this;
  }
  ~Closure() {
    if (shared_ != nullptr && --shared_->owners == 0) delete shared_;
  }

  /// Starts to load its captures into the cache.
  void prefetch() const { __builtin_prefetch(shared_); }
  explicit operator bool() const { return call_ != nullptr; }
  bool operator==(std::nullptr_t) const { return call_ == nullptr; }
  void operator()(Arguments... arguments) const {
    if (call_ == nullptr) throw std::bad_function_call();
    call_(*this, std::forward<Arguments>(arguments)...);
  }

 private:
  using Plain = std::array<std::byte, 16>;

  template <class Code>
  struct Shared final : SharedCaptures {
    explicit Shared(Code&& given) : code(std::move(given)) {}
    Code code;
  };

  alignas(void*) mutable Plain plain_{};
  void (*call_)(const Closure&, Arguments&&...) = nullptr;
  SharedCaptures* shared_ = nullptr;
};

}  // namespace fabricast
