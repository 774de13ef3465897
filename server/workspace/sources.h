#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "analyzers/program/source_file.h"
#include "server/workspace/disk.h"

namespace torchvet {

/// The files on disk, and the unsaved bytes that take the place of some. It outlives a check, so that a file is
/// parsed again only if it has changed, or if no check holds it any more. Any thread may load.
class Sources {
 public:
  std::shared_ptr<const SourceFile> load(const std::string& path, SourceFile::Role role,
                                         SourceFile::Recall recall = nullptr);
  /// Whether `load` would give this very file.
  [[nodiscard]] bool is_current(const SourceFile& file) const;
  /// Of its buffer, if it has one.
  [[nodiscard]] Stamp current_stamp(const std::string& path) const;
  /// That of no file, if it has been read again since.
  [[nodiscard]] Stamp stamp_when_read(const SourceFile& file) const;

  void set_buffer(const std::string& path, std::string bytes);
  void drop_buffer(const std::string& path);
  [[nodiscard]] bool has_buffer(const std::string& path) const { return buffers_.contains(path); }
  std::error_code read(const std::string& path, std::string& bytes) const;

 private:
  struct Buffer {
    std::string bytes;
    Stamp stamp;
  };
  struct Loaded {
    std::weak_ptr<const SourceFile> file;
    Stamp stamp;
  };

  std::map<std::string, Buffer> buffers_;
  std::int64_t revision_ = 0;
  mutable std::mutex mutex_;
  std::map<std::pair<std::string, SourceFile::Role>, Loaded> loaded_;
};

/// The text of a file with these bytes, or why there is none.
Decoded decode(const std::string& path, std::string bytes);

}  // namespace torchvet
