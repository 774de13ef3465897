#include "analyzers/rules/registry.h"
#include "analyzers/rules/wording.h"

namespace torchvet {
namespace {

void found_stale(const Saved& saved, const Write& write, const Backward& backward, Reports& reports) {
  if (!is_detected(saved, write)) return;
  // `x[i] = f(x[i])` spoils what `f` saved in the same statement, so cloning x beforehand would not help.
  const Node& statement = *write.site->node;
  const bool same_statement = statement.is(Syntax::Assign) && saved.site->file == write.site->file &&
                              statement.range.contains(saved.site->node->range);
  reports.push_back({
      .site = write.site,
      .message = target_name(write) + " is overwritten here, but backward still needs it" +
                 (backward.assumed ? " when this is trained" : ""),
      .label = write_label(write),
      .notes = stale_notes(saved, write, backward, "raises \"modified by an inplace operation\""),
      .help =
          same_statement ? "give the right-hand side a `.clone()` of the part that it reads" : out_of_place_help(write),
  });
}

}  // namespace

const Rule kSavedTensorModified{.code = "TV101",
                                .name = "saved-tensor-modified",
                                .precedence = 3,
                                .blames_caller = true,
                                .found_stale = found_stale};

}  // namespace torchvet
