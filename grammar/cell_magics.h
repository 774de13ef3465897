#pragma once

#include <cstdint>
#include <string>

namespace torchvet {

/// What the magics at the top of a cell, such as `%%time` or Databricks' `%sql`, say of the rest of it.
struct CellMagics {
  enum class Body : std::uint8_t {
    Python,
    Unknown,       ///< Some extension's, which may run it as Python.
    SeldomPython,  ///< It is said to be in another language, but such a cell is known to hold Python at times.
    Other,
  };

  Body body = Body::Python;
  bool is_program = false;  ///< Another process runs it, so it shares no names with the notebook.
  bool is_timed = false;    ///< By `%%timeit`.
  std::string file;         ///< Where `%%writefile` saves it.
  bool appends = false;
};

/// Reads those magics, and blanks them out. `is_python`: the language that the cell has without them.
CellMagics take_cell_magics(std::string& cell, bool is_python);

}  // namespace torchvet
