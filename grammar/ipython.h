// IPython's syntax within a cell. It is turned into Python in place, so that all code keeps its offset.
#pragma once

#include "grammar/text.h"

namespace torchvet {

/// A line of a cell, or the end of one, that IPython does not hand to Python as it stands.
struct Command {
  enum class Kind : std::uint8_t {
    Shell,
    Magic,   ///< Also a request for help, and a call that is written with `/`, `,` or `;`.
    Python,  ///< A magic such as `%time`, which runs the Python after it.
    Timed,   ///< `%timeit`, which runs it as a function.
  };

  Range range;
  Kind kind = Kind::Magic;
};

/// Makes a cell plain Python of the same length and rows. Prompts and the cell's own indentation become white space
/// that indents nothing. A command becomes the Python that it runs, or else a name that stands for something unknown.
std::vector<Command> take_commands(std::string& cell);

/// The length of the `>>>`, `...` or `In [1]:` that a row begins with, with the blanks before it and one after, or 0.
std::size_t prompt_length(std::string_view row);

/// The end of a line such as `timeit -n 3 f(x)`, after the magic's name and its options.
std::string_view code_after_options(std::string_view magic);

/// Overwrites all but line endings with spaces.
void blank(std::string& cell, std::size_t begin, std::size_t end);

/// Blanks the part of a row before `code`, which then has the given indentation. It must fit.
void hide_before(std::string& cell, std::size_t begin, std::size_t code, const std::string& indentation);

}  // namespace torchvet
