#include "grammar/recovery.h"

#include <algorithm>
#include <array>

#include "grammar/concrete.h"
#include "grammar/limits.h"

namespace torchvet {
namespace {

/// What a block header needs around it to parse alone, and what stands in for it when it is broken.
struct Header {
  std::string_view keyword;
  std::string_view before;
  std::string_view after;
  std::string_view placeholder;
};

constexpr auto kHeaders = std::to_array<Header>({
    {"def", "", "", "def _():"},
    {"class", "", "", "class _:"},
    {"elif", "if _:_\n", "", "elif _:"},
    {"else", "if _:_\n", "", "else:"},
    {"try", "", "\nfinally:_", "try:"},
    {"except", "try:_\n", "", "except:"},
    {"finally", "try:_\n", "", "finally:"},
    {"match", "", "", "match _:"},
    {"case", "match _:\n ", "", "case _:"},
});

Header header_of(std::string_view text) {
  if (text.starts_with('@')) return {"", "", "\ndef _():_", ""};
  const std::string_view word(text.begin(), std::ranges::find_if_not(text, is_word_byte));
  const auto* found = std::ranges::find(kHeaders, word, &Header::keyword);
  return found == kHeaders.end() ? Header{"", "", "", "if _:"} : *found;
}

bool parses_alone(std::string_view text, bool opens_block) {
  if (!opens_block && parses(std::string(text) + "\n")) return true;
  const Header header = header_of(text);
  const std::string_view body = header.keyword == "match" ? "\n case _:_" : "_";
  return parses(std::string(header.before).append(text).append(opens_block ? body : "").append(header.after) + "\n");
}

void overwrite(std::string& clean, Range range, std::string_view text) {
  std::fill(clean.begin() + range.begin, clean.begin() + range.end, ' ');
  std::ranges::copy(text, clean.begin() + range.begin);
}

}  // namespace

void find_broken_lines(Prescan& scan) {
  for (LogicalLine& line : scan.lines) {
    if (line.broken || parses_alone(line.range.in(scan.clean), line.opens_block)) continue;
    line.broken = true;
    scan.problems.push_back({line.range, "invalid syntax"});
  }
}

void mask_broken_lines(std::string_view source, Prescan& scan) {
  for (auto line = scan.lines.begin(); line != scan.lines.end(); ++line) {
    if (!line->broken) continue;
    const auto block_end =
        std::find_if(line + 1, scan.lines.end(), [&](const LogicalLine& next) { return next.indent <= line->indent; });
    const std::string_view text = line->range.in(source);
    const std::string_view header = header_of(text).placeholder;
    if (text.starts_with('@')) {
      overwrite(scan.clean, line->range, "");
    } else if (block_end != line + 1 && header.size() <= text.size()) {
      overwrite(scan.clean, line->range, header);
    } else {
      overwrite(scan.clean, {line->range.begin, (block_end - 1)->range.end}, "_");
      line = block_end - 1;
    }
  }
}

void check_indentation(Prescan& scan) {
  std::vector<std::uint32_t> levels{0};
  const LogicalLine* previous = nullptr;
  const auto report_empty_block = [&] {
    if (previous != nullptr && previous->opens_block && !previous->broken) {
      scan.problems.push_back({previous->range, "expected an indented block after this line"});
    }
  };
  for (const LogicalLine& line : scan.lines) {
    if (line.indent > levels.back()) {
      if (previous == nullptr || !(previous->opens_block || previous->broken))
        scan.problems.push_back({line.range, "unexpected indent"});
    } else {
      report_empty_block();
      while (line.indent < levels.back()) levels.pop_back();
      if (line.indent != levels.back())
        scan.problems.push_back({line.range, "this indentation matches no enclosing block"});
    }
    if (line.indent > levels.back()) levels.push_back(line.indent);
    previous = &line;
  }
  report_empty_block();
}

void cut_deep_blocks(Prescan& scan) {
  std::vector<std::uint32_t> levels;
  for (const LogicalLine& line : scan.lines) {
    while (!levels.empty() && line.indent <= levels.back()) levels.pop_back();
    levels.push_back(line.indent);
    if (levels.size() > parse_limits::kIndentLevels) overwrite(scan.clean, line.range, "");
    if (levels.size() == parse_limits::kIndentLevels + 1)
      scan.problems.push_back({line.range, "blocks are nested more than 100 deep"});
  }
}

}  // namespace torchvet
