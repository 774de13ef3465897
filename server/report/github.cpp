// Workflow commands, which GitHub Actions shows as annotations.
#include <fmt/format.h>

#include "server/report/report.h"
#include "server/report/repository_root.h"

namespace torchvet {
namespace {

std::string escaped(std::string_view text, std::string_view special) {
  std::string result;
  for (const char c : text) {
    if (special.find(c) == std::string_view::npos) result += c;
    else result += fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return result;
}

}  // namespace

std::string format_github(std::span<const Finding> findings) {
  Places places;
  const RepositoryRoot root(findings);
  const auto describe = [&](const Label& label) { return places.describe(label, root.path_of(*label.file)); };
  std::string out;
  for (const Finding& finding : findings) {
    const Label& place = finding.place;
    const Position begin = places.begin(place);
    const Position end = places.end(place);
    // Columns are allowed only within one line, and a cell's rows are not the file's.
    std::string span = fmt::format("line={},endLine={}", begin.row, end.row);
    if (begin.row == end.row) span += fmt::format(",col={},endColumn={}", begin.column, end.column);
    if (places.cell(place)) span = "line=1";
    // The log shows only the message, so that names the place too.
    std::string message = fmt::format("{}: {} {}", describe(place), finding.code,
                                      printable(full_message(finding) + verdict_suffix(finding)));
    for (const Label& label : finding.related)
      message += fmt::format("\n{}: {}", describe(label), printable(label.message));
    message += "\nhelp: " + printable(finding.help);
    out += fmt::format("::{} title=torchvet ({}),file={},{}::{}\n",
                       finding.is_note() ? "notice" : spelling(finding.severity), finding.code,
                       printable(escaped(root.path_of(*place.file), "%:,\r\n")), span, escaped(message, "%\n"));
  }
  return out;
}

}  // namespace torchvet
