#pragma once

#include <filesystem>
#include <set>
#include <span>

#include "analyzers/finding.h"
#include "server/workspace/selection.h"

namespace torchvet {

/// The findings that a project has accepted for now. docs/adopting.md gives the file's format.
class Baseline {
 public:
  /// An empty one, to be written there.
  explicit Baseline(const std::filesystem::path& file);
  /// Throws a UsageError if the file is missing, or is no baseline that this release knows.
  static Baseline read(const std::filesystem::path& file);

  [[nodiscard]] bool has(const Finding& finding) const;
  /// Each entry accepts one finding.
  void remove_accepted(std::vector<Finding>& findings) const;
  /// Replaces the entries that the check could have found, and drops those of files that are gone.
  void update(std::span<const std::string> checked, const Selection& selection, std::span<const Finding> findings);
  [[nodiscard]] std::string text() const;

 private:
  /// It has no line number, so that it holds when code moves.
  struct Entry {
    std::string path;
    std::string code;
    std::string source;
    std::string scope;
    std::strong_ordering operator<=>(const Entry& other) const;
  };

  [[nodiscard]] std::string relative(const std::string& path) const;
  [[nodiscard]] Entry entry_of(const Finding& finding) const;
  [[nodiscard]] std::multiset<Entry>::const_iterator find(const std::multiset<Entry>& entries, const Finding& finding,
                                                          bool by_scope) const;

  std::filesystem::path folder_;
  std::multiset<Entry> entries_;
};

}  // namespace torchvet
