#pragma once

#include <pthread.h>

#include <mutex>

namespace torchvet::observer {

/// The one lock of the observer. No Python and no op may run while it is held: either may wait for another thread.
inline std::mutex& shared_mutex() {
  static std::mutex mutex;
  [[maybe_unused]] static const int held_across_forks =
      pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
  return mutex;
}

/// State of all threads, reached only under the lock. It is never destroyed, since ops still run as a process exits.
template <class State>
class Shared {
 public:
  class Locked {
   public:
    explicit Locked(State* state) : state_(state) {}
    State* operator->() const { return state_; }
    State& operator*() const { return *state_; }

   private:
    std::scoped_lock<std::mutex> lock_{shared_mutex()};
    State* state_;
  };

  [[nodiscard]] Locked lock() const { return Locked(state_); }
  /// Holds the lock to the end of the expression.
  Locked operator->() const { return Locked(state_); }

 private:
  State* state_ = new State();
};

}  // namespace torchvet::observer
