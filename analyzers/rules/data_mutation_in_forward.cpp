#include "analyzers/fixes/local_weight.h"
#include "analyzers/rules/capture_wording.h"
#include "analyzers/rules/registry.h"
#include "analyzers/rules/wording.h"

namespace torchvet {
namespace {

void changed_parameter_again(const Write& write, Checker& checker) {
  const Node& node = *write.site->node;
  // `w.data *= m` ends by assigning `.data` too.
  const bool assigns =
      write.kind == Write::Kind::Reassigned || (node.is(Syntax::Augmented) && node[0].final_name() == "data"_sym);
  const Tensor* parameter = write.target->parameter ? write.target : write.target->storage->parameter;
  Report report{
      .site = write.site,
      .severity = Severity::Warning,
      .message = "every `forward` changes a parameter here, so it is not pure, and gradients ignore the change",
      .label = assigns ? "assigning `.data` also breaks or disables CUDA graphs under `torch.compile`"
                       : "written in place, unseen by autograd",
      .notes = {{parameter->origin, "the parameter is made here"}},
      .help =
          "compute a local tensor, as in `weight = self.weight * self.mask`, and use that; make it a buffer if it "
          "is not meant to train; or make the change "
          "after `optimizer.step()`",
      .fix = [&write](const Journal& journal) { return Proposal{use_local_weight(journal, write)}; },
  };
  if (assigns && write.capture != nullptr && write.capture->kind == Capture::Kind::Compiled) {
    report.severity = Severity::Error;
    report.message =
        "every `forward` assigns a parameter's `.data` here, which breaks the CUDA graphs of `torch.compile`";
    report.label =
        "raises \"tensor(s) in the cudagraph pool not tracked as outputs\", or silently turns CUDA graphs off";
    report.notes.push_back(capture_note(*write.capture));
    report.help =
        "compute a local tensor, as in `weight = self.weight * self.mask`, and use that; as a stopgap, compile with "
        "`mode=\"max-autotune-no-cudagraphs\"`";
  }
  checker.report(std::move(report));
}

}  // namespace

const Rule kDataMutationInForward{.code = "TV201",
                                  .name = "data-mutation-in-forward",
                                  .triggers = Effect::Writes,
                                  .precedence = 1,
                                  .changed_parameter_again = changed_parameter_again};

}  // namespace torchvet
