#pragma once

#include "analyzers/check/file_report.h"
#include "analyzers/semantic/project_index.h"

namespace torchvet {

/// Which findings in other files a check reports, besides those in the checked files.
struct Elsewhere {
  bool of_runs = false;         ///< Those that the entry points of the checked files come upon.
  ProjectIndex::Paths changed;  ///< Those that no run finds without using one of these files.
};

/// Gives the `check_file` of each of these files, in order.
using Reporter = std::function<std::vector<FileReport>(const std::vector<std::string_view>& paths)>;

/// The findings of some files of a project, sorted. Those of a file are the same whichever others are checked with it,
/// since they always come from its own entry points and from those of its witnesses in the index.
std::vector<Finding> check_project(Program& program, ProjectIndex& index, const ProjectIndex::Paths& checked,
                                   const Elsewhere& elsewhere, const Reporter& reporter);

/// Sorts findings that are given in a fixed order, and keeps one for each fault.
void merge_findings(std::vector<Finding>& findings);

}  // namespace torchvet
