#include "analyzers/fixes/editor.h"
#include "analyzers/rules/capture_wording.h"
#include "analyzers/rules/registry.h"
#include "analyzers/rules/wording.h"

namespace torchvet {
namespace {

MaybeFix copy_into_input(const Site& site) {
  const Node& statement = *site.node;
  if (!statement.is(Syntax::Assign) || statement.size != 2 || statement[0].is(Syntax::Tuple)) return std::nullopt;
  // A new buffer is made for its size, and has nothing to copy.
  if (has_word(statement[1].uncalled().final_name(), "empty")) return std::nullopt;
  const std::string_view text = site.file->text;
  const std::uint32_t after = statement[0].range.end;
  const auto value = static_cast<std::uint32_t>(text.find_first_not_of(" \t", text.find('=', after) + 1));
  if (statement[0].range.begin != statement.range.begin) return std::nullopt;  // It is in parentheses.
  Editor editor(*site.file);
  editor.replace({after, value}, ".copy_(");
  editor.replace({statement.range.end, statement.range.end}, ")");
  return std::move(editor).finish(Safety::Unsafe, "Copy into the tensor that was captured");
}

void replayed_old_input(const ReboundInput& input, Reports& reports) {
  const Site& site = user_site(*input.site);
  const Node* target = assigned_by(*site.node);
  const bool is_single = target != nullptr && !target->is(Syntax::Tuple) && is_short(target->range.in(site.file->text));
  const std::string name = is_single ? std::string(target->range.in(site.file->text)) : "old";
  reports.push_back({
      .site = input.site,
      .message = (is_single ? "`" + name + "`" : "an input") +
                 " is given a new tensor, but the CUDA graph still reads the old one",
      .label = "the graph holds the address of the old tensor",
      .notes = {capture_note(*input.capture), {input.replay, "this replay does not see the new one"}},
      .help = input.in_container ? "keep the container, and `copy_` into each of its tensors"
                                 : "copy into the old tensor, as in `" + name + ".copy_(new)`",
      .fix = [input] { return input.in_container ? std::nullopt : copy_into_input(user_site(*input.site)); },
      .occasion = input.replay,
  });
}

}  // namespace

const Rule kGraphInputRebound{.code = "TV403",
                              .name = "graph-input-rebound",
                              .precedence = 7,
                              .blames_caller = true,
                              .covers_cpp = true,
                              .replayed_old_input = replayed_old_input};

}  // namespace torchvet
