#pragma once

#include <algorithm>
#include <cstddef>
#include <memory_resource>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "grammar/flat_map.h"

namespace torchvet {

/// Owns everything that one run makes, and frees it all at once. While it lives it is its thread's current arena.
/// No destructor runs, so what is made here may own only `Vector`s and `Map`s.
class Arena {
 public:
  Arena() : previous_(std::exchange(current_, this)) {}
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena() { current_ = previous_; }

  static void* allocate(std::size_t bytes) {
    bytes = (bytes + kAlignment - 1) / kAlignment * kAlignment;
    std::span<std::byte>& room = current_->room_;
    if (bytes > room.size()) current_->grow(bytes);
    return std::exchange(room, room.subspan(bytes)).data();
  }

  static std::size_t size() { return current_->size_; }

  static constexpr std::size_t kAlignment = 8;

 private:
  static constexpr std::size_t kBlock = std::size_t{1} << 16U;

  // Inline, which the standard monotonic resource is not, since a run allocates at almost every step.
  void grow(std::size_t bytes) {
    const std::size_t size = std::max(bytes, kBlock);
    size_ += size;
    room_ = {static_cast<std::byte*>(blocks_.allocate(size, kAlignment)), size};
  }

  static inline thread_local Arena* current_ = nullptr;
  Arena* previous_;
  std::pmr::monotonic_buffer_resource blocks_;
  std::span<std::byte> room_;
  std::size_t size_ = 0;
};

template <class T>
struct ArenaAllocator {
  using value_type = T;
  ArenaAllocator() = default;
  template <class Other>
  ArenaAllocator(const ArenaAllocator<Other>& /*other*/) {}  // NOLINT(*-explicit-*): containers convert allocators.
  // NOLINTNEXTLINE(bugprone-sizeof-expression): T may well be a pointer.
  T* allocate(std::size_t count) { return static_cast<T*>(Arena::allocate(count * sizeof(T))); }
  void deallocate(T* /*pointer*/, std::size_t /*count*/) {}
  bool operator==(const ArenaAllocator&) const = default;
};

template <class T>
using Vector = std::vector<T, ArenaAllocator<T>>;

template <class Name, class T>
using Map = FlatMap<Name, T, ArenaAllocator<std::pair<Name, T>>>;

template <class Name>
using Set = FlatSet<Name, ArenaAllocator<Name>>;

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
