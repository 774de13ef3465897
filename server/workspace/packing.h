// Plain values, end to end. Only the executable that wrote them reads them, so they are laid out as in its memory.
#pragma once

#include <span>
#include <string>
#include <type_traits>
#include <vector>

namespace torchvet {

template <class T>
concept Plain = std::is_trivially_copyable_v<T>;

struct Packer {
  void add(const Plain auto& value) { bytes.append(reinterpret_cast<const char*>(&value), sizeof value); }
  void add_text(std::string_view text) {
    add(text.size());
    bytes.append(text);
  }
  template <Plain T>
  void add_all(const std::vector<T>& values) {
    add_text({reinterpret_cast<const char*>(values.data()), std::span(values).size_bytes()});
  }

  std::string bytes;
};

/// Takes what a Packer was given, in the same order.
class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool is_done() const { return rest_.empty(); }
  template <Plain T>
  T take() {
    T value;
    take_bytes(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }
  std::string_view take_text() { return take_bytes(take<std::size_t>()); }
  template <Plain T>
  std::vector<T> take_all() {
    const std::string_view bytes = take_text();
    std::vector<T> values(bytes.size() / sizeof(T));
    bytes.copy(reinterpret_cast<char*>(values.data()), std::span(values).size_bytes());
    return values;
  }

 private:
  std::string_view take_bytes(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_ = rest_.substr(count);  // Throws past the end.
    return taken;
  }

  std::string_view rest_;
};

}  // namespace torchvet
