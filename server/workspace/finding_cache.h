#pragma once

#include <optional>

#include "analyzers/finding.h"
#include "analyzers/program/program.h"
#include "server/workspace/cache_folder.h"

namespace torchvet {

/// What the entry points of each file have shown, kept on disk. Settings need no part in its keys: they decide how
/// imports are found, which is asked again, and which findings are shown, which is decided afterwards.
/// Any thread may call.
class FindingCache {
 public:
  /// Checks of whole folders keep their entries apart from those of single files, whose roles differ.
  FindingCache(CacheFolder& folder, bool of_folders) : folder_(folder), of_folders_(of_folders) {}

  /// Nothing if the file, or something that it has read, has changed.
  [[nodiscard]] std::optional<std::vector<Finding>> load(Program& program, LazyFile& file) const;
  void store(const SourceFile& file, const Questions& questions, const std::vector<Finding>& findings) const;

 private:
  [[nodiscard]] std::string entry_of(const std::string& path, SourceFile::Role role) const;

  CacheFolder& folder_;
  bool of_folders_;
};

}  // namespace torchvet
