#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "grammar/lowering.h"

namespace torchvet {

namespace {

/// Resolves the escapes that give ASCII. Others stay as written: strings matter here only as keys and options.
void append_unescaped(std::string_view text, bool raw, bool formatted, std::string& out) {
  constexpr std::string_view kEscapes = "\\'\"abfnrtv";
  constexpr std::string_view kMeanings = "\\'\"\a\b\f\n\r\t\v";
  if (!formatted && text.find('\\') == std::string_view::npos && text.find('\r') == std::string_view::npos) {
    out += text;
    return;
  }
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    const char next = at + 1 < text.size() ? text[at + 1] : '\0';
    if (c == '\\' && !raw && is_newline(next)) {
      at += text.substr(at + 1, 2) == "\r\n" ? 2 : 1;
    } else if (c == '\\' && !raw && kEscapes.find(next) != std::string_view::npos) {
      out += kMeanings[kEscapes.find(next)];
      ++at;
    } else if (c == '\r') {
      if (next != '\n') out += '\n';
    } else {
      out += c;
      if (formatted && (c == '{' || c == '}') && next == c) ++at;
    }
  }
}

int base_of(std::string_view digits) {
  if (digits.starts_with("0x")) return 16;
  if (digits.starts_with("0o")) return 8;
  return digits.starts_with("0b") ? 2 : 10;
}

}  // namespace

Node Lowering::literal(const Concrete& node) {
  const char first = source_[node.range.begin];
  return is_digit(first) || first == '.' ? number(node.range) : string(node);
}

Node Lowering::number(Range range) {
  std::string digits = lower_case(range.in(source_));
  std::erase(digits, '_');
  Node result = make(Syntax::OtherLiteral, range);
  if (digits.ends_with('j')) return result;
  const int base = base_of(digits);
  if (base == 10 && digits.find_first_of(".e") != std::string::npos) {
    result.kind = Syntax::Float;
    result.value = static_cast<std::uint32_t>(tree_.floats.size());
    tree_.floats.push_back(std::strtod(digits.c_str(), nullptr));
    return result;
  }
  std::int64_t value = 0;
  if (std::from_chars(digits.data() + (base == 10 ? 0 : 2), digits.data() + digits.size(), value, base).ec ==
      std::errc{}) {
    result.kind = Syntax::Integer;
    result.value = static_cast<std::uint32_t>(tree_.integers.size());
    tree_.integers.push_back(value);
  }
  return result;
}

Node Lowering::string_constant(Range range, std::string_view text) {
  Node result = make(Syntax::String, range);
  result.value = static_cast<std::uint32_t>(tree_.strings.size());
  // Most strings stand in the source as they are, and need no copy.
  const std::string_view written = range.in(source_);
  const auto at = written.substr(0, text.size() + 5).find(text);
  tree_.strings.push_back(at == std::string_view::npos ? tree_.unescaped.emplace_back(text)
                                                       : written.substr(at, text.size()));
  return result;
}

/// The children of `node` are its fields, and the scan has the text around them.
Node Lowering::string(const Concrete& node) {
  const std::string_view written = node.range.in(source_);
  if (written.substr(0, written.find_first_of("\"'")).find_first_of("bB") != std::string_view::npos)
    return make(Syntax::OtherLiteral, node.range);
  const auto piece_from = [&](std::uint32_t offset) {
    return std::ranges::lower_bound(scan_.pieces, offset, {},
                                    [](const StringPiece& piece) { return piece.range.begin; });
  };
  auto piece = piece_from(node.range.begin);
  bool formatted = false;
  std::string text;
  const auto read_until = [&](std::uint32_t end) {
    for (text.clear(); piece != scan_.pieces.end() && piece->range.end <= end; ++piece) {
      append_unescaped(piece->range.in(source_), piece->raw, piece->formatted, text);
      formatted |= piece->formatted;
    }
  };
  Nodes parts;
  for (const Concrete& field : node.named()) {
    read_until(field.range.begin);
    if (!text.empty()) parts.push_back(string_constant(node.range, text));
    parts.push_back(make(Syntax::Field, field.range, {expression(field)}));
    piece = piece_from(field.range.end);
  }
  read_until(node.range.end);
  if (!formatted) return string_constant(node.range, text);
  if (!text.empty()) parts.push_back(string_constant(node.range, text));
  return make(Syntax::FormattedString, node.range, parts);
}

}  // namespace torchvet
