#include "analyzers/fixes/context.h"
#include "analyzers/rules/registry.h"
#include "analyzers/rules/wording.h"

namespace torchvet {
namespace {

/// Notes which of the tensors that a backward overwrote are needed afterwards.
class State {
 public:
  void used(const Operand& operand, Checker& /*checker*/) {
    const auto* tensor = operand.value.as<Tensor>();
    const Write* last =
        tensor != nullptr && !tensor->storage->writes.empty() ? tensor->storage->writes.back() : nullptr;
    const Application* writer = last != nullptr ? last->application : nullptr;
    if (writer != nullptr && writer->phase == Application::Phase::Waiting && last->time > writer->finished)
      needed_.push_back(tensor->storage);
  }

  void found_stale(const StaleSave& event, Checker& /*checker*/) {
    if (event.write.application != nullptr) needed_.push_back(event.saved.storage);
  }

  void applied(const Application& application, Checker& checker);

 private:
  Vector<const Storage*> needed_;
};

void State::applied(const Application& application, Checker& checker) {
  if (application.saved == nullptr) return;
  for (const Write* write : application.backward_writes) {
    const Storage* storage = write->target->storage;
    if (write->kind == Write::Kind::Reassigned || !shares_storage(application.saved, storage) ||
        !is_first_write(application.backward_writes, *write))
      continue;
    const bool shared = shares_storage(make_tuple(application.inputs.positional), storage) ||
                        shares_storage(make_tuple(application.outputs), storage);
    const bool does_harm =
        application.backwards > 1 || storage->parameter != nullptr || std::ranges::count(needed_, storage) > 0;
    checker.report({
        .site = write->site,
        .severity = does_harm ? Severity::Error : Severity::Warning,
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

void subscribe(Checker& checker) { checker.keep(&State::used, &State::found_stale, &State::applied); }

}  // namespace

const Rule kSavedTensorModifiedInBackward{
    .code = "TV303",
    .name = "saved-tensor-modified-in-backward",
    .triggers = Effect::DefinesBackward,
    .precedence = 7,
    .needs_gradient = true,
    .observation = {.coverage = Observation::Coverage::All, .help = "`.clone()` it after unpacking `saved_tensors`"},
    .subscribe = subscribe,
};

}  // namespace torchvet
