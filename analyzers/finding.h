#pragma once

#include <string>
#include <vector>

#include "analyzers/assumptions/assumption.h"
#include "analyzers/fixes/fix.h"
#include "analyzers/program/source_file.h"

namespace torchvet {

/// An error has evidence that it happens. A warning works today, or has no evidence either way. A note has evidence or
/// a convention against it, or is possible only by a guess, and never fails a check.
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
  /// Where a custom Function was given made-up inputs, a run with the real ones knows better what they are.
  enum class Inputs : std::uint8_t { Any, MadeUp, KnownHarmless } inputs = Inputs::Any;
  std::optional<Verdict> verdict;  ///< Only `verify` gives one.
  std::string evidence;            ///< For the verdict.

  [[nodiscard]] bool is_note() const { return severity == Severity::Note; }
  void assume(Assumption assumption) {
    if (std::ranges::count(assumptions, assumption) == 0) assumptions.push_back(std::move(assumption));
  }
  /// Makes it a warning at most, since nothing shows that this holds.
  void qualify(Assumption assumption) {
    if (is_note()) return;
    severity = Severity::Warning;
    assume(std::move(assumption));
  }
  /// Makes it a note, for that reason. A note has no fix, since the code may well be right.
  void lower(Assumption reason) {
    if (!is_note()) assumptions.clear();
    severity = Severity::Note;
    fix.reset();
    assume(std::move(reason));
  }
};

}  // namespace torchvet
