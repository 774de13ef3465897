#include "analyzers/interpreter/interpreter.h"
#include "analyzers/limits.h"

namespace torchvet {
namespace {

struct Bounds {
  std::int64_t begin;
  std::int64_t end;
  std::int64_t step;
};

std::optional<Bounds> bounds_of(const Slice& slice, std::size_t length) {
  const auto size = static_cast<std::int64_t>(length);
  const auto step = slice.step.is_none() ? 1 : slice.step.usually().integer();
  if (!step || *step == 0) return std::nullopt;
  const auto bound = [&](Value given, std::int64_t otherwise) -> std::optional<std::int64_t> {
    if (given.usually().is_none()) return otherwise;
    const auto index = given.usually().integer();
    const std::int64_t shift = *step < 0 ? -1 : 0;
    return index ? std::optional(std::clamp(*index < 0 ? *index + size : *index, shift, size + shift)) : index;
  };
  const auto begin = bound(slice.lower, *step > 0 ? 0 : size - 1);
  const auto end = bound(slice.upper, *step > 0 ? size : -1);
  return begin && end ? std::optional(Bounds{*begin, *end, std::clamp(*step, -size - 1, size + 1)}) : std::nullopt;
}

Value slice_of(const Sequence& sequence, const Slice& slice) {
  Sequence* part = make(Sequence{sequence.kind, {}, sequence.open});
  const auto bounds = bounds_of(slice, sequence.items.size());
  if (!bounds) return make(Sequence{sequence.kind, sequence.items, true});
  for (std::int64_t at = bounds->begin; bounds->step > 0 ? at < bounds->end : at > bounds->end; at += bounds->step) {
    part->items.push_back(sequence.items[static_cast<std::size_t>(at)]);
  }
  return part;
}

/// Where `index` falls. In a list that a shortened loop built, one past the end means the last.
std::optional<std::size_t> position_in(const Sequence& sequence, Value index) {
  const auto size = static_cast<std::int64_t>(sequence.items.size());
  const auto given = index.usually().integer();
  if (!given || size == 0) return std::nullopt;
  const std::int64_t at = *given < 0 ? *given + size : *given;
  if ((at < 0 || at >= size) && !sequence.open) return std::nullopt;
  return static_cast<std::size_t>(std::clamp<std::int64_t>(at, 0, size - 1));
}

}  // namespace

Dict::Entry* Containers::find_entry(Dict& dict, Value key) {
  in_.budget.charge(dict.entries.size() / 32);
  if (const auto text = key.usually().text()) {
    const auto found =
        std::ranges::find(dict.entries, text, [](const Dict::Entry& entry) { return entry.key.settled().text(); });
    if (found != dict.entries.end() || key.is_constant()) return found != dict.entries.end() ? &*found : nullptr;
  }
  for (const Value sought : {key, key.usually()}) {
    const auto found = std::ranges::find_if(
        dict.entries, [&](const Dict::Entry& entry) { return in_.equal(entry.key, sought) == true; });
    if (found != dict.entries.end()) return &*found;
    if (!key.is<Unknown>()) break;
  }
  return nullptr;
}

Value Containers::item(Value object, Value index) {
  if (in_.halted()) return None{};
  if (auto* sequence = object.as<Sequence>()) {
    if (index.is<Tensor>()) in_.events.emit(ValueRead{index, Reading::Number});
    if (const auto* slice = index.as<Slice>()) return slice_of(*sequence, *slice);
    if (const auto at = position_in(*sequence, index)) return sequence->items[*at].settled();
    if (index.integer() && !sequence->open) return in_.fail("IndexError"_sym);
    // Any object of a list serves for an unknown index, but a placeholder least. A tensor would invent an alias.
    if (!sequence->items.empty() && sequence->items.front().is<Instance>())
      return std::ranges::max(sequence->items, {}, [this](Value one) {
        return one.is<Instance>() && !in_.library().is_placeholder(*one.as<Instance>());
      });
  } else if (auto* dict = object.as<Dict>()) {
    if (const Dict::Entry* entry = find_entry(*dict, index)) return entry->value.settled();
    if (!dict->factory.missing()) {
      const Value made = in_.call(dict->factory, {});
      set_item(object, index, made);
      return made;
    }
    if (!dict->open && index.is_constant()) return in_.fail("KeyError"_sym);
  } else if (const auto* instance = object.as<Instance>()) {
    if (const Value value = in_.call_method(object, "__getitem__"_sym, {index}); !value.missing()) return value;
    if (!instance->contents.missing()) return item(instance->contents, index);
  } else if (object.is<Class>() || object.is<Native>() || external_path(object) == "typing.Generic"_sym) {
    return object;
  } else if (object.text()) {
    return in_.unknowns.plain(mix(in_.key_of(object), in_.key_of(index)));
  } else if (const Value value = in_.library().item(object, index); !value.missing()) {
    return value;
  } else if (auto* unknown = object.as<Unknown>()) {
    return in_.unknowns.item_of(*unknown, index);
  }
  return in_.unknowns.create(Unknown::Origin::Item, mix(mix(in_.site_key(), in_.key_of(object)), in_.key_of(index)));
}

void Containers::set_item(Value object, Value index, Value value) {
  if (in_.halted()) return;
  if (auto* dict = object.as<Dict>()) {
    Dict::Entry* entry = find_entry(*dict, index);
    value = in_.variables.stored(object, index, entry != nullptr ? entry->value : Value{}, value);
    if (entry != nullptr) entry->value = value;
    else if (dict->entries.size() < Limits::kLongestSequence) dict->entries.push_back({index, value});
    else dict->open = true;
  } else if (auto* sequence = object.as<Sequence>()) {
    if (const auto at = position_in(*sequence, index)) {
      sequence->items[*at] = in_.variables.stored(object, index, sequence->items[*at], value);
      return;
    }
    forget_tensors(*sequence);
    if (!index.is<Slice>()) append(*sequence, value);
  } else if (const auto* instance = object.as<Instance>()) {
    if (in_.call_method(object, "__setitem__"_sym, {index, value}).missing() && !instance->contents.missing())
      set_item(instance->contents, index, value);
  } else if (auto* unknown = object.as<Unknown>();
             !in_.library().set_item(object, index, value) && unknown != nullptr) {
    const Key key = mix(unknown->key, in_.key_of(index));
    unknown->maybe_tensor.consumed = true;
    std::erase_if(unknown->items, [key](const auto& entry) { return entry.first == key; });
    if (index.is_constant()) unknown->items.emplace_back(key, value);
  }
}

void Containers::delete_item(Value object, Value index) {
  if (const auto* instance = object.as<Instance>()) object = instance->contents;
  if (auto* dict = object.as<Dict>()) {
    if (const Dict::Entry* entry = find_entry(*dict, index))
      dict->entries.erase(dict->entries.begin() + (entry - dict->entries.data()));
  } else if (auto* sequence = object.as<Sequence>()) {
    if (const auto at = position_in(*sequence, index))
      sequence->items.erase(sequence->items.begin() + static_cast<std::ptrdiff_t>(*at));
    else forget_tensors(*sequence);
  }
}

void Containers::forget_tensors(Sequence& sequence) {
  for (Value& element : sequence.items) element = element.settled().is<Tensor>() ? in_.unknowns.anything() : element;
  sequence.open = true;
}

bool Containers::iterate(Value iterable, const Consumer& consume) {
  if (in_.halted() || state_.nesting > Limits::kNesting) return false;
  const Setting nested(state_.nesting, state_.nesting + 1);
  iterable = iterable.settled();
  if (auto* generator = iterable.as<Generator>()) {
    Frame* frame = std::exchange(generator->frame, nullptr);
    if (frame == nullptr) return true;
    frame->consumer = &consume;
    in_.calls.run_body(*frame);
    if (state_.raised == in_.variables.external("GeneratorExit"_sym)) state_.raised = {};
    frame->consumer = nullptr;
    return false;
  }
  const Sequence* sequence = elements(iterable);
  const Setting vague(state_.vague_loops, state_.vague_loops + (sequence->open ? 1 : 0));
  // By position, since the body may change the sequence.
  for (std::size_t at = 0; at < sequence->items.size() && !in_.halted() && !(in_.budget.is_spent() && at > 0); ++at) {
    in_.budget.charge(1);
    if (!consume(sequence->items[at].settled())) break;
  }
  return !sequence->open;
}

Sequence* Containers::elements(Value iterable) {
  iterable = iterable.settled();
  if (auto* sequence = iterable.as<Sequence>()) return sequence;
  if (auto* tensor = iterable.as<Tensor>()) return in_.library().rows(*tensor);
  Sequence* result = make_list({});
  if (const auto* dict = iterable.as<Dict>()) {
    in_.budget.charge(dict->entries.size() / 8);
    for (const Dict::Entry& entry : dict->entries) result->items.push_back(entry.key);
    result->open = dict->open;
    return result;
  }
  if (iterable.is<Generator>()) {
    const Setting exact(state_.vague_loops, 0);
    iterate(iterable, [&](Value element) {
      append(*result, element);
      return result->items.size() < Limits::kLongestSequence;
    });
    return result;
  }
  if (const auto* instance = iterable.as<Instance>()) {
    const Value inner = in_.call_method(iterable, "__iter__"_sym, {}).or_else(instance->contents);
    if (!inner.missing() && !inner.is<Instance>()) return elements(inner);
  }
  result->open = true;
  auto* unknown = iterable.as<Unknown>();
  for (const std::int64_t index : {0, 1})
    result->items.push_back(unknown != nullptr ? in_.unknowns.item_of(*unknown, index) : in_.unknowns.anything());
  return result;
}

void Containers::append(Sequence& sequence, Value value) {
  const bool full = sequence.items.size() >= Limits::kLongestSequence;
  sequence.open |= full || state_.vague_loops > 0;
  if (!full) sequence.items.push_back(value);
}

void Containers::extend(Sequence& sequence, Value iterable) {
  const Sequence more = *elements(iterable);
  in_.budget.charge(more.items.size() / 4);
  for (const Value element : more.items) append(sequence, element);
  sequence.open |= more.open;
}

void Containers::update(Dict& dict, Value source) {
  source = source.settled();
  if (const auto* instance = source.as<Instance>(); instance != nullptr && instance->contents.is<Dict>())
    source = instance->contents;
  if (const auto* other = source.as<Dict>()) {
    dict.open |= other->open;
    for (const auto& [key, value] : Vector<Dict::Entry>(other->entries)) set_item(&dict, key, value);
  } else if (source.is<Sequence>() || source.is<Generator>()) {
    for (const Value pair : Vector<Value>(elements(source)->items))
      set_item(&dict, item(pair, std::int64_t{0}), item(pair, std::int64_t{1}));
  } else {
    dict.open |= !source.missing() && !source.usually().is_none();
  }
}

}  // namespace torchvet
