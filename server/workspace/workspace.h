#pragma once

#include <map>
#include <optional>

#include "analyzers/check/quiet_runs.h"
#include "analyzers/finding.h"
#include "analyzers/program/program.h"
#include "server/workspace/baseline.h"
#include "server/workspace/discovery.h"
#include "server/workspace/importers.h"
#include "server/workspace/summary_cache.h"
#include "server/workspace/suppression.h"
#include "server/workspace/tree_cache.h"

namespace torchvet {

struct CheckRequest {
  std::vector<std::string> paths;
  /// The normal paths of buffers that are checked too, whether or not there are such files.
  std::vector<std::string> buffers;
  Selection selection;
  Discovery discovery;
  bool isolated = false;
  bool tolerates_bad_settings = false;  ///< Whether even those of a checked file are only warned of.
  bool reports_unused_suppressions = false;
  std::optional<Baseline> baseline;
  /// Told how many of how many files are done, from any thread.
  std::function<void(std::size_t, std::size_t)> progress;
  std::optional<std::filesystem::path> cache;  ///< Its folder.
};

/// What one check leaves for the next.
struct Session {
  Sources sources;
  TrainingScripts scripts{sources};
};

/// One check of some files. Its findings point into it.
class Workspace final : private Files {
 public:
  Workspace(Session& session, CheckRequest request);

  /// Takes over what still holds of a check of the same single file.
  void continue_from(Workspace& previous);
  std::vector<Finding> check(Trace* trace = nullptr);
  Program& program() { return program_; }
  [[nodiscard]] const std::vector<std::string>& checked() const { return checked_; }
  /// Complete once the check is.
  [[nodiscard]] const Warnings& warnings() const { return warnings_; }
  [[nodiscard]] bool is_excluded(const std::string& path) const;
  /// Whether no flag, setting or comment turns it off.
  [[nodiscard]] bool is_wanted(const Finding& finding) const;
  /// Whether the settings of its file ask for notes to be listed.
  [[nodiscard]] bool shows_notes_in(const std::string& path) const;
  /// Whether every file that it has read is still as it was.
  [[nodiscard]] bool is_current() const;

 private:
  [[nodiscard]] std::shared_ptr<const SourceFile> load(const std::string& path, SourceFile::Role role) const override;
  [[nodiscard]] bool is_file(const std::string& path) const override;
  [[nodiscard]] bool is_folder(const std::string& path) const override;
  [[nodiscard]] std::vector<std::string> import_roots(const std::string& folder) const override;
  [[nodiscard]] const Summary* summary(const std::string& path) const override;

  /// What imports have been resolved by. The disk is asked once for each path.
  using Answers = FlatMap<std::string, bool>;

  bool ask(Answers& answers, const std::string& path, bool (*test)(const std::filesystem::path&)) const;
  std::vector<Finding> findings_of(LazyFile& file, Trace* trace);
  [[nodiscard]] bool finds_imports_as(const Workspace& other) const;
  std::vector<std::string> find_checked();
  /// Those of a folder whose settings matter to this check. Their faults become warnings.
  const Settings& heeded_settings(const std::string& folder) const;
  void add_unused_suppressions(std::vector<Finding>& findings);

  Session& session_;
  CheckRequest request_;
  mutable SettingsFinder settings_;
  mutable Suppressions suppressions_;
  mutable Warnings warnings_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, std::vector<std::string>> roots_;
  mutable Answers files_;
  mutable Answers folders_;
  mutable std::vector<const SourceFile*> loaded_;
  std::vector<std::filesystem::path> given_folders_;
  std::vector<std::string> checked_;
  std::optional<CacheFolder> cache_;
  std::optional<SummaryCache> summaries_;
  std::shared_ptr<TreeCache> trees_;  ///< The files share it, since they may outlive this.
  Program program_;
  QuietRuns quiet_runs_;  ///< Where a single file is checked.
};

}  // namespace torchvet
