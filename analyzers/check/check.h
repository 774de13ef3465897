#pragma once

#include "analyzers/finding.h"
#include "analyzers/program/program.h"

namespace torchvet {

class Trace;

/// What the entry points of one file show, in any of the checked files. Any thread may call.
std::vector<Finding> check_file(Program& program, const SourceFile& file, Trace* trace = nullptr);

/// Sorts the findings of all files, given in a fixed order, and keeps one for each fault.
void merge_findings(std::vector<Finding>& findings);

}  // namespace torchvet
