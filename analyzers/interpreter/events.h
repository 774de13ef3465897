#pragma once

#include <functional>
#include <vector>

namespace torchvet {

/// Carries the events of one run to whoever has asked for them. Any struct can be an event.
class Events {
 public:
  /// Handlers are called in the order in which they were added. One may not add another for the same event.
  template <class Event, class Handler>
  void on(Handler handler) {
    handlers_[kSlot<Event>].emplace_back([handler](const void* event) { handler(*static_cast<const Event*>(event)); });
  }

  template <class Event>
  void emit(const Event& event) const {
    for (const auto& handler : handlers_[kSlot<Event>]) handler(&event);
  }

  /// Spares the work of making an event that nobody would get.
  template <class Event>
  [[nodiscard]] bool is_heard() const {
    return !handlers_[kSlot<Event>].empty();
  }

 private:
  // Each type of event takes the next slot when the program starts.
  static inline std::size_t slots_ = 0;
  template <class Event>
  static inline const std::size_t kSlot = slots_++;

  std::vector<std::vector<std::function<void(const void*)>>> handlers_{slots_};
};

}  // namespace torchvet
