#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace torchvet {

/// An interned name. Numbers depend on thread timing, so compare symbols but never order output by them.
enum class Symbol : std::uint32_t { Empty = 0 };  // NOLINT(performance-enum-size): the other values are unnamed.

Symbol intern(std::string_view text);
std::string_view spelling(Symbol symbol);

/// What follows the last dot.
inline std::string_view last_name(Symbol path) { return spelling(path).substr(spelling(path).rfind('.') + 1); }

/// What follows the last `::`.
inline std::string_view last_cpp_name(Symbol path) { return spelling(path).substr(spelling(path).rfind(':') + 1); }

/// Whether a part of `name` between underscores is among the space-separated lower-case `words`.
bool has_word(Symbol name, std::string_view words);

template <std::size_t Size>
struct SymbolLiteral {
  std::array<char, Size> text{};
  // NOLINTNEXTLINE(*-explicit-*,*-avoid-c-arrays): the form that a string literal operator requires.
  constexpr SymbolLiteral(const char (&literal)[Size]) { std::copy_n(literal, Size, text.begin()); }
};

/// `"forward"_sym` interns its text once.
template <SymbolLiteral Literal>
Symbol operator""_sym() {
  static const Symbol symbol = intern({Literal.text.data(), Literal.text.size() - 1});
  return symbol;
}

}  // namespace torchvet
