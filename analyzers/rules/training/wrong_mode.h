#pragma once

#include "analyzers/rules/rule.h"

namespace torchvet {

/// Finds dropout that stays on in eval mode.
void watch_dropout(Checker& checker);

}  // namespace torchvet
