#pragma once

#include "analyzers/rules/rule.h"

namespace torchvet {

#define RULE(name) extern const Rule name;  // NOLINT(*-macro-*): one list gives both these and `all_rules`.
#include "analyzers/rules/registry.inc"
#undef RULE

}  // namespace torchvet
