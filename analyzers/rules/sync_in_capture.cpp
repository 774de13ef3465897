#include "analyzers/rules/capture_wording.h"
#include "analyzers/rules/registry.h"
#include "analyzers/rules/wording.h"

namespace torchvet {
namespace {

struct Advice {
  std::string_view rows;
  std::string_view subject;  ///< Where no op is called.
  std::string_view help;
};

constexpr auto kAdvice = std::to_array<Advice>({
    {"truth assert equal allclose is-nonzero assert-close", "testing a tensor",
     "choose on the GPU with `where`, check with `_assert_async`, or skip this while the stream is capturing"},
    {"text save", "formatting a tensor", "show the tensor after the replay, or show only its shape"},
    {"scalar-index", "using a tensor as an integer",
     "index with a tensor of rank 1, as `index_select` and `index_copy_` do, or keep the size fixed"},
    {"list-index host-index", "an index from the host", "put the index on the GPU once, before the capture"},
    {"index-write-number", "assigning a number at tensor indices",
     "use `index_fill_`, or assign a tensor that is on the GPU"},
    {"element-write-number", "assigning a number to one element", "call `fill_` on that element"},
    {"to-device", "",
     "create it on the GPU or move it there before the capture; in a Module, `register_buffer` makes it move along"},
    {"tensor-from-data", "", "create it before the capture, or use `full`, `zeros` or `arange` with the device"},
    {"synchronize stream-wait", "", "move this out of the capture; between streams, use `wait_stream` or `wait_event`"},
    {"validation", "", "pass `validate_args=False`"},
    {"optimizer-step", "", "build the optimizer with `capturable=True`"},
    {"optimizer-tensor-rate", "", "build the optimizer with `fused=True`, or step it after the replay"},
    {"scaler-step", "", "capture only forward and backward, and step the scaler after the replay"},
    {"masked-fill-tensor index-fill-tensor", "", "pass a number, or use `where`"},
    {"inverse solve cholesky lu-factor", "", "use its `linalg` variant that ends in `_ex`, which does not check"},
    {"pinned-allocation", "", "allocate the pinned tensor before the capture"},
    {"", "reading a tensor as a number", "keep the value as a tensor on the GPU, or read it after the replay"},
});

void met_obstacle(const Obstacle& obstacle, Checker& checker) {
  if (obstacle.kind == Obstacle::Kind::DynamicShape) return;
  const Advice& advice = *std::ranges::find_if(
      kAdvice, [&](const Advice& entry) { return entry.rows.empty() || is_one_of(obstacle.row, entry.rows); });
  const bool fails = obstacle.kind == Obstacle::Kind::Sync;
  checker.report({
      .site = obstacle.site,
      .severity = fails ? Severity::Error : Severity::Warning,
      .message = (obstacle.op != Symbol::Empty ? quoted(obstacle.op) : std::string(advice.subject)) +
                 (fails ? " needs the host, which a CUDA graph cannot capture"
                        : " cannot be captured in a CUDA graph by every release of PyTorch"),
      .label = std::string(obstacle.why),
      .notes = capture_notes(*obstacle.capture, *obstacle.site),
      .help = std::string(advice.help),
      .occasion = obstacle.capture->site,
  });
}

}  // namespace

const Rule kSyncInCapture{
    .code = "TV402",
    .name = "sync-in-capture",
    .triggers = Effect::Captures,
    .precedence = 7,
    .blames_caller = true,
    .covers_cpp = true,
    .observation = {.coverage = Observation::Coverage::All,
                    .help = "move it out of the capture, or keep the value in a tensor on the GPU",
                    .is_obstacle = true},
    .subscribe = handlers<met_obstacle>,
};

}  // namespace torchvet
