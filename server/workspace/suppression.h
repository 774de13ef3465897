#pragma once

#include <map>
#include <span>

#include "analyzers/finding.h"
#include "server/workspace/selection.h"

namespace torchvet {

/// One `#` part of a comment that turns findings off.
struct Suppression {
  Range comment;
  std::optional<Selectors> rules;  ///< Without a list it covers all.
  bool is_for_file = false;
  bool is_noqa = false;
  std::string mistake;  ///< What is wrong with it, if anything.
};

/// Those of any files, each read once.
class Suppressions {
 public:
  /// Whether a comment on one of the finding's lines, or one for the whole file, turns it off.
  bool covers(const Finding& finding);
  /// A TV002 for each that covers none of the file's findings, which must include those that are turned off.
  std::vector<Finding> find_unused(const SourceFile& file, std::span<const Finding> findings);

 private:
  struct OfFile {
    std::vector<Suppression> for_file;
    std::vector<Suppression> for_lines;  ///< In the order of the text.
  };

  const OfFile& of(const SourceFile& file);
  std::vector<const Suppression*> reaching(const Finding& finding);

  std::map<const SourceFile*, OfFile> known_;
  std::map<const SourceFile*, bool> names_us_;
};

/// A TV002 for each comment that is meant as a suppression, and names no rule or cannot be read.
std::vector<Finding> find_mistyped_suppressions(const SourceFile& file);

/// The edit that adds such a comment, or adds the finding's code to one. Nothing if none of its lines can take one.
std::optional<Edit> suppression_of(const Finding& finding);

}  // namespace torchvet
