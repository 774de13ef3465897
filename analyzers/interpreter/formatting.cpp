// Strings that are made from other values: f-strings, `format` and `%`.
#include <charconv>

#include "analyzers/interpreter/interpreter.h"
#include "analyzers/interpreter/strings.h"
#include "analyzers/limits.h"

namespace torchvet {
namespace {

/// What `str` gives, for the constants but floats.
std::optional<std::string> spelled(Value value) {
  if (const auto text = value.text()) return std::string(text->substr(0, Limits::kLongestString + 1));
  if (const auto flag = value.flag()) return *flag ? "True" : "False";
  if (const auto number = value.integer()) return std::to_string(*number);
  return value.is_none() ? std::optional<std::string>("None") : std::nullopt;
}

/// The whole of `digits` as a small number.
std::optional<std::size_t> small_number(std::string_view digits) {
  std::size_t number = 0;
  const char* const last = digits.data() + digits.size();
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return error == std::errc{} && end == last && number < Limits::kLongestString ? std::optional(number) : std::nullopt;
}

/// Knows the formats that number things: `d`, `3d` and `03d`.
Value padded(Value value, std::string_view format) {
  const auto number = value.integer();
  if (format.ends_with('d')) format.remove_suffix(1);
  const auto width = format.empty() ? std::optional<std::size_t>(0) : small_number(format);
  if (!number || !width) return {};
  std::string text = std::to_string(*number);
  const bool zeros = format.starts_with('0');
  text.insert(zeros && *number < 0 ? 1 : 0, *width - std::min(*width, text.size()), zeros ? '0' : ' ');
  return keep_text(text);
}

/// A string that is made of these values in a way that is not known.
Value unknown_text(Interpreter& in, const Vector<Value>& values) {
  for (const Value value : values) in.events.emit(ValueRead{value.settled(), Reading::Text});
  return in.unknowns.plain(in.fresh_key());
}

}  // namespace

Value concatenate(Interpreter& in, const Vector<Value>& parts) {
  std::string text;
  Key key = 0;
  bool exact = true;
  bool complete = true;
  for (const Value part : parts) {
    const Value value = part.settled();
    in.events.emit(ValueRead{value, Reading::Text});
    // The key of an object says too little of how it is written now.
    const bool may_change = value.is<Sequence>() || value.is<Dict>() || value.is<Instance>();
    key = mix(key, may_change ? in.fresh_key() : in.key_of(value));
    exact &= value.is_constant();
    // An option that is usually None is formatted only where it has been set.
    const auto piece = value.is<Unknown>() && value.usually().is_none() ? std::nullopt : spelled(value.usually());
    if (piece && text.size() + piece->size() <= Limits::kLongestString) text += *piece;
    else complete = false;
  }
  const Value value = complete ? keep_text(text) : Value{};
  return exact && complete ? value : in.unknowns.plain(key, value);
}

Value format_field(Interpreter& in, Value value, std::string_view specification) {
  if (specification.empty() || specification == "!s" || specification == ":" || specification == ":s") return value;
  const Value text = specification.starts_with(':') ? padded(value.usually(), specification.substr(1)) : Value{};
  if (text.missing()) return unknown_text(in, {value});
  if (value.settled().is_constant()) return text;
  in.events.emit(ValueRead{value.settled(), Reading::Text});
  return in.unknowns.plain(mix(in.key_of(value), in.key_of(specification)), text);
}

Value format_braces(Interpreter& in, std::string_view pattern, const Arguments& arguments) {
  Vector<Value> parts;
  std::size_t next = 0;
  for (auto open = pattern.find_first_of("{}"); open != std::string_view::npos; open = pattern.find_first_of("{}")) {
    const bool is_escape = open + 1 < pattern.size() && pattern[open + 1] == pattern[open];
    parts.emplace_back(pattern.substr(0, open + (is_escape ? 1 : 0)));
    const auto close = is_escape ? open + 1 : pattern.find('}', open + 1);
    if (close == std::string_view::npos) return unknown_text(in, arguments.positional);
    const std::string_view field = pattern.substr(open + 1, close - open - 1);
    pattern.remove_prefix(close + 1);
    if (is_escape) continue;
    const std::string_view name = field.substr(0, field.find_first_of(":!"));
    const auto position = name.empty() ? std::optional(next++) : small_number(name);
    const Value value = position ? arguments[*position + 1] : arguments.keywords.get(intern(name));
    parts.push_back(value.missing() || arguments.open ? unknown_text(in, arguments.positional)
                                                      : format_field(in, value, field.substr(name.size())));
  }
  parts.emplace_back(pattern);
  return concatenate(in, parts);
}

Value format_percent(Interpreter& in, std::string_view pattern, Value values) {
  const auto* tuple = values.as<Sequence>();
  if (tuple != nullptr && tuple->kind != Sequence::Kind::Tuple) tuple = nullptr;
  const Vector<Value> given = tuple != nullptr ? tuple->items : Vector<Value>{values};
  if (tuple != nullptr && tuple->open) return unknown_text(in, given);
  Vector<Value> parts;
  std::size_t next = 0;
  for (auto mark = pattern.find('%'); mark != std::string_view::npos; mark = pattern.find('%')) {
    const auto last = pattern.find_first_not_of("0123456789", mark + 1);
    const std::string_view format = pattern.substr(mark + 1, last - mark);
    parts.emplace_back(pattern.substr(0, mark));
    if (format == "%") parts.emplace_back(format);
    else if (next == given.size() || (format != "s" && !format.ends_with('d'))) return unknown_text(in, given);
    else parts.push_back(format_field(in, given[next++], keep_text(std::string(":").append(format))));
    pattern.remove_prefix(mark + 1 + format.size());
  }
  parts.emplace_back(pattern);
  return next == given.size() ? concatenate(in, parts) : unknown_text(in, given);
}

}  // namespace torchvet
