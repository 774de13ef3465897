#include "server/workspace/suppression.h"

#include <set>

#include "analyzers/program/notebook.h"
#include "analyzers/rules/registry.h"
#include "grammar/directive.h"
#include "grammar/views.h"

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

/// Whether it is one of our rules, or has the form of any linter's code, as `E501` and the mistyped `TV1O1` do.
bool is_code(const std::string& word) {
  const std::string_view bare = std::string_view(word).substr(0, word.find_last_not_of(".:;") + 1);
  return fits_a_rule(word) || (std::ranges::all_of(bare, is_word_byte) && std::ranges::any_of(bare, is_digit));
}

/// The other codes of a `noqa` are other tools'.
bool is_our_code(std::string_view word) {
  return lower_case(word).starts_with("tv") && std::ranges::any_of(word, is_digit);
}

Suppression with_list(Suppression suppression, std::string_view list) {
  Selectors& rules = suppression.rules.emplace(words_of(list));
  // Nothing closes the list of a `noqa`, and prose may follow it.
  if (suppression.is_noqa) rules.erase(std::ranges::find_if_not(rules, is_code), rules.end());
  std::string unknown;
  for (const std::string& word : rules) {
    if ((!suppression.is_noqa || is_our_code(word)) && !fits_a_rule(word))
      unknown.append(unknown.empty() ? "`" : ", `").append(word).append("`");
  }
  if (!unknown.empty()) suppression.mistake = "unknown rule " + unknown + " in this suppression";
  else if (rules.empty() && !suppression.is_noqa) suppression.mistake = "this suppression lists no rule";
  return suppression;
}

/// Takes the word that follows any of the separators. It may have hyphens.
std::string take_word(std::string_view& text, std::string_view separators) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(separators)));
  const std::string word(text.begin(),
                         std::ranges::find_if_not(text, [](char c) { return is_word_byte(c) || c == '-'; }));
  text.remove_prefix(word.size());
  return word;
}

/// Whether what follows `torchvet` is meant as a suppression, as `: ingore[TV101]` or `: disable` is, and is not prose.
bool resembles_suppression(std::string_view text) {
  constexpr Words kVerbs = "ignore disable noqa nolint off skip suppress";
  const std::string verb = lower_case(take_word(text, ": \t"));
  // A flag in a command that is quoted.
  if (verb.starts_with("--")) return false;
  const bool opens_list = take(text, "[") || take(text, "=");
  const std::string first = take_word(text, "(: \t");
  const bool names_rule = is_our_code(first) || fits_a_rule(first);
  const std::vector<std::string_view> parts = split(verb, '-');
  if (parts.empty() || !is_one_of(parts.front(), kVerbs)) return opens_list && names_rule;
  return opens_list || names_rule || first.empty();
}

std::optional<Suppression> read_suppression(std::string_view text, Range comment) {
  if (take(text, "noqa")) {
    if (take(text, ":")) return with_list({comment, {}, false, true}, text);
    return text.empty() || text.front() == ' ' ? std::optional(Suppression{comment, {}, false, true}) : std::nullopt;
  }
  if (!take(text, "torchvet")) return std::nullopt;
  if (const std::string_view rest = text; !take(text, ":") || !take(text, "ignore")) {
    if (!resembles_suppression(rest)) return std::nullopt;
    return Suppression{comment, Selectors{}, false, false, "this suppression does not begin with `torchvet: ignore`"};
  }
  const bool is_for_file = text.starts_with('-') && take(text, "-file");
  if (take(text, "[")) return with_list({comment, {}, is_for_file}, text.substr(0, text.find(']')));
  // `ignore TV101` or `ignore-next-line` is a slip, and must not turn every rule off.
  if (text.find_first_not_of(" \t") != std::string_view::npos)
    return Suppression{comment, Selectors{}, is_for_file, false, "this suppression has no list of rules in brackets"};
  return Suppression{comment, {}, is_for_file};
}

/// Where a comment must begin to be on one of the range's lines.
Range reach_of(std::string_view text, Range range) {
  while (range.end < text.size() && !is_newline(text[range.end])) ++range.end;
  return range;
}

/// After the simple statement that holds the place, to which a formatter may move the comment of one of its lines.
std::optional<Range> end_of_statement(const Label& place) {
  const std::vector<const Node*> nodes = nodes_over(place.file->outline().tree.root(), place.range);
  const auto statement =
      std::find_if(nodes.rbegin(), nodes.rend(), [](const Node* node) { return is_statement(*node); });
  if (statement == nodes.rend() || ast::has_block(**statement)) return std::nullopt;
  return reach_of(place.file->text, {(*statement)->range.end, (*statement)->range.end});
}

/// Empty if all that it names is among the codes that it reaches.
std::string what_is_idle(const Suppression& suppression, const std::set<std::string_view>& codes) {
  if (!suppression.mistake.empty()) return "";
  if (!suppression.rules) return codes.empty() && !suppression.is_noqa ? "there is nothing here to suppress" : "";
  std::string idle;
  for (const std::string& rule : *suppression.rules) {
    const auto fits = [&](std::string_view code) { return specificity({rule}, code) >= 0; };
    const bool is_ours = !suppression.is_noqa || is_our_code(rule);
    if (is_ours && rule != kUnusedSuppression.code && std::ranges::none_of(codes, fits))
      idle.append(idle.empty() ? "" : ", ").append(rule);
  }
  return idle.empty() ? "" : "there is no " + idle + " here to suppress";
}

