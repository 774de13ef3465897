#include "grammar/ipython.h"

#include <algorithm>

#include "grammar/text.h"

namespace torchvet {
namespace {

/// Their cells are Python, and run among the notebook's names.
constexpr Words kPythonCellMagics = "time timeit capture prun debug";
/// IPython takes these without their `%`.
constexpr Words kBareMagics = "pip conda mamba cd ls cat mkdir rm cp mv env run load_ext matplotlib";
constexpr std::string_view kTime = "%time ";

void blank(std::string& cell, std::size_t begin, std::size_t end) {
  for (std::size_t at = begin; at < end; ++at) cell[at] = is_newline(cell[at]) ? cell[at] : ' ';
}

std::size_t end_of_line(std::string_view cell, std::size_t at) {
  return std::min(cell.size(), cell.find_first_of("\r\n", at));
}

/// Just after the string that opens at `at`, or at the end of its line if it never closes.
std::size_t end_of_string(std::string_view cell, std::size_t at) {
  const std::string triple(3, cell[at]);
  const std::string_view quote = cell.substr(at, cell.substr(at).starts_with(triple) ? 3 : 1);
  for (at += quote.size(); at < cell.size() && (quote.size() == 3 || !is_newline(cell[at])); ++at) {
    if (cell.substr(at).starts_with(quote)) return at + quote.size();
    if (cell[at] == '\\') at += cell.substr(at + 1).starts_with("\r\n") ? 2 : 1;
  }
  return std::min(at, cell.size());
}

bool is_bare_magic(std::string_view line) {
  const auto [word, rest] = cut(line, ' ');
  const bool is_operand = rest.empty() || is_one_of(cut(rest, ' ').first, "if in is not and or");
  if (!is_one_of(word, kBareMagics) || is_operand) return false;
  // `ls -a` and `cd ..`, but not `ls - a` or `ls -= a`.
  const bool is_flag_or_path =
      rest.find_first_of("-./~$") == 0 && rest.find_first_of(" =") != 1 && !rest.starts_with("//");
  return is_word_byte(rest.front()) || is_flag_or_path;
}

/// Whether it is `%time` with a simple statement or an expression, which runs among the notebook's names.
bool times_python(std::string_view line) {
  if (!line.starts_with(kTime)) return false;
  const std::string_view code = line.substr(std::min(line.size(), line.find_first_not_of(' ', kTime.size())));
  return !code.empty() && is_word_byte(code.front()) && !is_bare_magic(code) &&
         !is_one_of(cut(code, ' ').first, "for while with if try: def class async");
}

/// Replaces from `begin` to the end of the line, and of those that a backslash joins to it. Returns that end.
std::size_t replace_command(std::string& cell, std::size_t begin) {
  std::size_t end = end_of_line(cell, begin);
  while (end < cell.size() && cell[end - 1] == '\\')
    end = end_of_line(cell, end + (cell.compare(end, 2, "\r\n") == 0 ? 2 : 1));
  blank(cell, begin, end);
  cell[begin] = '_';
  return end;
}

}  // namespace

std::string without_magics(std::string cell) {
  if (const std::size_t first = cell.find_first_not_of(" \t\r\n");
      first != std::string::npos && cell.compare(first, 2, "%%") == 0) {
    const std::size_t end = end_of_line(cell, first);
    const bool is_python =
        is_one_of(cut(std::string_view(cell).substr(first + 2, end - first - 2), ' ').first, kPythonCellMagics);
    blank(cell, first, is_python ? end : cell.size());
  }
  int depth = 0;
  std::size_t statement = std::string::npos;  // Where the present one began.
  char previous = '\0';
  for (std::size_t at = 0; at < cell.size();) {
    const char c = cell[at];
    std::size_t next = at + 1;
    if (c == '#') {
      next = end_of_line(cell, at);
    } else if (is_newline(c)) {
      if (depth <= 0 && previous != '\\') statement = std::string::npos;
    } else if (c != ' ' && c != '\t') {
      const bool begins = statement == std::string::npos;
      if (begins) statement = at;
      const bool is_escape = (c == '%' || c == '!') && (begins || (previous == '=' && depth <= 0));
      const auto line = [&] { return std::string_view(cell).substr(at, end_of_line(cell, at) - at); };
      // Blanks alone would indent the statement.
      if (is_escape && times_python(line())) cell.replace(at, kTime.size(), begins ? "_;    " : "      ");
      else if (is_escape || (begins && is_bare_magic(line()))) next = replace_command(cell, at);
      else if (c == '?' && depth <= 0) next = replace_command(cell, statement);
      else if (c == '"' || c == '\'') next = end_of_string(cell, at);
      else depth += (c == '(' || c == '[' || c == '{' ? 1 : 0) - (c == ')' || c == ']' || c == '}' ? 1 : 0);
      previous = c;
    }
    at = next;
  }
  return cell;
}

}  // namespace torchvet
