#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "grammar/text.h"

namespace torchvet {

/// One simple statement, or one block header, however many rows it takes.
struct LogicalLine {
  Range range;
  std::uint32_t indent = 0;
  std::string_view keyword;  ///< Of a header, without `async`; `@` for a decorator; else empty.
  Range tokens;              ///< In `Scan::tokens`.
  Range shape;               ///< In `Scan::shapes`.
  bool broken = false;
};

/// The literal text of a string, or of a part of an f-string.
struct StringPiece {
  Range range;
  bool raw = false;
  bool formatted = false;
};

/// The source as logical lines, each with its shape: its tokens, a space after each, with all that does not bear on
/// the grammar taken out. Lines of one shape share one parse, and the lowering reads the rest from the source.
///
/// A shape also avoids what tree-sitter-python misreads:
///  - Every name is `x`, so none is taken for `print`, `exec`, `type` or `match`.
///  - A number, or a run of strings, is `0`. With replacement fields it is `[ ( field ) , ... ]`.
///  - Type parameters are left out, and so is a `*` that unpacks, which it binds too tightly.
///  - `^` and `&` trade places, because it has their precedences the wrong way round.
struct Scan {
  std::vector<LogicalLine> lines;
  std::vector<Range> tokens;
  std::string shapes;
  std::vector<Range> stars;  ///< From each star that was left out to the start of its operand.
  std::vector<StringPiece> pieces;
  std::vector<Range> directives;
  std::vector<Problem> problems;
};

/// No line, bracket or string goes on from one of the parts into the next.
Scan scan(std::string_view source, std::span<const Range> parts);

}  // namespace torchvet
