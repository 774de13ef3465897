#include "tests/unit/harness.h"

#include <doctest/doctest.h>

namespace torchvet::testing {
namespace {

std::string entry(std::string_view path, std::uint32_t row, std::string_view code) {
  return std::string(path).append(":").append(std::to_string(row)).append(" ").append(code).append("\n");
}

}  // namespace

std::string findings_in(const Sources& sources, bool with_notes, bool with_severities) {
  constexpr std::array kSeverities{"note:", "warning:", "error:"};
  const MemoryCheck check(sources);
  std::string found;
  for (const Finding& finding : check.findings) {
    if (finding.is_note() && !with_notes) continue;
    const SourceFile& file = *finding.place.file;
    found +=
        entry(file.path.substr(MemoryFiles::kRoot.size()), LineIndex(file.text).position(finding.place.range.begin).row,
              (finding.is_note() || with_severities ? kSeverities.at(static_cast<std::size_t>(finding.severity)) : "") +
                  std::string(finding.code));
  }
  return found;
}

void check(const Sources& sources) {
  constexpr std::string_view kMarker = " expect: ";
  std::string expected;
  for (const auto& [path, text] : sources) {
    const LineIndex lines(text);
    for (std::uint32_t row = 1; row <= lines.rows(); ++row) {
      const std::string_view line = lines.line(row).in(text);
      const auto marker = line.find(kMarker);
      if (marker == std::string_view::npos) continue;
      for (const std::string_view code : split(line.substr(marker + kMarker.size()), ' '))
        expected += entry(path, row, code);
    }
  }
  CHECK_EQ(findings_in(sources, mentions(expected, {"note:"}), mentions(expected, {"warning:", "error:"})), expected);
}

}  // namespace torchvet::testing
