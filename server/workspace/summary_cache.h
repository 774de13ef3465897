#pragma once

#include <unordered_map>

#include "analyzers/program/summary.h"
#include "server/workspace/cache_folder.h"
#include "server/workspace/disk.h"

namespace torchvet {

/// The summaries of files, kept on disk. Each holds while its file has the same stamp.
class SummaryCache {
 public:
  /// Make it before any of the files is read.
  explicit SummaryCache(CacheFolder& folder);

  /// Any thread may call. What it gives lasts as long as this does.
  [[nodiscard]] const Summary* find(const std::string& path) const;
  /// `stamp` is what the file had before it was read.
  void add(const SourceFile& file, Stamp stamp);
  void save();

 private:
  struct Record {
    Stamp stamp;
    Summary summary;
  };

  CacheFolder& folder_;
  std::int64_t began_;
  std::unordered_map<std::string, Record> kept_;
  std::unordered_map<std::string, Record> added_;
};

}  // namespace torchvet
