#include "analyzers/rules/registry.h"
#include "analyzers/rules/wording.h"

namespace torchvet {
namespace {

void wrote(const Write& write, Reports& reports) {
  const Application* application = write.application;
  if (application == nullptr || write.kind == Write::Kind::Reassigned) return;
  if (std::ranges::find(application->gradients, write.target->storage, &Tensor::storage) ==
      application->gradients.end())
    return;
  const Site& definition = *application->backward_definition;
  reports.push_back({
      .site = write.site,
      .message = "backward overwrites " + target_name(write) +
                 ", an incoming gradient that other parts of the graph may share",
      .label = write_label(write),
      .notes = {{make(Site{definition.file, &(*definition.node)[1]}), "the gradient comes in here"}},
      .help = out_of_place_help(write),
  });
}

}  // namespace

const Rule kGradOutputModified{.code = "TV305", .name = "grad-output-modified", .precedence = 7, .wrote = wrote};

}  // namespace torchvet
