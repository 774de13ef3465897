#include "analyzers/rules/capture_wording.h"
#include "analyzers/rules/registry.h"

namespace torchvet {
namespace {

void froze(const FrozenValue& value, Reports& reports) {
  static constexpr std::array kWhat{"a random number from Python", "a Python counter",
                                    "a Python number that changes later"};
  static constexpr std::array kChange{"drawn once, during the capture", "a replay does not run this",
                                      "no replay sees this value"};
  const auto cause = static_cast<std::size_t>(value.cause);
  std::vector<Report::Note> notes = capture_notes(*value.capture, *value.used_at);
  notes.push_back({value.changed_at, kChange[cause]});
  reports.push_back({
      .site = value.used_at,
      .message = std::string(kWhat[cause]) + " is frozen into the CUDA graph here",
      .label = "every replay uses the value that it had during the capture",
      .notes = std::move(notes),
      .help = value.cause == FrozenValue::Cause::Random
                  ? "draw it on the GPU, as with `torch.rand((), device=...)`, and choose with `torch.where`"
                  : "keep it in a tensor on the GPU, and update that in place with `fill_` or `add_`",
      .occasion = value.capture->site,
  });
}

}  // namespace

const Rule kHostValueFrozen{
    .code = "TV404", .name = "host-value-frozen", .precedence = 7, .blames_caller = true, .froze = froze};

}  // namespace torchvet
