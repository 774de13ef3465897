// The default format, which shows each finding in its source.
#include <fmt/color.h>
#include <fmt/format.h>

#include <algorithm>

#include "server/report/report.h"

namespace torchvet {
namespace {

constexpr std::size_t kWidestLine = 200;

/// A line as it is shown, and so as it is measured.
std::string displayed(std::string_view text) {
  std::string spaced;
  for (const char c : text) spaced.append(c == '\t' ? 4 : 1, c == '\t' ? ' ' : c);
  return printable(spaced);
}

/// In terminal cells. fmt knows which characters take two.
std::size_t width_of(std::string_view text) {
  const std::string shown = displayed(text);
  const std::size_t room = 2 * shown.size() + 1;
  return room - (fmt::formatted_size("{:<{}}", shown, room) - shown.size());
}

std::uint32_t cell_of(const Label& label) { return Places::cell(label).value_or(Cell{}).number; }

class Painter {
 public:
  explicit Painter(bool colour) : colour_(colour) {}

  void paint(const Finding& finding) {
    accent_ =
        finding.severity == Severity::Error ? fmt::terminal_color::bright_red : fmt::terminal_color::bright_yellow;
    if (finding.is_note()) accent_ = fmt::terminal_color::bright_green;
    gutter_ = 1;
    std::vector<const Label*> labels{&finding.place};
    for (const Label& label : finding.related) labels.push_back(&label);
    for (const Label* label : labels) gutter_ = std::max(gutter_, std::to_string(places_.begin(*label).row).size());

    out += styled(fmt::format("{}[{}]", spelling(finding.severity), finding.code), fg(accent_)) +
           styled(": " + printable(finding.message), {}) + "\n";
    while (!labels.empty()) {
      const Label& first = *labels.front();
      const auto elsewhere = std::ranges::stable_partition(
          labels, [&](const Label* label) { return label->file == first.file && cell_of(*label) == cell_of(first); });
      out += margin("", &first == &finding.place ? "--> " : "::: ", false) + places_.describe(first) + "\n";
      if (!first.file->text.empty()) paint_file({labels.begin(), elsewhere.begin()}, finding.place);
      labels.erase(labels.begin(), elsewhere.begin());
    }
    if (const auto verdict = finding.verdict)
      out += styled(std::string(spelling(*verdict)), verdict == Verdict::Confirmed ? fg(accent_) : fmt::text_style{}) +
             ": " + printable(finding.evidence) + "\n";
    for (const Assumption& assumption : finding.assumptions)
      out += styled(finding.is_note() ? "probably fine" : "assumes", {}) + ": " + printable(assumption.text) + "\n";
    out += styled("help", fg(fmt::terminal_color::bright_cyan)) + ": " + printable(finding.help) + "\n";
    if (const MaybeFix& fix = finding.fix)
      out += styled(fmt::format("{} fix", spelling(fix->safety)), fg(fmt::terminal_color::bright_cyan)) + ": " +
             printable(fix->message) + "\n";
    out += '\n';
  }

  std::string out;

 private:
  [[nodiscard]] std::string styled(const std::string& text, fmt::text_style style) const {
    return colour_ ? fmt::format(style | fmt::emphasis::bold, "{}", text) : text;
  }

  [[nodiscard]] std::string margin(const std::string& number, const char* bar = "|", bool spaced = true) const {
    return styled(fmt::format("{:>{}}{}{}", number, gutter_, spaced ? " " : "", bar),
                  fg(fmt::terminal_color::bright_blue));
  }

  void paint_file(std::vector<const Label*> labels, const Label& primary) {
    std::ranges::stable_sort(labels, {}, [&](const Label* label) { return places_.begin(*label).row; });
    out += margin("") + "\n";
    std::uint32_t shown = 0;
    for (const Label* label : labels) {
      const std::uint32_t row = places_.begin(*label).row;
      if (shown != 0 && row > shown + 1) out += styled("...", fg(fmt::terminal_color::bright_blue)) + "\n";
      const LineIndex& lines = places_.lines(*label->file);
      const Range line = lines.line(lines.position(label->range.begin).row);
      paint_label(*label, line, row != shown || line.end - line.begin > kWidestLine ? std::to_string(row) : "",
                  label == &primary);
      shown = row;
    }
    out += margin("") + "\n";
  }

  /// Underlines the label's first line, which is printed first unless `number` is empty.
  void paint_label(const Label& label, Range line, const std::string& number, bool primary) {
    const std::string_view text = label.file->text;
    const std::uint32_t begin = std::min(label.range.begin, line.end);
    if (line.end - line.begin > kWidestLine) {
      line.begin = std::max<std::uint32_t>(line.begin + 40, begin) - 40;
      line.end = std::min<std::uint32_t>(line.end, line.begin + kWidestLine);
      while (is_continuation_byte(text[line.begin])) ++line.begin;
      while (line.end < text.size() && is_continuation_byte(text[line.end])) ++line.end;
    }
    if (!number.empty()) out += margin(number) + " " + displayed(line.in(text)) + "\n";
    const std::size_t length =
        std::max<std::size_t>(1, width_of(Range{begin, std::min(label.range.end, line.end)}.in(text)));
    const std::string marks =
        std::string(length, primary ? '^' : '-') + (label.message.empty() ? "" : " " + printable(label.message));
    out += margin("") + std::string(1 + width_of(Range{line.begin, begin}.in(text)), ' ') +
           styled(marks, fg(primary ? accent_ : fmt::terminal_color::bright_blue)) + "\n";
  }

  bool colour_;
  Places places_;
  fmt::terminal_color accent_ = fmt::terminal_color::bright_red;
  std::size_t gutter_ = 1;
};

}  // namespace

std::string format_full(std::span<const Finding> findings, bool colour) {
  Painter painter(colour);
  for (const Finding& finding : findings) painter.paint(finding);
  return std::move(painter.out);
}

}  // namespace torchvet
