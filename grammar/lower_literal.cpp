#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "grammar/lowering.h"

namespace torchvet {

using P = Production;

namespace {

/// Resolves the escapes that give ASCII. Others stay as written: strings matter here only as keys and options.
void append_unescaped(std::string_view text, bool raw, bool formatted, std::string& out) {
  constexpr std::string_view kEscapes = "\\'\"abfnrtv";
  constexpr std::string_view kMeanings = "\\'\"\a\b\f\n\r\t\v";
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

Node Lowering::number(const Concrete& node) {
  std::string digits = lower_case(node.range.in(source_));
  std::erase(digits, '_');
  Node result = make(Syntax::OtherLiteral, node.range);
  if (digits.ends_with('j')) return result;
  if (node.is(P::Float)) {
    result.kind = Syntax::Float;
    result.value = static_cast<std::uint32_t>(tree_.floats.size());
    tree_.floats.push_back(std::strtod(digits.c_str(), nullptr));
    return result;
  }
  const int base = base_of(digits);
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

Node Lowering::field(const Concrete& node) {
  Node format;
  if (const Concrete& specifier = node[node.count() - 1]; specifier.is(P::format_specifier)) {
    Nodes fields;
    for (const Concrete& inner : specifier.named()) fields.push_back(field(inner));
    format = make(Syntax::FormattedString, specifier.range, fields);
  }
  return make(Syntax::Field, node.range, {expression(node[0]), format});
}

Node Lowering::string(const Concrete& node) {
  Nodes parts;
  std::string pending;
  bool any_formatted = false;
  bool bytes = false;
  const auto add_piece = [&](const Concrete& piece) {
    const std::string prefix = lower_case(piece[0].range.in(source_));
    const bool raw = prefix.find('r') != std::string::npos;
    const bool formatted = prefix.find_first_of("ft") != std::string::npos;
    any_formatted |= formatted;
    bytes |= prefix.find('b') != std::string::npos;
    std::uint32_t at = piece[0].range.end;
    for (const Concrete& child : piece.named()) {
      if (!child.is(P::interpolation) && !child.is(P::string_end)) continue;
      append_unescaped(Range{at, std::max(at, child.range.begin)}.in(source_), raw, formatted, pending);
      at = child.range.end;
      if (child.is(P::string_end)) break;
      if (!pending.empty()) parts.push_back(string_constant(node.range, pending));
      pending.clear();
      parts.push_back(field(child));
    }
  };
  if (node.is(P::string)) {
    add_piece(node);
  } else {
    for (const Concrete& piece : node.named()) add_piece(piece);
  }
  if (bytes) return make(Syntax::OtherLiteral, node.range);
  if (!any_formatted) return string_constant(node.range, pending);
  if (!pending.empty()) parts.push_back(string_constant(node.range, pending));
  return make(Syntax::FormattedString, node.range, parts);
}

}  // namespace torchvet
