#pragma once

#include <string>
#include <vector>

#include "analyzers/fixes/fix.h"
#include "analyzers/program/source_file.h"

namespace torchvet {

enum class Severity : std::uint8_t { Warning, Error };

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
  bool assumes_training = false;   ///< It rests on a backward, or a grad mode, that no code was seen to ask for.
  bool is_at_caller = false;       ///< Its cause is in a file that is not checked, and is the first of `related`.
  std::optional<Verdict> verdict;  ///< Only `verify` gives one.
  std::string evidence;            ///< For the verdict.
};

}  // namespace torchvet
