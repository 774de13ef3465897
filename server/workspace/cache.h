#pragma once

#include <filesystem>
#include <functional>
#include <mutex>
#include <optional>

#include "analyzers/finding.h"
#include "analyzers/program/program.h"

namespace torchvet {

/// What the entry points of each file have shown, kept on disk. Settings need no part in its keys: they decide how
/// imports are found, which is asked again, and which findings are shown, which is decided afterwards.
/// Whatever goes wrong with it only costs time. Any thread may call.
class Cache {
 public:
  /// Checks of whole folders keep their entries apart from those of single files, whose roles differ.
  Cache(const std::filesystem::path& folder, bool of_folders);

  /// `check` is called only if the file, or something that it has read, has changed.
  std::vector<Finding> findings(Program& program, const SourceFile& file,
                                const std::function<std::vector<Finding>(Program&)>& check);

 private:
  [[nodiscard]] std::filesystem::path entry_of(const SourceFile& file) const;
  [[nodiscard]] std::optional<std::vector<Finding>> load(Program& program, const SourceFile& file) const;
  void store(const SourceFile& file, const Questions& questions, const std::vector<Finding>& findings);

  std::filesystem::path folder_;
  bool of_folders_;
  std::once_flag made_;
};

/// `TORCHVET_CACHE_DIR`, else `.torchvet_cache` in the project that holds the working folder.
std::filesystem::path default_cache_folder();

}  // namespace torchvet
