#include "server/lsp/positions.h"

namespace torchvet::lsp {

Positions::Positions(std::string_view text, Encoding encoding, bool has_mark, std::uint32_t begin)
    : text_(text),
      lines_(text),
      encoding_(encoding),
      mark_(has_mark ? (encoding == Encoding::Utf8 ? 3 : 1) : 0),
      begin_(begin) {}

std::uint32_t Positions::units(char byte) const {
  if (encoding_ == Encoding::Utf8) return 1;
  return is_continuation_byte(byte) ? 0 : (static_cast<unsigned char>(byte) >= 0xF0 ? 2 : 1);
}

std::uint32_t Positions::within(std::uint32_t offset) const {
  return std::min(std::max(offset, begin_) - begin_, static_cast<std::uint32_t>(text_.size()));
}

Json Positions::position(std::uint32_t offset) const {
  const std::uint32_t row = line(offset);
  std::uint32_t character = row == 0 ? mark_ : 0;
  for (const char byte : Range{lines_.line(row + 1).begin, within(offset)}.in(text_)) character += units(byte);
  return {{"line", row}, {"character", character}};
}

Json Positions::to_json(Range range) const { return {{"start", position(range.begin)}, {"end", position(range.end)}}; }

std::uint32_t Positions::offset(const Json& position) const {
  const auto read = [&](const char* name) {
    return static_cast<std::uint32_t>(std::clamp<double>(position.at(name).get<double>(), 0, UINT32_MAX));
  };
  const std::uint32_t row = read("line");
  const std::uint32_t character = read("character");
  if (row >= lines_.rows()) return begin_ + static_cast<std::uint32_t>(text_.size());
  const Range line = lines_.line(row + 1);
  std::uint32_t at = line.begin;
  for (std::uint32_t passed = row == 0 ? mark_ : 0;
       at < line.end && (passed < character || is_continuation_byte(text_[at])); ++at)
    passed += units(text_[at]);
  return begin_ + at;
}

Range Positions::range(const Json& range) const {
  const std::uint32_t begin = offset(range.at("start"));
  return {begin, std::max(begin, offset(range.at("end")))};
}

}  // namespace torchvet::lsp
