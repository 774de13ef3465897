#pragma once

#include "analyzers/finding.h"

// What a finding is known by in a baseline and in code scanning, where it must stay the same when its lines move.
namespace torchvet {

/// The classes and functions around a place, such as `Block.forward`. Empty at the top level.
std::string scope_of(const Label& place);

/// The code at a place, without what a formatter changes: spaces, line breaks, comments, the kind of quotes, and
/// trailing commas.
std::string source_of(const Label& place);

/// What is compared of that source. A formatter also adds parentheses to break a line, and writes `.5E3` as `0.5e3`.
std::string comparable(std::string_view source);

}  // namespace torchvet
