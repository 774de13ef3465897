#include "server/lsp/positions.h"

namespace torchvet::lsp {

Positions::Positions(std::string_view text, Encoding encoding, bool has_mark)
    : text_(text), lines_(text), encoding_(encoding), mark_(has_mark ? (encoding == Encoding::Utf8 ? 3 : 1) : 0) {}

std::uint32_t Positions::units(char byte) const {
  if (encoding_ == Encoding::Utf8) return 1;
  return is_continuation_byte(byte) ? 0 : (static_cast<unsigned char>(byte) >= 0xF0 ? 2 : 1);
}

Point Positions::point(std::uint32_t offset) const {
  const std::uint32_t row = lines_.position(offset).row;
  Point point{row - 1, row == 1 ? mark_ : 0};
  for (const char byte : Range{lines_.line(row).begin, offset}.in(text_)) point.character += units(byte);
  return point;
}

std::uint32_t Positions::offset(Point point) const {
  if (point.line >= lines_.rows()) return static_cast<std::uint32_t>(text_.size());
  const Range line = lines_.line(point.line + 1);
  std::uint32_t at = line.begin;
  for (std::uint32_t passed = point.line == 0 ? mark_ : 0;
       at < line.end && (passed < point.character || is_continuation_byte(text_[at])); ++at)
    passed += units(text_[at]);
  return at;
}

}  // namespace torchvet::lsp
