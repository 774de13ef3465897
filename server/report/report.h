#pragma once

#include <map>
#include <span>
#include <string>

#include "analyzers/finding.h"

namespace torchvet {

/// Gives the formats what they share: positions, and paths as the user would type them.
class Places {
 public:
  const LineIndex& lines(const SourceFile& file) { return lines_.try_emplace(&file, file.text).first->second; }
  Position begin(const Label& label) { return lines(*label.file).position(label.range.begin); }
  Position end(const Label& label) { return lines(*label.file).position(label.range.end); }
  /// `path:row:column`, relative to the working folder where the file is within it.
  std::string describe(const Label& label);

 private:
  std::map<const SourceFile*, LineIndex> lines_;
};

/// Text that is safe for a terminal or a log: each control character is replaced by a visible one.
std::string printable(std::string_view text);
std::string_view spelling(Severity severity);

std::string format_full(std::span<const Finding> findings, bool colour);
std::string format_concise(std::span<const Finding> findings);
std::string format_json(std::span<const Finding> findings);

}  // namespace torchvet
