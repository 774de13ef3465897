#pragma once

#include "analyzers/autograd/events.h"
#include "analyzers/fixes/fix.h"

/// The ways out of an in-place write. Each gives nothing where it would not be right. They ask who reads the tensor
/// afterwards, so they are called once the run is over.
namespace torchvet {

/// Makes the write go to a new tensor, which takes the name of the old one. `saved` is what it has spoiled, if
/// anything.
MaybeFix write_elsewhere(const Write& write, const Saved* saved = nullptr);
/// Leaves the write as it is, and has backward keep a copy.
MaybeFix clone_what_is_saved(const Saved& saved, const Write& write);
/// The better of those two.
MaybeFix keep_saved_intact(const Saved& saved, const Write& write);
/// `name = name.clone()`, as the first statement of a function in the file of the write.
MaybeFix clone_parameter(const Write& write, const SourceFile& file, const Node& function, const Node& parameter);
MaybeFix write_without_grad(const Write& write);
MaybeFix clone_after_expanding(const Write& write);
MaybeFix clone_source(const Write& write);

/// `name = name.clone()`, or a form that allows for None if the function tests for that.
std::string cloning_of(const Node& function, Symbol name);

}  // namespace torchvet
