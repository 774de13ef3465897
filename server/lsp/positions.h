#pragma once

#include <optional>
#include <string>

#include "grammar/text.h"

namespace torchvet::lsp {

/// What a column counts.
enum class Encoding : std::uint8_t { Utf8, Utf16 };

/// Both count from 0.
struct Point {
  std::uint32_t line = 0;
  std::uint32_t character = 0;
};

/// Turns offsets into the protocol's positions, and back.
class Positions {
 public:
  /// `has_mark`: the client's text begins with a byte order mark, and this one does not.
  Positions(std::string_view text, Encoding encoding, bool has_mark = false);

  [[nodiscard]] Point point(std::uint32_t offset) const;
  /// What is past the end of a line, or of the text, is at that end.
  [[nodiscard]] std::uint32_t offset(Point point) const;

 private:
  [[nodiscard]] std::uint32_t units(char byte) const;

  std::string_view text_;
  LineIndex lines_;
  Encoding encoding_;
  std::uint32_t mark_;
};

}  // namespace torchvet::lsp
