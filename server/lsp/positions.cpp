#include "server/lsp/positions.h"

#include <fmt/format.h>

#include <charconv>

#include "server/workspace/disk.h"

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

std::optional<std::string> path_of_uri(std::string_view uri) {
  if (lower_case(uri.substr(0, 5)) != "file:") return std::nullopt;
  uri.remove_prefix(5);
  if (uri.starts_with("//")) uri.remove_prefix(std::min(uri.size(), uri.find('/', 2)));
  std::string path;
  for (std::size_t at = 0; at < uri.size(); ++at) {
    const std::string_view digits = uri.substr(at + 1, 2);
    unsigned char byte = 0;
    const bool escaped =
        uri[at] == '%' && digits.size() == 2 &&
        std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16).ptr == digits.data() + digits.size();
    path.push_back(escaped ? static_cast<char>(byte) : uri[at]);
    at += escaped ? 2 : 0;
  }
  return path.starts_with('/') ? std::optional(normal_path(path).string()) : std::nullopt;
}

std::string uri_of_path(std::string_view path) {
  std::string uri = "file://";
  for (const char c : path) {
    const auto byte = static_cast<unsigned char>(c);
    if ((byte < 0x80 && is_word_byte(c)) || std::string_view("/-.~").find(c) != std::string_view::npos)
      uri.push_back(c);
    else uri += fmt::format("%{:02X}", byte);
  }
  return uri;
}

}  // namespace torchvet::lsp
