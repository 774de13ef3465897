#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analyzers/program/source_file.h"

namespace torchvet {

/// What one check keeps of a file, so that the next can tell where imports lead without reading it.
struct Summary {
  /// What `from ... import *` can find in a Python module.
  struct Exports {
    std::vector<std::size_t> names;  ///< Their hashes, sorted.
    std::vector<std::string> stars;  ///< The modules that it imports so itself.

    [[nodiscard]] bool binds(Symbol name) const;
  };

  std::size_t digest = 0;          ///< As `SourceFile::digest`.
  bool may_train = false;          ///< As the function of that name.
  std::optional<Exports> exports;  ///< Only if the file was parsed.
};

/// Whether the text shows a backward or a capture.
bool may_train(const SourceFile& file);
Summary summarise(const SourceFile& file);

}  // namespace torchvet
