// Fixes that make a Module register what an assignment gives it.
#pragma once

#include "analyzers/fixes/fix.h"
#include "analyzers/fixes/journal.h"

namespace torchvet {

/// `container` is the list or the dict as it was at the end of the run.
MaybeFix register_container(const Journal& journal, const Site& assignment, Value container);
/// For `self.a = torch.zeros(3, requires_grad=True)`.
MaybeFix make_parameter_of(const Site& assignment);
/// For `self.a = nn.Parameter(b) * 2`, where `parameter` is the call.
MaybeFix move_op_into_parameter(const Site& assignment, const Site& parameter);

}  // namespace torchvet
