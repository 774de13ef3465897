#include "server/report/report.h"

#include <array>
#include <filesystem>

namespace torchvet {

std::string printable(std::string_view text) {
  std::string result;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<unsigned char>(text[at]);
    const bool c1_control = byte == 0xC2 && at + 1 < text.size() && static_cast<unsigned char>(text[at + 1]) < 0xA0;
    if (byte < 0x20) result.append("\xE2\x90").push_back(static_cast<char>(0x80 + byte));  // Its Control Picture.
    else if (byte == 0x7F || c1_control) result += "\uFFFD";
    else result += text[at];
    at += c1_control ? 1 : 0;
  }
  return result;
}

std::string_view spelling(Severity severity) { return severity == Severity::Error ? "error" : "warning"; }

std::string_view spelling(Safety safety) { return safety == Safety::Safe ? "safe" : "unsafe"; }

std::string_view spelling(Verdict verdict) {
  constexpr std::array kWords{"confirmed", "not-reproduced", "not-reached", "not-checked"};
  return kWords.at(static_cast<std::size_t>(verdict));
}

std::string shown_path(std::string_view path) {
  if (const std::string here = std::filesystem::current_path() / ""; path.starts_with(here))
    path.remove_prefix(here.size());
  return printable(path);
}

std::string Places::describe(const Label& label) {
  const Position position = begin(label);
  return shown_path(label.file->path) + ":" + std::to_string(position.row) + ":" + std::to_string(position.column);
}

std::string format_concise(std::span<const Finding> findings) {
  Places places;
  std::string out;
  for (const Finding& finding : findings) {
    out.append(places.describe(finding.place))
        .append(": ")
        .append(finding.code)
        .append(" ")
        .append(printable(finding.message));
    if (finding.verdict)
      out.append(" [").append(spelling(*finding.verdict)).append(": ").append(printable(finding.evidence)).append("]");
    out += '\n';
  }
  return out;
}

}  // namespace torchvet
