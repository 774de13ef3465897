#include "server/workspace/suppression.h"

#include "analyzers/rules/registry.h"

namespace torchvet {
namespace {

bool take(std::string_view& text, std::string_view word) {
  std::string_view rest = text.substr(std::min(text.size(), text.find_first_not_of(" \t")));
  if (lower_case(rest.substr(0, word.size())) != word) return false;
  text = rest.substr(word.size());
  return true;
}

Selectors words_of(std::string_view list) {
  std::string words(list);
  std::ranges::replace_if(words, [](char c) { return c == ',' || c == '\t'; }, ' ');
  const auto selectors = split(words, ' ');
  return {selectors.begin(), selectors.end()};
}

std::optional<Suppression> read_suppression(std::string_view text, Range comment) {
  if (take(text, "noqa")) {
    if (take(text, ":")) return Suppression{comment, words_of(text), false, true};
    return text.empty() || text.front() == ' ' ? std::optional(Suppression{comment, {}, false, true}) : std::nullopt;
  }
  if (!take(text, "torchvet") || !take(text, ":") || !take(text, "ignore")) return std::nullopt;
  const bool is_for_file = text.starts_with('-') && take(text, "-file");
  if (take(text, "[")) return Suppression{comment, words_of(text.substr(0, text.find(']'))), is_for_file};
  // `ignore TV101` or `ignore-next-line` is a slip, and must not turn every rule off.
  if (text.find_first_not_of(" \t") != std::string_view::npos) return std::nullopt;
  return Suppression{comment, {}, is_for_file};
}

bool reaches(const Suppression& suppression, const Finding& finding) {
  if (suppression.is_for_file) return true;
  const Range place = finding.place.range;
  const std::uint32_t begin = suppression.comment.begin;
  // It is on one of the finding's lines.
  return begin >= place.begin &&
         (begin <= place.end || std::ranges::none_of(Range{place.end, begin}.in(finding.place.file->text), is_newline));
}

Finding unused(const SourceFile& file, const Suppression& suppression, const std::string& message) {
  return {kUnusedSuppression.code, Severity::Warning, message, {&file, suppression.comment}, {}, "remove it"};
}

std::vector<Suppression> suppressions_in(const SourceFile& file) {
  std::vector<Suppression> found;
  // A file whose findings come from the cache has not been parsed.
  if (!mentions(lower_case(file.text), {"torchvet", "noqa"})) return found;
  for (const Range comment : file.outline().tree.directives) {
    std::string_view text = comment.in(file.text);
    if (text.ends_with("*/")) text.remove_suffix(2);
    if (text.starts_with("/*")) text.remove_prefix(2);
    for (const std::string_view part : split(text, file.language == Language::Cpp ? '/' : '#')) {
      if (std::optional<Suppression> suppression = read_suppression(part, comment))
        found.push_back(std::move(*suppression));
    }
  }
  return found;
}

}  // namespace

const std::vector<Suppression>& Suppressions::of(const SourceFile& file) {
  const auto [entry, fresh] = known_.try_emplace(&file);
  if (fresh) entry->second = suppressions_in(file);
  return entry->second;
}

bool Suppressions::covers(const Finding& finding) {
  return std::ranges::any_of(of(*finding.place.file), [&](const Suppression& suppression) {
    // A comment without a list would otherwise hide that it is unused.
    const bool fits = suppression.rules ? specificity(*suppression.rules, finding.code) >= 0
                                        : finding.code != kUnusedSuppression.code;
    return fits && reaches(suppression, finding);
  });
}

std::vector<Finding> Suppressions::find_unused(const SourceFile& file, std::span<const Finding> findings) {
  std::vector<Finding> found;
  for (const Suppression& suppression : of(file)) {
    const auto is_used = [&](const Selectors& rules) {
      return std::ranges::any_of(findings, [&](const Finding& finding) {
        return specificity(rules, finding.code) >= 0 && reaches(suppression, finding);
      });
    };
    std::string idle;
    for (const std::string& rule : suppression.rules.value_or(Selectors{})) {
      // The rest of a `noqa` is other tools'.
      if ((!suppression.is_noqa || rule.starts_with("TV")) && rule != kUnusedSuppression.code && !is_used({rule}))
        idle.append(idle.empty() ? "" : ", ").append(rule);
    }
    if (!idle.empty()) found.push_back(unused(file, suppression, "there is no " + idle + " here to suppress"));
    else if (!suppression.rules && !suppression.is_noqa && !is_used({"ALL"}))
      found.push_back(unused(file, suppression, "there is nothing here to suppress"));
  }
  return found;
}

std::optional<Edit> suppression_of(const Finding& finding) {
  constexpr std::string_view kList = "torchvet: ignore[";
  const SourceFile& file = *finding.place.file;
  const std::string code(finding.code);
  // Such a line may be the start of a string that has no end yet.
  if (code.starts_with("TV0")) return std::nullopt;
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
