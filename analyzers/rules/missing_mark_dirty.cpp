#include "analyzers/rules/registry.h"
#include "analyzers/rules/wording.h"

namespace torchvet {
namespace {

void applied(const Application& application, Reports& reports) {
  for (const Write* write : application.forward_writes) {
    const Storage* storage = write->target->storage;
    if (write->kind == Write::Kind::Reassigned || write->kind == Write::Kind::Internal) continue;
    if (!shares_storage(make_tuple(application.inputs.positional), storage) ||
        shares_storage(make_tuple(application.dirty), storage))
      continue;
    const bool returned = shares_storage(make_tuple(application.outputs), storage);
    const bool called = !application.site->node->is(Syntax::Class);
    const bool observed = called && ((storage->saved != 0 && storage->saved < write->time) ||
                                     (storage->read > application.finished && !returned));
    reports.push_back({
        .site = write->site,
        .severity = observed ? Severity::Error : Severity::Warning,
        .message = "forward overwrites " + target_name(*write) +
                   ", an input, without `mark_dirty`, so autograd does not know that it changed",
        .label = write_label(*write),
        .notes = {{called ? application.site : nullptr,
                   observed ? "the caller still needs that tensor" : "the caller's tensor is passed here"}},
        .help = "write to a `.clone()` of the input, or return the input and pass it to the context's `mark_dirty`",
    });
  }
}

}  // namespace

const Rule kMissingMarkDirty{.code = "TV304", .name = "missing-mark-dirty", .precedence = 7, .applied = applied};

}  // namespace torchvet
