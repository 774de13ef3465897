#pragma once

#include "grammar/text.h"
#include "server/lsp/framing.h"

namespace torchvet::lsp {

/// What a column counts.
enum class Encoding : std::uint8_t { Utf8, Utf16 };

/// Turns offsets into the protocol's positions, and back.
class Positions {
 public:
  /// `has_mark`: the client's text begins with a byte order mark, and this one does not.
  /// `begin`: the offset of the text's start, as a cell has in its notebook.
  Positions(std::string_view text, Encoding encoding, bool has_mark = false, std::uint32_t begin = 0);

  // What is past the end of a line, or of the text, is at that end.
  /// From 0.
  [[nodiscard]] std::uint32_t line(std::uint32_t offset) const { return lines_.position(within(offset)).row - 1; }
  [[nodiscard]] std::uint32_t offset(const Json& position) const;
  [[nodiscard]] Range range(const Json& range) const;
  [[nodiscard]] Json to_json(Range range) const;

 private:
  [[nodiscard]] std::uint32_t within(std::uint32_t offset) const;
  [[nodiscard]] Json position(std::uint32_t offset) const;
  [[nodiscard]] std::uint32_t units(char byte) const;

  std::string_view text_;
  LineIndex lines_;
  Encoding encoding_;
  std::uint32_t mark_;
  std::uint32_t begin_;
};

}  // namespace torchvet::lsp
