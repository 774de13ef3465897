#pragma once

#include <optional>
#include <string>

#include "server/workspace/workspace.h"

namespace torchvet {

enum ExitCode : std::uint8_t { kClean = 0, kFindings = 1, kFailure = 2 };

struct CheckOptions {
  CheckRequest request;
  std::optional<std::string> stdin_filename;
  std::optional<std::string> output_file;
  std::optional<std::string> trace;
  std::string output_format = "full";
  std::string fail_on = "warning";
  bool fix = false;
  bool unsafe_fixes = false;
  bool diff = false;
};

/// These throw a UsageError for a mistake of the user's.
ExitCode run_check(CheckOptions options);
/// With no code, lists the rules.
ExitCode run_rule(const std::string& code);

}  // namespace torchvet
