#pragma once

#include <optional>

#include "analyzers/check/file_report.h"
#include "analyzers/program/program.h"
#include "server/workspace/cache_folder.h"

namespace torchvet {

/// What the entry points of each file have shown. Settings need no part in its keys: they decide how
/// imports are found, which is asked again, and which findings are shown, which is decided afterwards.
/// Any thread may call.
class FindingCache {
 public:
  explicit FindingCache(Entries& entries) : entries_(entries) {}

  /// Nothing if the file, or something that it has read, has changed.
  [[nodiscard]] std::optional<FileReport> load(Program& program, LazyFile& file) const;
  void store(const SourceFile& file, const Questions& questions, const FileReport& report) const;

 private:
  Entries& entries_;
};

}  // namespace torchvet