std::vector<Suppression> suppressions_in(const SourceFile& file) {
  std::vector<Suppression> found;
  // A file whose findings come from the cache has not been parsed.
  if (!file.is_parsed() && !may_hold_directive(file.text)) return found;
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

const Suppressions::OfFile& Suppressions::of(const SourceFile& file) {
  const auto [entry, fresh] = known_.try_emplace(&file);
  for (Suppression& suppression : fresh ? suppressions_in(file) : std::vector<Suppression>{})
    (suppression.is_for_file ? entry->second.for_file : entry->second.for_lines).push_back(std::move(suppression));
  return entry->second;
}

std::vector<const Suppression*> Suppressions::reaching(const Finding& finding) {
  const auto& [for_file, for_lines] = of(*finding.place.file);
  std::vector<const Suppression*> found;
  found.reserve(for_file.size());
  for (const Suppression& suppression : for_file) found.push_back(&suppression);
  if (for_lines.empty()) return found;
  const auto add = [&, &lines = for_lines](Range reach, bool takes_noqa) {
    for (auto next = std::ranges::lower_bound(lines, Range{reach.begin, 0}, {}, &Suppression::comment);
         next != lines.end() && next->comment.begin <= reach.end; ++next) {
      if (takes_noqa || !next->is_noqa) found.push_back(&*next);
    }
  };
  add(reach_of(finding.place.file->text, finding.place.range), true);
  if (const std::optional<Range> end = end_of_statement(finding.place)) add(*end, false);
  return found;
}

bool Suppressions::covers(const Finding& finding) {
  // Spares the parse of a file whose findings come from the cache, and whose other lines have a `noqa`.
  const std::string& text = finding.place.file->text;
  const auto [names_us, fresh] = names_us_.try_emplace(finding.place.file);
  if (fresh) names_us->second = mentions(text, {"torchvet"});
  if (!names_us->second && !may_hold_directive(reach_of(text, finding.place.range).in(text))) return false;
  return std::ranges::any_of(reaching(finding), [&](const Suppression* suppression) {
    // A comment without a list would otherwise hide that it is unused.
    return suppression->rules ? specificity(*suppression->rules, finding.code) >= 0
                              : finding.code != kUnusedSuppression.code;
  });
}

std::vector<Finding> Suppressions::find_unused(const SourceFile& file, std::span<const Finding> findings) {
  std::map<const Suppression*, std::set<std::string_view>> codes;
  for (const Finding& finding : findings) {
    for (const Suppression* suppression : reaching(finding)) codes[suppression].insert(finding.code);
  }
  std::vector<Finding> found;
  for (const std::vector<Suppression>* group : {&of(file).for_file, &of(file).for_lines}) {
    for (const Suppression& suppression : *group) {
      if (const std::string message = what_is_idle(suppression, codes[&suppression]); !message.empty())
        found.push_back(
            {kUnusedSuppression.code, Severity::Warning, message, {&file, suppression.comment}, {}, "remove it"});
    }
  }
  return found;
}

std::vector<Finding> find_mistyped_suppressions(const SourceFile& file) {
  std::vector<Finding> found;
  for (Suppression& suppression : suppressions_in(file)) {
    if (suppression.mistake.empty()) continue;
    found.push_back({.code = kUnusedSuppression.code,
                     .severity = Severity::Warning,
                     .message = std::move(suppression.mistake),
                     .place = {&file, suppression.comment},
                     .help = "write it as in `torchvet: ignore[TV101]`; `torchvet rule` lists the rules"});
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
  const std::vector<Suppression> present = suppressions_in(file);
  for (std::uint32_t row = lines.position(finding.place.range.begin).row;
       row <= lines.position(finding.place.range.end).row; ++row) {
    const Range line = lines.line(row);
    const auto goes_on = [&](const Node& node) {
      return ast::may_be_quoted(node) && node.range.begin < line.end && line.end < node.range.end;
    };
    if (line.in(file.text).ends_with('\\') || std::ranges::any_of(file.outline().tree.nodes, goes_on)) continue;
    if (const auto& notebook = file.outline().notebook; notebook != nullptr && !notebook->takes_comment(line.end))
      continue;
    for (const Suppression& old : present) {
      const bool has_list =
          line.contains(old.comment) && old.rules && !old.rules->empty() && !old.is_noqa && !old.is_for_file;
      const auto list = has_list ? old.comment.in(file.text).rfind(kList) : std::string_view::npos;
      const auto at = static_cast<std::uint32_t>(old.comment.begin + list + kList.size());
      if (list != std::string_view::npos) return Edit{{at, at}, code + ", "};
    }
    return Edit{{line.end, line.end},
                std::string(file.language == Language::Cpp ? "  // " : "  # ").append(kList).append(code).append("]")};
  }
  return std::nullopt;
}

}  // namespace torchvet
