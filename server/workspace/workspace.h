#pragma once

#include <map>
#include <optional>

#include "analyzers/finding.h"
#include "analyzers/program/program.h"
#include "server/workspace/settings.h"

namespace torchvet {

class Trace;

struct CheckRequest {
  std::vector<std::string> paths;
  /// Text that takes the place of a file, by its normal path. These are checked too.
  std::map<std::string, std::string> buffers;
  Selection selection;
  bool isolated = false;
};

/// One check of some files on disk. Its findings point into it.
class Workspace final : private Files {
 public:
  explicit Workspace(CheckRequest request);

  std::vector<Finding> check(Trace* trace = nullptr);
  const SourceFile& file(const std::string& path) { return program_.file(path); }
  [[nodiscard]] std::size_t file_count() const { return checked_.size(); }

 private:
  [[nodiscard]] Decoded read(const std::string& path) const override;
  [[nodiscard]] bool is_file(const std::string& path) const override;
  [[nodiscard]] bool is_folder(const std::string& path) const override;
  [[nodiscard]] std::vector<std::string> import_roots(const std::string& folder) const override;

  std::vector<std::string> find_checked();
  [[nodiscard]] bool is_wanted(const Finding& finding) const;

  CheckRequest request_;
  mutable SettingsFinder settings_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, std::vector<std::string>> roots_;
  std::vector<std::filesystem::path> given_folders_;
  std::vector<std::string> checked_;
  Program program_;
};

}  // namespace torchvet
