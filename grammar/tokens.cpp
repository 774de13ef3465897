#include "grammar/tokens.h"

#include <algorithm>
#include <utility>

#include "grammar/directive.h"
#include "grammar/limits.h"

namespace torchvet {
namespace {

/// Keeps the tree of an endless chain within tree-sitter's view, where its depth is limited.
constexpr std::uint32_t kLongestDottedName = 100;

bool is_keyword(std::string_view word) {
  // In two lists, each short enough for its sieve.
  if (word.size() <= 4)
    return is_one_of(word, "None True and as def del elif else for from if in is not or pass try with");
  return word.size() <= 8 && is_one_of(word,
                                       "False assert async await break class continue except finally global import "
                                       "lambda nonlocal raise return while yield");
}

bool is_quote(char c) { return c == '"' || c == '\''; }

}  // namespace

std::uint32_t TokenReader::row_end(std::uint32_t from) const {
  while (from < size_ && !is_newline(source_[from])) ++from;
  return from;
}

std::string_view TokenReader::word_at(std::uint32_t begin) const {
  std::uint32_t end = begin;
  while (end < size_ && is_word_byte(source_[end])) ++end;
  return Range{begin, end}.in(source_);
}

void TokenReader::start_line() {
  previous_ = before_previous_ = {};
  brackets_.clear();
  type_parameters_.reset();
  exact_names_ = false;
  failure.reset();
}

void TokenReader::fail(Range range, std::string message) {
  if (!failure) failure = Problem{range, std::move(message)};
}

void TokenReader::fail_if_unclosed() {
  if (in_brackets())
    fail({brackets_.back(), brackets_.back() + 1}, std::string("`") + source_[brackets_.back()] + "` is never closed");
}

void TokenReader::skip_comment() {
  const Range comment{at, row_end(at)};
  const bool seen = !scan_.directives.empty() && scan_.directives.back().begin >= at;
  if (!seen && may_hold_directive(comment.in(source_))) scan_.directives.push_back(comment);
  at = comment.end;
}

bool TokenReader::skip_space() {
  while (at < size_) {
    const char c = source_[at];
    if (c == ' ' || c == '\t' || c == '\f' || (is_newline(c) && in_brackets())) ++at;
    else if (c == '#') skip_comment();
    else if (c == '\\' && is_newline(peek(1))) at += rest().starts_with("\\\r\n") ? 3 : 2;
    else return !is_newline(c);
  }
  return false;
}

void TokenReader::emit(std::uint32_t length, std::string_view shape) {
  if (shape.size() >= 3 && !exact_names_)
    exact_names_ = is_one_of(shape, "def class import from global nonlocal lambda case type del");
  scan_.tokens.push_back({at, at + length});
  scan_.shapes.append(shape).push_back(' ');
  before_previous_ = std::exchange(previous_, shape);
  at += length;
}

bool TokenReader::may_stand_as_name(std::uint32_t end) const {
  while (end < size_ && source_[end] == ' ') ++end;
  const std::string_view next = source_.substr(end, 2);
  return !exact_names_ && previous_ != "." && next != ":=" && (!next.starts_with('=') || next == "==");
}

std::string_view TokenReader::constant_shape(std::uint32_t end) const {
  return in_brackets() && may_stand_as_name(end) ? "x" : "0";
}

void TokenReader::read_token() {
  if (!scan_.stars.empty() && scan_.stars.back().end == 0) scan_.stars.back().end = at;
  const char c = peek();
  if (is_digit(c) || (c == '.' && is_digit(peek(1)))) read_number();
  else if (string_prefix()) read_strings();
  else if (is_word_byte(c)) read_word();
  else if (c == '(' || c == '[' || c == '{') open_bracket(rest().substr(0, 1));
  else if (c == ')' || c == ']' || c == '}') close_bracket();
  else read_operator();
}

void TokenReader::read_number() {
  std::uint32_t length = 0;
  const auto take = [&](std::string_view characters) {
    const bool taken = peek(length) != '\0' && characters.find(peek(length)) != std::string_view::npos;
    length += taken ? 1 : 0;
    return taken;
  };
  const auto take_all = [&](std::string_view characters) {
    while (take(characters)) {
    }
  };
  constexpr std::string_view kDigits = "0123456789_";
  if (take("0") && take("xXoObB")) take_all("0123456789abcdefABCDEF_");
  take_all(kDigits);
  if (take(".")) take_all(kDigits);
  if ((is_digit(peek(length + 1)) || peek(length + 1) == '-' || peek(length + 1) == '+') && take("eE")) {
    take("+-");
    take_all(kDigits);
  }
  take("jJ");
  emit(length, constant_shape(at + length));
}

void TokenReader::read_word() {
  const std::string_view word = word_at(at);
  const bool keyword = is_keyword(word);
  if (keyword && in_brackets() && is_one_of(word, "def class return import while")) fail_if_unclosed();
  auto end = static_cast<std::uint32_t>(at + word.size());
  if (keyword && word.front() < 'a' && constant_shape(end) == "x") return emit(end - at, "x");
  // tree-sitter takes these for spaces, and Python does not. It knows which other characters a name may have.
  if (!is_ascii(word) && mentions(word, {"\uFEFF", "\u200B", "\u2060"})) fail({at, end}, "invisible character");
  if (keyword || !is_ascii(word)) return emit(end - at, word);
  while (end < size_ && source_[end] == '.' && end - at < kLongestDottedName) {
    const std::string_view part = word_at(end + 1);
    const auto after = static_cast<std::uint32_t>(end + 1 + part.size());
    if (part.empty() || is_digit(part.front()) || is_keyword(part) || !is_ascii(part) || !may_stand_as_name(after))
      break;
    end = after;
  }
  emit(end - at, "x");
}

void TokenReader::read_operator() {
  const char c = peek();
  std::uint32_t length = rest().starts_with("...") ? 3 : 1;
  if ((peek(1) == c && (c == '*' || c == '/' || c == '<' || c == '>')) || (c == '-' && peek(1) == '>')) length = 2;
  if (peek(length) == '=' && c != ',' && c != '.') ++length;
  const std::string_view text = rest().substr(0, length);
  if (static_cast<unsigned char>(c) < ' ' || c == '`' || c == '\\') fail({at, at + 1}, "invalid character");
  if (text == "*" && (previous_.empty() || is_one_of(previous_, "( [ { , = : return yield in for match case"))) {
    const auto next = source_.find_first_not_of(" \t\r\n", at + 1);
    if (next != std::string_view::npos && source_[next] != ',' && source_[next] != '#')
      return scan_.stars.push_back({at++, 0});
  }
  if (c == '^' || c == '&') return emit(length, std::string_view(c == '^' ? "&=" : "^=").substr(0, length));
  emit(length, text);
}

void TokenReader::open_bracket(std::string_view shape) {
  if (brackets_.size() >= parse_limits::kBrackets) fail({at, at + 1}, "brackets are nested more than 200 deep");
  if (shape == "[" && !in_brackets() && is_one_of(before_previous_, "def class type"))
    type_parameters_ = {scan_.tokens.size(), scan_.shapes.size()};
  brackets_.push_back(at);
  emit(1, shape);
}

void TokenReader::close_bracket() {
  if (!in_brackets()) return fail({at, at + 1}, std::string("`") + peek() + "` closes nothing");
  if (std::string_view("([{").find(source_[brackets_.back()]) != std::string_view(")]}").find(peek()))
    return fail_if_unclosed();
  brackets_.pop_back();
  emit(1, rest().substr(0, 1));
  if (in_brackets() || !type_parameters_) return;
  scan_.tokens.resize(type_parameters_->first);
  scan_.shapes.resize(type_parameters_->second);
  type_parameters_.reset();
}

/// The length of the prefix, if a string begins here.
std::optional<std::uint32_t> TokenReader::string_prefix() const {
  if (is_quote(peek())) return 0;
  const std::uint32_t length = is_quote(peek(1)) ? 1 : 2;
  if (!is_quote(peek(length)) || !is_word_byte(peek()) ||
      !is_one_of(lower_case(rest().substr(0, length)), "r u b f t br rb fr rf tr rt"))
    return std::nullopt;
  return length;
}

void TokenReader::read_strings() {
  const std::size_t first = scan_.tokens.size();
  const std::size_t shape = scan_.shapes.size();
  const std::string_view before = previous_;
  emit(0, "[");
  std::uint32_t end = at;
  for (auto prefix = string_prefix(); prefix && !failure; prefix = skip_space() ? string_prefix() : std::nullopt) {
    read_string(*prefix);
    end = at;
  }
  if (failure) return;
  const std::uint32_t next = std::exchange(at, end);
  if (scan_.tokens.size() > first + 1) {
    emit(0, "]");
  } else {
    scan_.tokens.back().end = end;
    previous_ = before;
    previous_ = constant_shape(end);
    scan_.shapes[shape] = previous_.front();
  }
  at = next;
}

void TokenReader::read_string(std::uint32_t prefix) {
  const std::string letters = lower_case(rest().substr(0, prefix));
  at += prefix;
  const bool triple = peek(1) == peek() && peek(2) == peek();
  const Quote quote{at, rest().substr(0, triple ? 3 : 1), letters.find('r') != std::string::npos,
                    letters.find_first_of("ft") != std::string::npos};
  at += static_cast<std::uint32_t>(quote.delimiter.size());
  std::uint32_t piece = at;
  const auto is_plain = [](char c) { return c == ' ' || (c > '\'' && c != '\\' && c != '{'); };
  while (!failure) {
    while (at < size_ && is_plain(source_[at])) ++at;
    const char c = peek();
    if (at >= size_ || (!triple && is_newline(c)))
      return fail({quote.begin, row_end(quote.begin)}, "this string is never closed");
    const bool closes = c == quote.delimiter.front() && rest().starts_with(quote.delimiter);
    if (closes || (c == '{' && quote.formatted && peek(1) != '{')) {
      scan_.pieces.push_back({{piece, at}, quote.raw, quote.formatted});
      if (closes) break;
      read_field(quote);
      piece = at;
    } else if (c == '\\' &&
               (rest().starts_with("\\\r\n") || (quote.formatted && !quote.raw && rest().starts_with("\\N{")))) {
      at += 3;
    } else {
      at += (c == '\\' && !(quote.formatted && peek(1) == '{')) || (c == '{' && quote.formatted) ? 2 : 1;
    }
  }
  at += static_cast<std::uint32_t>(quote.delimiter.size());
}

/// A replacement field is code, which may hold strings in any quotes (PEP 701).
void TokenReader::read_field(const Quote& quote) {
  open_bracket("(");
  const std::size_t depth = brackets_.size();
  while (!failure) {
    if (!skip_space()) return fail_if_unclosed();
    const bool ends = peek() == '}' || peek() == ':' || ((peek() == '!' || peek() == '=') && peek(1) != '=');
    if (ends && brackets_.size() == depth) break;
    read_token();
  }
  emit(0, ")");
  emit(0, ",");
  read_format(quote);
}

/// The rest of a field. Any fields within it follow it as its siblings.
void TokenReader::read_format(const Quote& quote) {
  bool in_format = false;
  while (!failure && peek() != '}') {
    if (at >= size_ || rest().starts_with(quote.delimiter)) return fail_if_unclosed();
    in_format |= peek() == ':';
    if (peek() == '{') read_field(quote);
    else if (peek() == '#' && !in_format) skip_comment();
    else ++at;
  }
  if (failure) return;
  brackets_.pop_back();
  ++at;
}

}  // namespace torchvet
