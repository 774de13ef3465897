#include "grammar/python_json.h"

#include <charconv>
#include <nlohmann/json.hpp>

namespace torchvet {
namespace {

constexpr std::size_t kUnitEscape = 6;

/// The UTF-16 unit of the `\u` escape that the text begins with, if it does.
std::optional<unsigned> escaped_unit(std::string_view text) {
  if (!text.starts_with("\\u") || text.size() < kUnitEscape) return std::nullopt;
  unsigned unit = 0;
  const char* end = text.data() + kUnitEscape;
  return std::from_chars(text.data() + 2, end, unit, 16).ptr == end ? std::optional(unit) : std::nullopt;
}

struct Escape {
  std::size_t stored = 2;   ///< How many bytes it takes in the JSON.
  std::size_t decoded = 1;  ///< And in UTF-8.
  bool is_lone_surrogate = false;
};

Escape escape_at(std::string_view text) {
  const std::optional<unsigned> unit = escaped_unit(text);
  if (!unit) return {};
  const bool is_pair =
      (*unit & 0xFC00U) == 0xD800U && (escaped_unit(text.substr(kUnitEscape)).value_or(0) & 0xFC00U) == 0xDC00U;
  if (is_pair) return {2 * kUnitEscape, 4};
  return {kUnitEscape, *unit < 0x80 ? 1U : (*unit < 0x800 ? 2U : 3U), (*unit & 0xF800U) == 0xD800U};
}

/// Mends the string that opens at `at`, and returns where it ends.
std::size_t mend_string(std::string& json, std::size_t at) {
  for (++at; at < json.size() && json[at] != '"';) {
    const Escape escape = json[at] == '\\' ? escape_at(std::string_view(json).substr(at)) : Escape{1};
    if (escape.is_lone_surrogate) json.replace(at, kUnitEscape, "\\ufffd");
    at += escape.stored;
  }
  return at + 1;
}

bool is_beyond_json(std::string_view word) {
  double number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  return is_one_of(word, "NaN Infinity -Infinity") ||
         (error == std::errc::result_out_of_range && end == word.data() + word.size());
}

/// Where the characters of a text are in the JSON.
struct StoredText {
  StoredText(std::string_view json, Range value) {
    bool in_string = false;
    std::uint32_t previous_end = value.begin;
    for (std::uint32_t at = value.begin; at < value.end;) {
      const Escape step = in_string && json[at] == '\\' ? escape_at(json.substr(at)) : Escape{1};
      const auto next = static_cast<std::uint32_t>(at + step.stored);
      if (json[at] == '"') {
        in_string = !in_string;
        if (in_string) gaps.push_back(Range{previous_end, at}.in(json));
        else previous_end = (end = at) + 1;
      } else if (in_string) {
        bytes.insert(bytes.end(), step.decoded, Range{at, next});
      }
      at = next;
    }
  }

  /// What closes one string of the list and opens the next. Empty if the text is one plain string.
  [[nodiscard]] std::string line_break() const {
    if (gaps.front().empty()) return "";
    return '"' + (gaps.size() > 1 ? std::string(gaps[1]) : "," + std::string(gaps.front().substr(1))) + '"';
  }

  std::vector<Range> bytes;            ///< For each byte of the text, the character or the escape that holds it.
  std::vector<std::string_view> gaps;  ///< What comes before each string.
  std::uint32_t end = 0;               ///< The last closing quote.
};

std::string escaped(std::string_view text, std::string_view line_break, bool ends_text, bool only_ascii) {
  std::string result;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, std::min(text.size() - 1, text.find('\n')) + 1);
    text.remove_prefix(line.size());
    const std::string quoted = nlohmann::json(line).dump(-1, ' ', only_ascii);
    result.append(quoted, 1, quoted.size() - 2);
    if (line.ends_with('\n') && !(ends_text && text.empty())) result.append(line_break);
  }
  return result;
}

}  // namespace

std::string as_strict_json(std::string_view json) {
  std::string strict(json);
  const auto is_in_word = [](char c) { return is_word_byte(c) || c == '-' || c == '+' || c == '.'; };
  for (std::size_t at = 0; at < json.size();) {
    if (json[at] == '"') {
      at = mend_string(strict, at);
      continue;
    }
    const std::string_view word(json.begin() + at, std::ranges::find_if_not(json.substr(at), is_in_word));
    if (!word.empty() && is_beyond_json(word))
      strict.replace(at, word.size(), "{}" + std::string(word.size() - 2, ' '));
    at += std::max<std::size_t>(1, word.size());
  }
  return strict;
}

std::vector<Edit> edit_json_text(std::string_view json, Range value, const std::vector<Edit>& edits) {
  const StoredText text(json, value);
  const auto start_of = [&](std::uint32_t at) { return at < text.bytes.size() ? text.bytes[at].begin : text.end; };
  const bool only_ascii = is_ascii(json);
  std::vector<Edit> stored;
  for (const auto& [range, content] : edits) {
    const bool ends_text = range.end == text.bytes.size();
    Range place{start_of(range.begin), start_of(range.end)};
    // Two strings of a list are joined only where a line ending between them goes.
    if (range.begin < range.end && text.bytes[range.end - 1].in(json) != "\\n")
      place.end = text.bytes[range.end - 1].end;
    // A last line that goes leaves no empty string behind.
    if (ends_text && content.empty() && range.begin > 0)
      place.begin = std::max(text.bytes[range.begin - 1].end, stored.empty() ? 0 : stored.back().range.end);
    stored.push_back({place, escaped(content, text.line_break(), ends_text, only_ascii)});
  }
  return stored;
}

}  // namespace torchvet
