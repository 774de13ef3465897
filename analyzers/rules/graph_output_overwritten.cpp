#include "analyzers/rules/capture_wording.h"
#include "analyzers/rules/registry.h"

namespace torchvet {
namespace {

void read_overwritten_output(const Kept& kept, const Site& use, Reports& reports) {
  const Capture& capture = *kept.capture;
  const bool compiled = capture.kind == Capture::Kind::Compiled;
  reports.push_back({
      .site = kept.site,
      .message = std::string("this keeps an output of a CUDA graph, which the next ") + (compiled ? "call" : "replay") +
                 " overwrites",
      .label = "this is the graph's own memory, and no copy",
      .notes = {capture_note(capture),
                {capture.last_replay, "overwritten when this runs again"},
                {use.node != capture.last_replay->node ? &use : nullptr, "read here as the earlier result"}},
      .help = "keep a `.clone()` of it",
      .occasion = capture.last_replay,
  });
}

}  // namespace

const Rule kGraphOutputOverwritten{.code = "TV405",
                                   .name = "graph-output-overwritten",
                                   .precedence = 7,
                                   .blames_caller = true,
                                   .read_overwritten_output = read_overwritten_output};

}  // namespace torchvet
