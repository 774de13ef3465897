// The builtins that make and measure numbers and collections.
#include <cmath>

#include "analyzers/interpreter/builtins.h"
#include "analyzers/interpreter/interpreter.h"
#include "analyzers/limits.h"

namespace torchvet {
namespace {

Key call_key(Interpreter& in, const Arguments& arguments) {
  return mix(in.key_of(make_tuple(arguments.positional)), arguments.callee);
}

Value opaque(Interpreter& in, Arguments& arguments) { return in.unknowns.plain(call_key(in, arguments)); }

Value range(Interpreter& in, Arguments& arguments) {
  const Value first = arguments.size() > 1 ? arguments[0] : std::int64_t{0};
  const Value last = arguments[arguments.size() > 1 ? 1 : 0];
  const Value stride = arguments[2].or_else(std::int64_t{1});
  const auto begin = first.usually().number();
  const auto end = last.usually().number();
  const auto step = stride.usually().number();
  const bool exact = first.integer() && last.integer() && stride.integer();
  const auto nth = [&](std::int64_t index) {
    return in.operate(Operator::Add, first, in.operate(Operator::Multiply, stride, index));
  };
  Sequence* result = make(Sequence{.kind = Sequence::Kind::List, .open = true});
  if (!begin || !end || !step || *step == 0 || !std::isfinite((*end - *begin) / *step)) {
    result->items = {first, in.unknowns.last_round(nth(1).usually().is_constant() ? nth(1).usually() : Value{})};
    return result;
  }
  auto count = static_cast<std::int64_t>(std::clamp(std::ceil((*end - *begin) / *step), 0.0, 1e15));
  // A default of one round, or none, is only what the options usually are.
  if (!exact && count < 2 && in.truth(in.unknowns.condition(last, call_key(in, arguments), false, false))) count = 2;
  else in.guesses.rely_on_usual(last);
  result->open = !exact || count > (in.constructing() ? Limits::kLongestRangeOfBlocks : Limits::kLongestRange);
  for (std::int64_t index = 0; index < count; index = result->open && index == 0 && count > 2 ? count - 1 : index + 1) {
    result->items.push_back(nth(index).usually());
  }
  return result;
}

Value length(Interpreter& in, Arguments& arguments) {
  Value object = arguments[0];
  if (const auto* instance = object.as<Instance>()) {
    if (const Value own = in.call_method(object, "__len__"_sym, {}); !own.missing()) return own;
    object = instance->contents;
  }
  if (const auto text = object.text()) return count_value(text->size());
  if (!object.is<Sequence>() && !object.is<Dict>()) return opaque(in, arguments);
  const Sequence* items = in.containers.elements(object);
  const Value size = count_value(items->items.size());
  return items->open ? in.unknowns.plain(mix(call_key(in, arguments), items->items.size()), size) : size;
}

template <Sequence::Kind Kind>
Value collect(Interpreter& in, Arguments& arguments) {
  if (arguments.size() == 0) return make(Sequence{Kind});
  const auto* unknown = arguments[0].as<Unknown>();
  if (unknown != nullptr && unknown->origin == Unknown::Origin::Plain) return opaque(in, arguments);
  const Sequence* source = in.containers.elements(arguments[0]);
  return make(Sequence{Kind, source->items, source->open});
}

Value reversed(Interpreter& in, Arguments& arguments) {
  Sequence* result = make(*in.containers.elements(arguments[0]));
  std::ranges::reverse(result->items);
  return result;
}

Value enumerate(Interpreter& in, Arguments& arguments) {
  Sequence* result = make(*in.containers.elements(arguments[0]));
  Value index = arguments.get(1, "start"_sym).or_else(std::int64_t{0});
  for (Value& element : result->items) {
    const bool stands_for_more = result->open && &element == &result->items.back() && result->items.size() > 1;
    element =
        make_tuple({stands_for_more ? in.unknowns.last_round(index.is_constant() ? index : Value{}) : index, element});
    index = in.operate(Operator::Add, index, std::int64_t{1});
  }
  return result;
}

Value zip(Interpreter& in, Arguments& arguments) {
  Vector<const Sequence*> columns;
  std::size_t size = arguments.size() == 0 ? 0 : Limits::kLongestSequence;
  Sequence* result = make(Sequence{.kind = Sequence::Kind::List, .open = arguments.open});
  for (const Value iterable : arguments.positional) {
    columns.push_back(make(*in.containers.elements(iterable)));
    size = std::min(size, columns.back()->items.size());
    result->open |= columns.back()->open;
  }
  in.budget.charge(size * columns.size());
  for (std::size_t row = 0; row < size; ++row) {
    Sequence* tuple = make_tuple({});
    for (const Sequence* column : columns) tuple->items.push_back(column->items[row]);
    result->items.emplace_back(tuple);
  }
  return result;
}

Value next(Interpreter& in, Arguments& arguments) {
  Sequence* rest = in.containers.elements(arguments[0]);
  if (rest->items.empty()) return arguments.size() > 1 ? arguments[1] : in.fail("StopIteration"_sym);
  const Value first = rest->items.front();
  if (rest->items.size() > 1 || !rest->open) rest->items.erase(rest->items.begin());
  return first;
}

Value dictionary(Interpreter& in, Arguments& arguments) {
  Dict* dict = make(Dict{.open = arguments.open});
  const bool has_factory = arguments.callee == "collections.defaultdict"_sym;
  if (has_factory) dict->factory = arguments[0];
  in.containers.update(*dict, arguments[has_factory ? 1 : 0]);
  for (const auto& [name, value] : arguments.keywords) in.containers.set_item(dict, spelling(name), value);
  return dict;
}

Value slice(Interpreter& /*in*/, Arguments& arguments) {
  if (arguments.size() == 1) return make(Slice{None{}, arguments[0], None{}});
  return make(Slice{arguments[0].or_else(None{}), arguments[1].or_else(None{}), arguments[2].or_else(None{})});
}

Value convert_number(Interpreter& in, Arguments& arguments) {
  Value result;
  if (const auto number = arguments[0].usually().number(); number && std::abs(*number) < 1e15) {
    const bool absolute = arguments.callee == "abs"_sym;
    const double value = absolute ? std::abs(*number) : *number;
    const bool whole = arguments.callee == "int"_sym || (absolute && arguments[0].usually().integer());
    result = whole ? Value(static_cast<std::int64_t>(value)) : Value(value);
  }
  if (arguments.callee == "abs"_sym && arguments[0].is<Tensor>())
    return in.call(in.objects.attribute(arguments[0], "abs"_sym), {});
  return arguments[0].is_constant() && !result.missing() ? result : in.unknowns.plain(call_key(in, arguments), result);
}

Value extreme(Interpreter& in, Arguments& arguments) {
  const Vector<Value> candidates =
      arguments.size() == 1 ? in.containers.elements(arguments[0])->items : arguments.positional;
  Value best;
  bool exact = true;
  for (const Value candidate : candidates) {
    const auto number = candidate.usually().number();
    if (candidate.settled().is<Tensor>()) return {};
    if (!number) return opaque(in, arguments);
    exact &= candidate.settled().is_constant();
    if (best.missing() || (arguments.callee == "min"_sym ? number < best.number() : number > best.number()))
      best = candidate.usually();
  }
  return exact && !best.missing() ? best : in.unknowns.plain(call_key(in, arguments), best);
}

}  // namespace

const NativeTable& collection_builtins() {
  static const NativeTable table{
      {"range", range},
      {"len", length},
      {"tuple", collect<Sequence::Kind::Tuple>},
      {"list iter collections.deque", collect<Sequence::Kind::List>},
      {"sorted",
       [](Interpreter& in, Arguments& arguments) {
         const Value sorted = collect<Sequence::Kind::List>(in, arguments);
         if (auto* list = sorted.as<Sequence>()) in.containers.forget_tensors(*list);
         return sorted;
       }},
      {"set frozenset", collect<Sequence::Kind::Set>},
      {"reversed", reversed},
      {"enumerate", enumerate},
      {"zip", zip},
      {"next", next},
      {"dict collections.OrderedDict collections.defaultdict", dictionary},
      {"slice", slice},
      {"int float abs", convert_number},
      {"min max", extreme},
      {"round divmod hash id repr format ord chr", opaque},
      {"str", [](Interpreter& in, Arguments& arguments) { return concatenate(in, arguments.positional); }},
      {"bool",
       [](Interpreter& in, Arguments& arguments) -> Value {
         return arguments[0].is<Unknown>() ? arguments[0] : Value(arguments.size() > 0 && in.truth(arguments[0]));
       }},
      {"print", [](Interpreter& /*in*/, Arguments& /*arguments*/) -> Value { return None{}; }},
  };
  return table;
}

}  // namespace torchvet
