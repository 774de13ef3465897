// The unified diff of a fixed file. The edits have said which lines are new, so nothing has to be searched for.
#include "server/report/report.h"
#include "server/workspace/fixing.h"

namespace torchvet {
namespace {

constexpr std::size_t kContext = 3;

using Lines = std::vector<std::string_view>;

/// With their endings.
Lines lines_of(std::string_view text) {
  Lines lines;
  while (!text.empty()) {
    const std::size_t end = text.find('\n');
    lines.push_back(text.substr(0, end == std::string_view::npos ? end : end + 1));
    text.remove_prefix(lines.back().size());
  }
  return lines;
}

struct Row {
  char sign;
  std::string_view text;
};

/// An edit touches whole lines, and may leave those at either end of it as they were.
void add_change(std::span<const std::string_view> old, std::span<const std::string_view> now, std::vector<Row>& rows) {
  const auto head = static_cast<std::size_t>(std::ranges::mismatch(old, now).in1 - old.begin());
  const auto tail = static_cast<std::size_t>(std::mismatch(old.rbegin(), old.rend() - static_cast<std::ptrdiff_t>(head),
                                                           now.rbegin(), now.rend() - static_cast<std::ptrdiff_t>(head))
                                                 .first -
                                             old.rbegin());
  for (const std::string_view line : old.first(head)) rows.push_back({' ', line});
  for (const std::string_view line : old.subspan(head, old.size() - head - tail)) rows.push_back({'-', line});
  for (const std::string_view line : now.subspan(head, now.size() - head - tail)) rows.push_back({'+', line});
  for (const std::string_view line : old.last(tail)) rows.push_back({' ', line});
}

std::vector<Row> compare(const FixedFile& fixed) {
  const Lines old = lines_of(fixed.before);
  const Lines now = lines_of(fixed.after);
  std::vector<Row> rows;
  std::size_t old_from = 0;
  std::size_t from = 0;
  for (std::size_t at = 0; at <= now.size(); ++at) {
    const std::optional<std::size_t> kept = at < now.size() ? fixed.old_lines[at] : old.size();
    if (!kept) continue;
    add_change(std::span(old).subspan(old_from, *kept - old_from), std::span(now).subspan(from, at - from), rows);
    if (at < now.size()) rows.push_back({' ', now[at]});
    old_from = *kept + 1;
    from = at + 1;
  }
  return rows;
}

/// Where the hunk's lines are in the file that lacks those with the sign `other`.
std::string extent(std::span<const Row> earlier, std::span<const Row> hunk, char other) {
  const auto count = [&](std::span<const Row> rows) {
    return std::ssize(rows) - std::ranges::count(rows, other, &Row::sign);
  };
  return std::to_string(count(earlier) + (count(hunk) > 0 ? 1 : 0)) + "," + std::to_string(count(hunk));
}

}  // namespace

std::string format_diff(const std::string& path, const FixedFile& fixed, bool for_terminal) {
  const std::vector<Row> rows = compare(fixed);
  const std::string name = shown_path(path) + (mentions(path, {" "}) ? "\t" : "");
  std::string out = "--- " + name + "\n+++ " + name + "\n";
  for (std::size_t at = 0; at < rows.size(); ++at) {
    if (rows[at].sign == ' ') continue;
    const std::size_t begin = at - std::min(at, kContext);
    for (std::size_t next = at; next < rows.size() && next <= at + 2 * kContext + 1; ++next)
      at = rows[next].sign != ' ' ? next : at;
    const auto earlier = std::span(rows).first(begin);
    const auto hunk = std::span(rows).subspan(begin, std::min(rows.size(), at + kContext + 1) - begin);
    out += "@@ -" + extent(earlier, hunk, '+') + " +" + extent(earlier, hunk, '-') + " @@\n";
    for (const auto& [sign, text] : hunk) {
      out += sign +
             (for_terminal ? printable(text.substr(0, text.find_last_not_of("\r\n") + 1)) + "\n" : std::string(text));
      if (!text.ends_with('\n'))
        out += for_terminal ? "\\ No newline at end of file\n" : "\n\\ No newline at end of file\n";
    }
  }
  return out;
}

}  // namespace torchvet
