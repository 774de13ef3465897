#pragma once

#include "analyzers/rules/rule.h"

/// The phrases that the capture rules share.
namespace torchvet {

/// Where the capture begins.
Report::Note capture_note(const Capture& capture);
/// The same, and the calls that lead from there to `site`.
std::vector<Report::Note> capture_notes(const Capture& capture, const Site& site);
/// What a rebinding or a keeping statement assigns to, or null.
const Node* assigned_by(const Node& statement);

}  // namespace torchvet
