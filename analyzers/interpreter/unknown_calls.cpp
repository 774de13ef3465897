// What a call that cannot be followed may do to the containers that it is given.
#include "analyzers/interpreter/interpreter.h"
#include "analyzers/limits.h"

namespace torchvet {
namespace {

/// Forgets the entries that were stored in an unknown object, or in its attributes.
void forget_entries(Unknown& object, int depth) {
  std::erase_if(object.items, [&](const auto& entry) {
    const auto* unknown = entry.second.template as<Unknown>();
    return unknown == nullptr || unknown->key != entry.first;
  });
  if (depth == Limits::kKeptDepth) return;
  for (const auto& [name, value] : object.attributes) {
    if (auto* part = value.as<Unknown>(); part != nullptr && part->parent == &object) forget_entries(*part, depth + 1);
  }
}

}  // namespace

void Containers::before_unknown_call(Arguments& arguments) {
  for (Value& argument : arguments.positional) {
    auto* generator = argument.as<Generator>();
    if (generator != nullptr && generator->kind != Generator::Kind::Body) argument = elements(argument);
    if (generator != nullptr && generator->state != Generator::State::Running)
      generator->state = Generator::State::Lost;
  }
}

/// Only a call whose result is dropped is taken to change anything, since most others just read.
void Containers::after_unknown_call(Unknown& callee, const Arguments& arguments, bool is_statement) {
  if (!is_statement || in_.halted()) return;
  Unknown* receiver = callee.origin == Unknown::Origin::Attribute ? callee.parent : nullptr;
  // A method of a tensor, such as `backward`, is known after all.
  if (receiver != nullptr && !receiver->became.missing()) return;
  if (receiver != nullptr) forget_entries(*receiver, 0);
  // A constant is most likely as it was, so no run is to guess otherwise.
  const Key root = mix(callee.key, in_.site_key());
  const auto blur = [&](Value& element) {
    // What an unknown index picks keeps its place in the graph, but is no longer surely the same memory.
    // A function of a package, which logs or saves or reduces, is not suspected of putting in other tensors.
    if (element.settled().is<Tensor>() && callee.origin != Unknown::Origin::External)
      element = in_.library().item(element.settled(), in_.unknowns.anything());
    else if (element.is_constant())
      element = in_.unknowns.adopt({.key = in_.fresh_key(), .root = root, .usual = element});
  };
  const auto hand_over = [&](Value given) {
    if (given.is<Sequence>() || given.is<Dict>()) in_.guesses.rely_on_usual(in_.unknowns.plain(root));
    if (auto* list = given.as<Sequence>(); list != nullptr && list->kind != Sequence::Kind::Tuple) {
      in_.budget.charge(list->items.size() / 4);
      std::ranges::for_each(list->items, blur);
      list->open = true;
    } else if (auto* dict = given.as<Dict>()) {
      in_.budget.charge(dict->entries.size() / 4);
      std::ranges::for_each(dict->entries, blur, &Dict::Entry::value);
      dict->open = true;
    } else if (auto* unknown = given.as<Unknown>(); unknown != nullptr && callee.origin != Unknown::Origin::External) {
      forget_entries(*unknown, 0);
    }
  };
  std::ranges::for_each(arguments.positional, hand_over);
  std::ranges::for_each(arguments.keywords, hand_over, &Attributes::Entry::second);
}

}  // namespace torchvet
