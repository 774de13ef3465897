#pragma once

#include "tests/tools/memory_files.h"

namespace torchvet::testing {

/// The findings in some files, a line each, as `path:row CODE`. Paths are relative to the project.
std::string findings_in(const Sources& sources, bool with_notes = true, bool with_severities = false);

/// Requires exactly the findings that `# expect: CODE` comments mark. `# todo: CODE` marks a known miss, and fails
/// once it is found. Notes count only if one is marked, as `# expect: note:CODE`.
/// If any is marked `error:CODE` or `warning:CODE`, all must give their severity so.
void check(const Sources& sources);
inline void check(const std::string& source) { check(Sources{{"model.py", source}}); }

}  // namespace torchvet::testing
