#include "grammar/cell_magics.h"

#include "grammar/ipython.h"

namespace torchvet {
namespace {

using Body = CellMagics::Body;

/// They run the cell among the notebook's names.
constexpr Words kWrappers = "time timeit capture prun debug";
/// In any case of letters. A magic that is missing here is judged by its cell's syntax.
constexpr Words kOtherLanguages =
    "! bash sh shell zsh cmd powershell pwsh sx system perl ruby html svg javascript js latex markdown md sql "
    "bigquery sparksql r sparkr julia octave matlab scala csharp c cpp cu cuda fortran ai";
/// Databricks and Zeppelin choose a cell's language with one `%`.
constexpr Words kOtherLanguagesOfLine = "md md-sandbox sh fs r scala";

/// Whether it is the name or the path of an interpreter, such as `python3.11`.
bool runs_python(std::string_view program) {
  const std::string_view name = program.substr(program.rfind('/') + 1);
  return is_one_of(name.substr(0, name.find_last_not_of("0123456789.") + 1), "python ipython pypy");
}

void read_writefile(std::string_view arguments, CellMagics& magics) {
  magics.is_program = true;
  for (const std::string_view word : split(arguments, ' ')) {
    if (word.starts_with('#')) break;
    if (word == "-a" || word == "--append") magics.appends = true;
    else magics.file.append(magics.file.empty() ? "" : " ").append(word);
  }
  std::erase_if(magics.file, [](char c) { return c == '"' || c == '\''; });
  const std::string_view name = std::string_view(magics.file).substr(magics.file.find_last_of("/}") + 1);
  if (name.ends_with(".py")) magics.body = Body::Python;
  else magics.body = mentions(name, {"."}) ? Body::Other : Body::Unknown;
}

/// Returns whether the rest is a cell again, which may have a magic of its own.
bool read_cell_magic(std::string_view name, std::string_view arguments, bool is_python, CellMagics& magics) {
  if (is_one_of(name, kWrappers)) {
    magics.is_timed |= name == "timeit";
    return true;
  }
  if (name == "writefile" || name == "file") {
    read_writefile(arguments, magics);
  } else if (runs_python(name) || (name == "script" && std::ranges::any_of(split(arguments, ' '), runs_python))) {
    magics.body = name == "python2" ? Body::SeldomPython : Body::Python;
    // Under a kernel of another language, all such cells share one Python.
    magics.is_program = is_python;
  } else if (name == "script" || is_one_of(lower_case(name), kOtherLanguages)) {
    magics.body = Body::Other;
  } else if (name == "pyspark") {
    magics.body = Body::Python;
  } else {
    magics.body = name == "cython" || magics.body == Body::SeldomPython ? Body::SeldomPython : Body::Unknown;
    return true;
  }
  return false;
}

/// What a line magic at the top makes of its cell, if it names a language.
std::optional<Body> language_of_line(std::string_view name, std::string_view arguments) {
  if (name == "python" || name == "pyspark") return Body::Python;
  // With a query on its line, Python may follow in Jupyter, and more of the query in Databricks.
  if (name == "sql") return split(arguments, ' ').empty() ? Body::SeldomPython : Body::Unknown;
  return is_one_of(name, kOtherLanguagesOfLine) ? std::optional(Body::Other) : std::nullopt;
}

}  // namespace

CellMagics take_cell_magics(std::string& cell, bool is_python) {
  CellMagics magics{is_python ? Body::Python : Body::SeldomPython};
  for (std::size_t row = 0, end = 0; row < cell.size(); row = end + 1) {
    end = std::min(cell.size(), cell.find_first_of("\r\n", row));
    std::string line = cell.substr(row, end - row);
    std::ranges::replace(line, '\t', ' ');
    const std::size_t first = line.find_first_not_of(' ', prompt_length(line));
    // Colab lets comments, such as its `#@title`, come first.
    if (first == std::string::npos || line[first] == '#') continue;
    if (line[first] != '%') break;
    const bool is_for_cell = line.compare(first, 2, "%%") == 0;
    const std::string_view magic = std::string_view(line).substr(first + (is_for_cell ? 2 : 1));
    const auto [name, arguments] = cut(magic, ' ');
    if (!is_for_cell) {
      const std::optional<Body> body = language_of_line(name, arguments);
      magics.body = body.value_or(magics.body);
      // Code may follow `%python` on its line.
      if (body == Body::Python) hide_before(cell, row + first, end - arguments.size(), "");
      break;
    }
    if (name.ends_with('?')) break;
    // What follows the options of `%%timeit` sets its cell up.
    const std::size_t setup = name == "timeit" ? code_after_options(magic).size() : 0;
    hide_before(cell, row + first, end - setup, "");
    if (!read_cell_magic(name, arguments, is_python, magics)) break;
  }
  return magics;
}

}  // namespace torchvet
