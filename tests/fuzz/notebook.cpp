// Reads any bytes as a notebook, and edits its last cell.
#include "grammar/notebook.h"

#include "tests/fuzz/fuzz.h"

namespace torchvet::testing {

void try_input(const std::string& bytes) {
  const Decoded before = decode_notebook(bytes);
  if (before.cells.empty()) return;
  const std::uint32_t begin = before.cells.back().begin;
  const auto edits = edit_notebook(bytes, {{{begin, begin}, "\n"}});
  if (!edits) return;
  const Decoded after = decode_notebook(apply_edits(bytes, *edits));
  require(after.text == std::string(before.text).insert(begin, "\n"));
}

}  // namespace torchvet::testing
