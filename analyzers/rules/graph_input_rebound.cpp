#include "analyzers/rules/capture_wording.h"
#include "analyzers/rules/registry.h"
#include "analyzers/rules/wording.h"

namespace torchvet {
namespace {

void replayed_old_input(const ReboundInput& input, Reports& reports) {
  const Site& site = user_site(*input.site);
  const Node* target = assigned_by(*site.node);
  const bool is_single = target != nullptr && !target->is(Syntax::Tuple) && is_short(target->range.in(site.file->text));
  const std::string name = is_single ? std::string(target->range.in(site.file->text)) : "old";
  reports.push_back({
      .site = input.site,
      .message = (is_single ? "`" + name + "`" : "an input") +
                 " is given a new tensor, but the CUDA graph still reads the old one",
      .label = "the graph holds the address of the old tensor",
      .notes = {capture_note(*input.capture), {input.replay, "this replay does not see the new one"}},
      .help = input.in_container ? "keep the container, and `copy_` into each of its tensors"
                                 : "copy into the old tensor, as in `" + name + ".copy_(new)`",
      .occasion = input.replay,
  });
}

}  // namespace

const Rule kGraphInputRebound{.code = "TV403",
                              .name = "graph-input-rebound",
                              .precedence = 7,
                              .blames_caller = true,
                              .covers_cpp = true,
                              .replayed_old_input = replayed_old_input};

}  // namespace torchvet
