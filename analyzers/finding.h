#pragma once

#include <string>
#include <vector>

#include "analyzers/assumptions/assumption.h"
#include "analyzers/fixes/fix.h"
#include "analyzers/program/source_file.h"

namespace torchvet {

/// A note is a fault that a convention, or the grad mode of its callers, argues against. It never fails a check.
enum class Severity : std::uint8_t { Note, Warning, Error };

/// What a real run has made of a finding.
enum class Verdict : std::uint8_t { Confirmed, NotReproduced, NotReached, NotChecked };

struct Label {
  const SourceFile* file = nullptr;
  Range range;
  std::string message;
};

struct Finding {
  std::string_view code;
  Severity severity = Severity::Error;
  std::string message;
  Label place;
  std::vector<Label> related;
  std::string help;
  MaybeFix fix;
  std::vector<Assumption> assumptions;
  bool assumes_training = false;  ///< It rests on a backward, or a grad mode, that no code was seen to ask for.
  bool is_at_caller = false;  ///< Its cause is in another file, such as a dependency, and is the first of `related`.
  std::optional<Verdict> verdict;  ///< Only `verify` gives one.
  std::string evidence;            ///< For the verdict.

  [[nodiscard]] bool is_note() const { return severity == Severity::Note; }
  /// Makes it a note, for that reason. A note has no fix, since the code may well be right.
  void lower(Assumption reason) {
    severity = Severity::Note;
    fix.reset();
    if (std::ranges::count(assumptions, reason) == 0) assumptions.push_back(std::move(reason));
  }
};

}  // namespace torchvet
