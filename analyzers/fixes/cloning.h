#pragma once

#include "analyzers/fixes/editor.h"
#include "analyzers/fixes/journal.h"
#include "analyzers/fixes/surroundings.h"

/// Only a tensor has a `clone`. What was a tensor in one run may be None or a number in another.
namespace torchvet {

/// Whether the expression, or the Parameter, is a tensor on every path on which the code works as it is.
bool is_surely_tensor(const Journal& journal, const SourceFile& file, const Node& node);
/// Whether it was a tensor each time, and the code shows no way to anything else. That is less than a proof.
bool seems_always_tensor(const Journal& journal, const SourceFile& file, const Node& expression);
/// Whether it is surely one, or else the expression can be tested and then evaluated again.
bool can_clone(const Journal& journal, const SourceFile& file, const Node& expression);
/// Puts `.clone()` after such an expression, with the test if it needs one.
void clone_expression(const Journal& journal, Editor& editor, const Surroundings& code);
/// `name = name.clone()`, for the Parameter or the target that `code` is about, with such a test.
std::string cloning_of(const Journal& journal, Editor& editor, const Surroundings& code);
/// What a clone of that expression adds to a fix's title, if each round of a loop would copy the same tensor.
std::string cost_of_cloning(const Surroundings& code);

}  // namespace torchvet
