#pragma once

#include <iostream>
#include <optional>
#include <span>
#include <string>

#include "analyzers/finding.h"

namespace torchvet {

struct OutputOptions {
  std::optional<std::string> file;
  std::string format = "full";
};

/// Writes to the file if there is one. Throws a UsageError if it cannot.
void emit(const std::string& text, const std::optional<std::string>& file, std::ostream& otherwise = std::cout);
/// Only the default format has the summary.
void emit_findings(std::span<const Finding> findings, const std::string& summary, const OutputOptions& options,
                   std::ostream& otherwise);

}  // namespace torchvet
