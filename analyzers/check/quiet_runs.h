#pragma once

#include <map>

#include "analyzers/check/run.h"

namespace torchvet {

/// The outcomes of those entry points of one file that came upon nothing to report. They still hold after an edit to
/// functions that they did not read, which spares an editor most of its work.
class QuietRuns {
 public:
  /// No run of the entry point may have had a candidate.
  void add(const EntryPoint& entry, const Outcome& outcome) { outcomes_.emplace(entry, outcome); }
  [[nodiscard]] bool empty() const { return outcomes_.empty(); }
  [[nodiscard]] const Outcome* find(const EntryPoint& entry) const;
  /// Those that hold for the file's next text, provided that no other file has changed.
  [[nodiscard]] QuietRuns after_edit(const SourceFile& before, const SourceFile& after) const;

 private:
  std::map<EntryPoint, Outcome> outcomes_;
};

}  // namespace torchvet
