#pragma once

#include <string>

#include "analyzers/autograd/capture.h"
#include "analyzers/fixes/editor.h"

namespace torchvet {

/// The way out of one use of a boolean mask.
struct MaskRewrite {
  /// The whole use, which may hold several masked reads. Null where another obstacle of the same use says it all.
  const Node* place = nullptr;
  std::string code;  ///< What to write instead, in the language of the file. Empty if no form is known.
  std::string caveat;
  bool certain = true;  ///< The code needs no change, whatever is not known of the tensors.
};

/// `site` is where the user's code met the obstacle. With an editor, the code is to be run rather than read.
MaskRewrite rewrite_mask(const Obstacle& obstacle, const Site& site, Editor* editor = nullptr);

}  // namespace torchvet
