#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "grammar/text.h"

namespace torchvet {

/// One statement, or one block header, however many rows it takes.
struct LogicalLine {
  Range range;
  std::uint32_t indent = 0;
  bool opens_block = false;
  bool broken = false;
};

/// What a string's prefix and quotes become.
constexpr char kStringOpens = '\x01';
constexpr char kStringCloses = '\x02';

/// The source, disguised so that tree-sitter reads it as Python does. Every offset is kept, and the lowering takes
/// names, operators and strings from the original.
///
///  - Comments, string contents, type parameters and the newlines within a statement become spaces.
///  - So does a `*` that unpacks, which tree-sitter binds too tightly. `stars` records it.
///  - `^` and `&` trade places, because tree-sitter has their precedences the wrong way round.
///  - `print`, `exec`, `type` and `match` are respelled where they are plain names.
struct Prescan {
  std::string clean;
  std::vector<LogicalLine> lines;
  std::vector<Range> stars;  ///< From each blanked star to the start of its operand, in order.
  std::vector<Range> directives;
  std::vector<Problem> problems;
};

Prescan prescan(std::string_view source);

}  // namespace torchvet
