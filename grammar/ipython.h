#pragma once

#include <string>

namespace torchvet {

/// A notebook's cell as plain Python of the same length and lines: magics, shell commands and requests for help become
/// a name that stands for something unknown, and a cell in another language becomes blank.
std::string without_magics(std::string cell);

}  // namespace torchvet
