#include "analyzers/rules/registry.h"
#include "analyzers/rules/wording.h"

namespace torchvet {
namespace {

void replaced_parameter_again(const Site& site, Symbol name, Checker& checker) {
  checker.report({
      .site = &site,
      .message =
          "every `forward` replaces the parameter " + quoted(name) + ", so the optimizer never updates the one in use",
      .label = "a new Parameter, with no history, that no optimizer holds",
      .help = "keep the computed tensor in a local variable, and pass it to the op that needs it",
  });
}

}  // namespace

const Rule kParameterReplacedInForward{.code = "TV203",
                                       .name = "parameter-replaced-in-forward",
                                       .triggers = Effect::ForwardSetsUp,
                                       .precedence = 2,
                                       .replaced_parameter_again = replaced_parameter_again};

}  // namespace torchvet
