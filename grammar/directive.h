#pragma once

#include "grammar/text.h"

namespace torchvet {

/// False only if no comment in the text can be a suppression or a mark.
inline bool may_hold_directive(std::string_view text) { return mentions(lower_case(text), {"torchvet", "noqa"}); }

}  // namespace torchvet
