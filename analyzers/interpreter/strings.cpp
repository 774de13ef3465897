// The methods of strings. Those that depend on Unicode's tables know only ASCII.
#include "analyzers/interpreter/strings.h"

#include "analyzers/interpreter/interpreter.h"
#include "analyzers/limits.h"

namespace torchvet {
namespace {

constexpr std::string_view kBlanks = " \t\n\r\f\v\x1c\x1d\x1e\x1f";
constexpr auto kNowhere = std::string_view::npos;

/// A call of a method, with the usual value of each unknown in its place.
struct StringCall {
  std::string_view name;
  std::string_view text;
  Vector<Value> operands;

  [[nodiscard]] Value operand(std::size_t index) const { return index < operands.size() ? operands[index] : None{}; }
  /// The only operand, if that is a string.
  [[nodiscard]] std::optional<std::string_view> only_text() const {
    return operands.size() == 1 ? operands.front().text() : std::nullopt;
  }
};

bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_letter(char c) { return is_lower(c) || is_upper(c); }
Value limited(const std::string& text) { return text.size() <= Limits::kLongestString ? keep_text(text) : Value{}; }

Value change_case(const StringCall& call) {
  if (!is_ascii(call.text)) return {};
  std::string text = lower_case(call.text);
  const std::size_t raised = call.name == "upper" ? text.size() : (call.name == "capitalize" ? 1 : 0);
  for (char& c : std::span(text).first(std::min(raised, text.size())))
    c = is_lower(c) ? static_cast<char>(c - 'a' + 'A') : c;
  return keep_text(text);
}

Value classify(const StringCall& call) {
  if (!is_ascii(call.text)) return {};
  const bool has_lower = std::ranges::any_of(call.text, is_lower);
  const bool has_upper = std::ranges::any_of(call.text, is_upper);
  if (call.name == "islower") return has_lower && !has_upper;
  if (call.name == "isupper") return has_upper && !has_lower;
  const bool letters = call.name == "isalpha" || call.name == "isalnum";
  return !call.text.empty() && std::ranges::all_of(call.text, [&](char c) {
    return is_letter(c) ? letters : is_digit(c) && call.name != "isalpha";
  });
}

Value strip(const StringCall& call) {
  const auto dropped = call.operand(0).is_none() ? kBlanks : call.only_text();
  if (!dropped || !is_ascii(call.operand(0).is_none() ? call.text : *dropped)) return {};
  std::string_view text = call.text;
  if (call.name != "rstrip") text.remove_prefix(std::min(text.size(), text.find_first_not_of(*dropped)));
  return call.name == "lstrip" ? text : text.substr(0, text.find_last_not_of(*dropped) + 1);
}

Value has_affix(const StringCall& call) {
  const auto* choices = call.operand(0).as<Sequence>();
  if (call.operands.size() != 1 || (choices != nullptr && choices->open)) return {};
  for (const Value choice : choices != nullptr ? choices->items : call.operands) {
    const auto affix = choice.settled().text();
    if (!affix) return {};
    if (call.name == "startswith" ? call.text.starts_with(*affix) : call.text.ends_with(*affix)) return true;
  }
  return false;
}

Value remove_affix(const StringCall& call) {
  const auto affix = call.only_text();
  if (!affix) return {};
  if (call.name == "removeprefix") return call.text.substr(call.text.starts_with(*affix) ? affix->size() : 0);
  return call.text.substr(0, call.text.size() - (call.text.ends_with(*affix) ? affix->size() : 0));
}

/// For `index`, a result of -1 is turned into an exception later.
Value find(const StringCall& call) {
  const auto sought = call.only_text();
  if (!sought) return {};
  const auto at = call.name.starts_with('r') ? call.text.rfind(*sought) : call.text.find(*sought);
  return at == kNowhere ? std::int64_t{-1} : count_value(count_characters(call.text.substr(0, at)));
}

/// Cuts at the first `cuts` separators, or at all if that is negative.
Vector<Value> pieces(std::string_view text, std::string_view separator, std::int64_t cuts, bool from_end = false) {
  Vector<Value> parts;
  for (; cuts != 0; --cuts) {
    const auto at = from_end ? text.rfind(separator) : text.find(separator);
    if (at == kNowhere) break;
    const std::string_view before = text.substr(0, at);
    const std::string_view after = text.substr(at + separator.size());
    parts.emplace_back(from_end ? after : before);
    text = from_end ? before : after;
  }
  parts.emplace_back(text);
  if (from_end) std::ranges::reverse(parts);
  return parts;
}

Value split_words(std::string_view text) {
  if (!is_ascii(text)) return {};
  Sequence* words = make_list({});
  for (auto begin = text.find_first_not_of(kBlanks); begin != kNowhere; begin = text.find_first_not_of(kBlanks)) {
    const auto end = std::min(text.size(), text.find_first_of(kBlanks, begin));
    words->items.emplace_back(text.substr(begin, end - begin));
    text.remove_prefix(end);
  }
  return words;
}

Value split_text(const StringCall& call) {
  if (call.operands.size() < 2 && call.operand(0).is_none()) return split_words(call.text);
  const auto separator = call.operand(0).text();
  const auto cuts = call.operands.size() < 2 ? -1 : call.operand(1).integer();
  if (!separator || separator->empty() || !cuts) return {};
  return make_list(pieces(call.text, *separator, std::max<std::int64_t>(*cuts, -1), call.name == "rsplit"));
}

Value partition(const StringCall& call) {
  const auto separator = call.only_text();
  if (!separator || separator->empty()) return {};
  const bool from_end = call.name == "rpartition";
  const Vector<Value> parts = pieces(call.text, *separator, 1, from_end);
  const std::string_view empty = call.text.substr(0, 0);
  if (parts.size() == 2) return make_tuple({parts.front(), *separator, parts.back()});
  return make_tuple({from_end ? empty : call.text, empty, from_end ? call.text : empty});
}

Value count(const StringCall& call) {
  const auto sought = call.only_text();
  return sought && !sought->empty() ? count_value(pieces(call.text, *sought, -1).size() - 1) : Value{};
}

Value joined_with(std::string_view separator, const Vector<Value>& parts) {
  std::string text;
  for (const Value& part : parts) {
    const auto piece = part.settled().text();
    if (!piece || text.size() > Limits::kLongestString) return {};
    text.append(&part == parts.data() ? "" : separator).append(*piece);
  }
  return limited(text);
}

Value replace(const StringCall& call) {
  const auto old = call.operand(0).text();
  const auto fresh = call.operand(1).text();
  const auto times = call.operands.size() < 3 ? -1 : call.operand(2).integer();
  if (!old || old->empty() || !fresh || !times) return {};
  return joined_with(*fresh, pieces(call.text, *old, std::max<std::int64_t>(*times, -1)));
}

Value join(const StringCall& call) {
  const auto* parts = call.operand(0).as<Sequence>();
  return parts != nullptr && !parts->open ? joined_with(call.text, parts->items) : Value{};
}

using StringCode = Value (*)(const StringCall&);

StringCode code_for(std::string_view name) {
  struct Row {
    Words names;
    StringCode code;
  };
  static constexpr auto kMethods = std::to_array<Row>({
      {"lower upper capitalize", change_case},
      {"isdigit isdecimal isnumeric isalpha isalnum islower isupper", classify},
      {"strip lstrip rstrip", strip},
      {"startswith endswith", has_affix},
      {"removeprefix removesuffix", remove_affix},
      {"find rfind index rindex", find},
      {"split rsplit", split_text},
      {"partition rpartition", partition},
      {"count", count},
      {"replace", replace},
      {"join", join},
  });
  const auto* found = std::ranges::find_if(kMethods, [&](const auto& method) { return method.names.has(name); });
  return found == kMethods.end() ? nullptr : found->code;
}

Value compute(Interpreter& in, std::string_view text, const Arguments& arguments) {
  if (arguments.callee == "format"_sym) return format_braces(in, text, arguments);
  StringCall call{spelling(arguments.callee), text};
  for (std::size_t index = 1; index < arguments.size(); ++index) call.operands.push_back(arguments[index].usually());
  const bool is_simple = text.size() <= Limits::kLongestString && !arguments.open &&
                         arguments.keywords.begin() == arguments.keywords.end();
  in.budget.charge(is_simple ? text.size() / 32 : 0);
  return is_simple ? code_for(call.name)(call) : Value{};
}

/// Also for an unknown with a usual string, whose result then has a usual value too.
Value call_string_method(Interpreter& in, Arguments& arguments) {
  if (arguments.callee == "join"_sym && arguments.size() == 2 && !arguments[1].is<Unknown>())
    arguments.positional[1] = in.containers.elements(arguments[1]);
  const auto text = arguments[0].usually().text();
  const Value result = text ? compute(in, *text, arguments) : Value{};
  const bool is_certain =
      arguments[0].is_constant() &&
      (arguments.callee == "format"_sym ||
       std::ranges::none_of(arguments.positional, [](Value given) { return given.settled().is<Unknown>(); }));
  if (is_certain && result.integer() == -1 && spelling(arguments.callee).ends_with("index"))
    return in.fail("ValueError"_sym);
  if (is_certain && !result.missing()) return result;
  return in.unknowns.condition(arguments[0], mix(in.key_of(make_tuple(arguments.positional)), arguments.callee),
                               result.usually().is<Unknown>() ? Value{} : result.usually(), false);
}

}  // namespace

Vector<Value> characters(std::string_view text) {
  Vector<Value> found;
  for (std::size_t begin = 0, end = 1; begin < text.size(); begin = end++) {
    while (end < text.size() && is_continuation_byte(text[end])) ++end;
    found.emplace_back(text.substr(begin, end - begin));
  }
  return found;
}

std::size_t count_characters(std::string_view text) {
  return text.size() - static_cast<std::size_t>(std::ranges::count_if(text, is_continuation_byte));
}

Value string_method(Symbol name) {
  return name == "format"_sym || code_for(spelling(name)) != nullptr ? make_native(name, call_string_method) : Value{};
}

}  // namespace torchvet
