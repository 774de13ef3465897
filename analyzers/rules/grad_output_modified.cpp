#include "analyzers/fixes/writes.h"
#include "analyzers/rules/registry.h"
#include "analyzers/rules/wording.h"
#include "grammar/views.h"

namespace torchvet {
namespace {

MaybeFix clone_gradient(const Journal& journal, const Write& write) {
  const Application& application = *write.application;
  const Site& backward = *application.backward_definition;
  const auto parameters = ast::Function(*backward.node).parameters();
  const auto given = std::ranges::find(application.gradients, write.target->storage, &Tensor::storage);
  const auto position = static_cast<std::size_t>(given - application.gradients.begin()) + 1;
  // It may be among `*gradients`.
  const Node& parameter = parameters[std::min(position, parameters.size() - 1)];
  return spare_argument(journal, write, backward, parameter);
}

void wrote(const Write& write, Checker& checker) {
  const Application* application = write.application;
  if (application == nullptr || write.kind == Write::Kind::Reassigned ||
      !is_first_write(application->backward_writes, write))
    return;
  if (std::ranges::find(application->gradients, write.target->storage, &Tensor::storage) ==
      application->gradients.end())
    return;
  const Site& definition = *application->backward_definition;
  checker.report({
      .site = write.site,
      .severity = application->has_shared_gradient ? Severity::Error : Severity::Warning,
      .message = "backward overwrites " + target_name(write) +
                 ", an incoming gradient that other parts of the graph may share",
      .label = write_label(write),
      .notes = {{make(Site{definition.file, &ast::Function(*definition.node).parameter_list()}),
                 "the gradient comes in here"}},
      .help = out_of_place_help(write),
      .fix = [&write](const Journal& journal) { return Proposal{clone_gradient(journal, write)}; },
  });
}

}  // namespace

const Rule kGradOutputModified{
    .code = "TV305",
    .name = "grad-output-modified",
    .triggers = Effect::DefinesBackward,
    .precedence = 7,
    .needs_gradient = true,
    .observation = {.coverage = Observation::Coverage::All,
                    .help = "compute a new tensor instead, or write to a `.clone()`"},
    .subscribe = handlers<wrote>,
};

}  // namespace torchvet
