#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analyzers/program/source_file.h"

namespace torchvet {

/// A set of names, as their hashes.
struct Names {
  static Names of(const std::vector<std::string_view>& names);
  [[nodiscard]] bool has(std::string_view name) const;
  bool operator==(const Names&) const = default;

  std::vector<std::size_t> hashes;  ///< Sorted.
};

/// What one check keeps of a file, so that the next can tell where imports lead without reading it.
struct Summary {
  /// What `from ... import *` can find in a Python module.
  struct Exports {
    Names names;
    std::vector<std::string> stars;  ///< The modules that it imports so itself.
  };

  std::size_t digest = 0;          ///< As `SourceFile::digest`.
  Names script_imports;            ///< As `imports_if_script`.
  std::optional<Exports> exports;  ///< Only if the file was parsed.
};

/// Empty unless the text shows a backward or a capture. Nothing is parsed to tell.
Names imports_if_script(const SourceFile& file);
Summary summarise(const SourceFile& file);

}  // namespace torchvet
