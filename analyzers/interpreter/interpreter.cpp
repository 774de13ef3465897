#include "analyzers/interpreter/interpreter.h"

#include <bit>

#include "analyzers/limits.h"

namespace torchvet {

Interpreter::Interpreter(Program& program, Path& path, std::int64_t steps)
    : budget(steps), variables(*this, state, program), path_(path) {
  state.frame = &variables.module(path.home);
}

Key Interpreter::site_key() const {
  return mix(state.frame->caller == nullptr ? 0 : state.frame->caller->key, state.frame->at);
}

const Site* Interpreter::here() const {
  return make(Site{state.frame->file, state.frame->at, state.frame->caller, site_key()});
}

Key Interpreter::fresh_key() {
  const Key site = site_key();
  return mix(site, visits_[site]++);
}

Key Interpreter::key_of(Value value, int depth) const {
  value = value.settled();
  if (const auto* unknown = value.as<Unknown>())
    return unknown->test.negated ? mix(unknown->key, Key{1}) : unknown->key;
  if (const auto* tensor = value.as<Tensor>()) return library_->key_of(*tensor);
  if (const auto number = value.number()) return mix(1, std::bit_cast<Key>(*number));
  if (const auto text = value.text())
    return mix(std::hash<std::string_view>{}(text->substr(0, Limits::kLongestString)), text->size());
  if (const auto* instance = value.as<Instance>()) return instance->key;
  if (const auto* function = value.as<Function>()) return mix(2, function->node);
  if (const auto* type = value.as<Class>()) return mix(mix(3, type->node), type->name);
  if (const auto* native = value.as<Native>()) return mix(4, native->name);
  if (depth > Limits::kKeyDepth) return 5;
  const auto inner = [&](Key key, Value part) { return mix(key, key_of(part, depth + 1)); };
  if (const auto* method = value.as<Method>()) return inner(inner(6, method->callable), method->self);
  if (const auto* slice = value.as<Slice>())
    return inner(inner(inner(slice->ellipsis ? 7 : 8, slice->lower), slice->upper), slice->step);
  Key key = value.is_none() ? 9 : 10;
  if (const auto* sequence = value.as<Sequence>()) {
    for (const Value element : std::span(sequence->items).first(std::min(Limits::kKeyElements, sequence->items.size())))
      key = inner(key, element);
  }
  return key;
}

Value Interpreter::aside(const std::function<Value()>& body) {
  if (halted()) return {};
  Value result;
  bool finished = false;
  budget.aside([&] {
    result = body();
    finished = !halted();
  });
  state.raised = {};
  return finished ? result : Value{};
}

Value Interpreter::fail(Symbol exception) {
  if (state.open_tries > 0 && !halted()) {
    state.raised_at = here();
    state.raised = variables.external(exception);
  }
  return unknowns.anything();
}

}  // namespace torchvet
