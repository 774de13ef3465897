#include "analyzers/fixes/context.h"
#include "analyzers/rules/registry.h"
#include "analyzers/rules/wording.h"

namespace torchvet {
namespace {

void applied(const Application& application, Checker& checker) {
  if (application.saved == nullptr) return;
  for (const Write* write : application.backward_writes) {
    const Storage* storage = write->target->storage;
    if (write->kind == Write::Kind::Reassigned || !shares_storage(application.saved, storage)) continue;
    const bool shared = shares_storage(make_tuple(application.inputs.positional), storage) ||
                        shares_storage(make_tuple(application.outputs), storage);
    checker.report({
        .site = write->site,
        .severity = shared || application.backwards > 1 ? Severity::Error : Severity::Warning,
        .message = "backward overwrites " + target_name(*write) + ", a saved tensor" +
                   (shared ? " that the caller also holds" : ", so a second backward or `gradcheck` fails"),
        .label = write_label(*write),
        .notes = {{application.saved_at, "saved here"}},
        .help = "`.clone()` it after unpacking `saved_tensors`; a clone made when saving would be overwritten too",
        .fix = [&application, write](
                   const Journal& journal) { return Proposal{clone_after_unpacking(journal, application, *write)}; },
    });
  }
}

}  // namespace

const Rule kSavedTensorModifiedInBackward{
    .code = "TV303",
    .name = "saved-tensor-modified-in-backward",
    .triggers = Effect::DefinesBackward,
    .precedence = 7,
    .needs_gradient = true,
    .observation = {.coverage = Observation::Coverage::All, .help = "`.clone()` it after unpacking `saved_tensors`"},
    .subscribe = handlers<applied>,
};

}  // namespace torchvet
