#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "grammar/text.h"

namespace torchvet {

/// An interned name. Numbers depend on thread timing, so compare symbols but never order output by them.
enum class Symbol : std::uint32_t { Empty = 0 };  // NOLINT(performance-enum-size): the other values are unnamed.

Symbol intern(std::string_view text);

constexpr std::size_t kSpellingsInPage = 1U << 13U;
using SpellingPage = std::array<std::string_view, kSpellingsInPage>;
/// Only `intern` writes here. Pages never move, so reading needs no lock.
inline constinit std::array<SpellingPage*, 1U << 13U> spelling_pages{};

inline std::string_view spelling(Symbol symbol) {
  const auto number = static_cast<std::uint32_t>(symbol);
  return (*spelling_pages[number / kSpellingsInPage])[number % kSpellingsInPage];
}

/// `parent.name`
Symbol joined(Symbol parent, Symbol name);

/// What follows the last dot.
inline std::string_view last_name(Symbol path) { return spelling(path).substr(spelling(path).rfind('.') + 1); }

/// What follows the last `::`.
inline std::string_view last_cpp_name(Symbol path) { return spelling(path).substr(spelling(path).rfind(':') + 1); }

template <std::size_t Size>
struct SymbolLiteral {
  std::array<char, Size> text{};
  // NOLINTNEXTLINE(*-explicit-*,*-avoid-c-arrays): the form that a string literal operator requires.
  constexpr SymbolLiteral(const char (&literal)[Size]) { std::copy_n(literal, Size, text.begin()); }
};

template <SymbolLiteral Literal>
inline const Symbol kInterned = intern({Literal.text.data(), Literal.text.size() - 1});

/// `"forward"_sym` is interned at start-up, so it may not be used to initialise another global.
template <SymbolLiteral Literal>
Symbol operator""_sym() {
  return kInterned<Literal>;
}

}  // namespace torchvet
