#include "analyzers/fixes/surroundings.h"
#include "analyzers/fixes/writes.h"
#include "analyzers/rules/registry.h"
#include "analyzers/rules/wording.h"

namespace torchvet {
namespace {

/// Whether the write is meant to change the leaf itself, and is no step of a computation that is differentiated.
bool is_update(const Write& write) {
  const Surroundings code(user_site(*write.site));
  if (write.forward != nullptr || write.kind != Write::Kind::Explicit || code.statement == nullptr) return false;
  const auto is_grad = [](const Node& node) { return node.is(Syntax::Attribute) && node.name() == "grad"_sym; };
  if (!find_all(*code.statement, is_grad).empty()) return true;
  const Tensor& leaf = write.target->owner();
  const bool is_own = leaf.origin != nullptr && Surroundings(user_site(*leaf.origin)).body == code.body;
  if (write.source.needed()) return leaf.parameter && !write_elsewhere(write);
  return leaf.parameter || is_own || !write_elsewhere(write);
}

void wrote(const Write& write, Reports& reports) {
  const Tensor& leaf = write.target->owner();
  if (!write.tracked || !leaf.gradient.needed() || leaf.node != nullptr || write.target->view != View::Plain) return;
  const std::string what = std::string(write.target->base != nullptr ? "part of " : "") +
                           (leaf.parameter ? "a parameter" : "a leaf") + " that requires grad";
  std::vector<Report::Note> notes = write_notes(write);
  notes.push_back({leaf.origin, leaf.parameter ? "the parameter is made here" : "it starts to require grad here"});
  reports.push_back({
      .site = write.site,
      .message = target_name(write) + " is written in place with grad mode on, but it is " + what,
      .label = "raises \"a leaf Variable that requires grad is being used in an in-place operation\"",
      .notes = std::move(notes),
      .help =
          "to update it, put the write under `with torch.no_grad():`; to compute from it, " + out_of_place_help(write),
      .fix = [&write] { return is_update(write) ? write_without_grad(write) : write_elsewhere(write); },
  });
}

}  // namespace

const Rule kLeafModified{
    .code = "TV102", .name = "leaf-modified", .precedence = 6, .blames_caller = true, .wrote = wrote};

}  // namespace torchvet
