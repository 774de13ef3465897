#pragma once

#include <algorithm>
#include <cstddef>
#include <memory_resource>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace torchvet {

/// Owns everything that one run makes, and frees it all at once. While it lives it is its thread's current arena.
/// No destructor runs, so what is made here may own only `Vector`s.
class Arena {
 public:
  Arena() : previous_(std::exchange(current_, this)) {}
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena() { current_ = previous_; }

  static std::pmr::memory_resource& memory() { return current_->memory_; }

 private:
  static inline thread_local Arena* current_ = nullptr;
  Arena* previous_;
  std::pmr::monotonic_buffer_resource memory_{std::size_t{1} << 16U};
};

template <class T>
struct ArenaAllocator {
  using value_type = T;
  ArenaAllocator() = default;
  template <class Other>
  explicit ArenaAllocator(const ArenaAllocator<Other>& /*other*/) {}
  // NOLINTNEXTLINE(bugprone-sizeof-expression): T may well be a pointer.
  T* allocate(std::size_t count) { return static_cast<T*>(Arena::memory().allocate(count * sizeof(T), alignof(T))); }
  void deallocate(T* /*pointer*/, std::size_t /*count*/) {}
  bool operator==(const ArenaAllocator&) const = default;
};

template <class T>
using Vector = std::vector<T, ArenaAllocator<T>>;

template <class T>
T* make(T value) {
  return new (ArenaAllocator<T>().allocate(1)) T(std::move(value));
}

inline std::string_view keep_text(std::string_view text) {
  char* copy = ArenaAllocator<char>().allocate(text.size() + 1);
  std::ranges::copy(text, copy);
  return {copy, text.size()};
}

}  // namespace torchvet
