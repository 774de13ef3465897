#include "server/workspace/suppression.h"

#include "server/workspace/selection.h"

namespace torchvet {
namespace {

bool take(std::string_view& text, std::string_view word) {
  std::string_view rest = text.substr(std::min(text.size(), text.find_first_not_of(" \t")));
  if (lower_case(rest.substr(0, word.size())) != word) return false;
  text = rest.substr(word.size());
  return true;
}

bool lists(std::string_view list, std::string_view code) {
  std::string words(list);
  std::ranges::replace_if(words, [](char c) { return c == ',' || c == '\t'; }, ' ');
  const auto selectors = split(words, ' ');
  return specificity({selectors.begin(), selectors.end()}, code) >= 0;
}

/// What follows `ignore`: nothing, or codes in brackets.
bool covers(std::string_view rest, std::string_view code) {
  if (take(rest, "[")) return lists(rest.substr(0, rest.find(']')), code);
  // `ignore TV101` or `ignore-next-line` is a slip, and must not turn every rule off.
  return rest.find_first_not_of(" \t") == std::string_view::npos;
}

/// One `#` part of a comment.
bool suppresses(std::string_view directive, std::string_view code, bool on_its_line) {
  if (take(directive, "noqa"))
    return on_its_line &&
           (take(directive, ":") ? lists(directive, code) : directive.empty() || directive.front() == ' ');
  if (!take(directive, "torchvet") || !take(directive, ":")) return false;
  if (take(directive, "ignore-file")) return covers(directive, code);
  return on_its_line && take(directive, "ignore") && covers(directive, code);
}

}  // namespace

bool is_suppressed(const Finding& finding) {
  const SourceFile& file = *finding.place.file;
  // A file whose findings come from the cache has not been parsed.
  if (!mentions(lower_case(file.text), {"torchvet", "noqa"})) return false;
  const Range range = finding.place.range;
  const std::size_t line_end = std::min(file.text.size(), file.text.find_first_of("\r\n", range.end));
  return std::ranges::any_of(file.outline().tree.directives, [&](Range comment) {
    const bool on_its_line = comment.begin >= range.begin && comment.begin <= line_end;
    std::string_view text = comment.in(file.text);
    if (text.ends_with("*/")) text.remove_suffix(2);
    if (text.starts_with("/*")) text.remove_prefix(2);
    return std::ranges::any_of(split(text, file.language == Language::Cpp ? '/' : '#'),
                               [&](std::string_view part) { return suppresses(part, finding.code, on_its_line); });
  });
}

std::optional<Edit> suppression_of(const Finding& finding) {
  constexpr std::string_view kList = "torchvet: ignore[";
  const SourceFile& file = *finding.place.file;
  const std::string code(finding.code);
  // Such a line may be the start of a string that has no end yet.
  if (code == "TV001") return std::nullopt;
  const LineIndex lines(file.text);
  for (std::uint32_t row = lines.position(finding.place.range.begin).row;
       row <= lines.position(finding.place.range.end).row; ++row) {
    const Range line = lines.line(row);
    const auto goes_on = [&](const Node& node) {
      const bool is_text = node.kind >= Syntax::String && node.kind <= Syntax::FormattedString;
      return is_text && node.range.begin < line.end && line.end < node.range.end;
    };
    if (line.in(file.text).ends_with('\\') || std::ranges::any_of(file.outline().tree.nodes, goes_on)) continue;
    for (const Range comment : file.outline().tree.directives) {
      const auto list = line.contains(comment) ? comment.in(file.text).find(kList) : std::string_view::npos;
      const auto at = static_cast<std::uint32_t>(comment.begin + list + kList.size());
      if (list != std::string_view::npos) return Edit{{at, at}, code + ", "};
    }
    return Edit{{line.end, line.end},
                std::string(file.language == Language::Cpp ? "  // " : "  # ").append(kList).append(code).append("]")};
  }
  return std::nullopt;
}

}  // namespace torchvet
