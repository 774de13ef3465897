// The builtins that make and measure numbers and collections.
#include <charconv>
#include <cmath>

#include "analyzers/interpreter/builtins.h"
#include "analyzers/interpreter/comparisons.h"
#include "analyzers/interpreter/interpreter.h"
#include "analyzers/interpreter/strings.h"
#include "analyzers/limits.h"

namespace torchvet {
namespace {

Key call_key(Interpreter& in, const Arguments& arguments) {
  return mix(in.key_of(make_tuple(arguments.positional)), arguments.callee);
}

/// The key of a container says too little of what is in it now, so two results for one need not be equal.
Value opaque(Interpreter& in, Arguments& arguments) {
  const bool may_differ = arguments[0].is<Sequence>() || arguments[0].is<Dict>() || arguments[0].is<Generator>();
  return in.unknowns.plain(may_differ ? in.fresh_key() : call_key(in, arguments));
}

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
  Sequence* result = make(Sequence{.kind = Sequence::Kind::View, .open = true});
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
  if (const auto text = object.text()) return count_value(count_characters(*text));
  if (!object.is<Sequence>() && !object.is<Dict>()) return opaque(in, arguments);
  if (auto* view = object.as<Sequence>()) in.containers.refresh(*view);
  const Sequence* items = object.is<Dict>() ? in.containers.elements(object) : object.as<Sequence>();
  const Value size = count_value(items->items.size());
  return items->open ? in.unknowns.plain(mix(call_key(in, arguments), items->items.size()), size) : size;
}

template <Sequence::Kind Kind>
Value collect(Interpreter& in, Arguments& arguments) {
  if (arguments.size() == 0) return make(Sequence{Kind});
  const auto* unknown = arguments[0].as<Unknown>();
  if (unknown != nullptr && unknown->origin == Unknown::Origin::Plain && !unknown->usual.text())
    return opaque(in, arguments);
  if (Kind == Sequence::Kind::Set) {
    Sequence* members = make(Sequence{Kind});
    const Setting exact(in.state.vague_loops, 0);
    in.containers.extend(*members, arguments[0]);
    return members;
  }
  const Sequence* source = in.containers.elements(arguments[0]);
  return make(Sequence{Kind, source->items, source->open});
}

/// One with a greatest length drops elements, which is not followed.
Value deque(Interpreter& in, Arguments& arguments) {
  const Value made = collect<Sequence::Kind::List>(in, arguments);
  if (auto* list = made.as<Sequence>()) list->open |= !arguments.get(1, "maxlen"_sym).or_else(None{}).is_none();
  return made;
}

/// As a list, for a use to which the order of a set does not matter.
Sequence* in_any_order(Interpreter& in, Value iterable) {
  const auto* set = iterable.as<Sequence>();
  const Sequence* source = set != nullptr && set->kind == Sequence::Kind::Set ? set : in.containers.elements(iterable);
  return make(Sequence{Sequence::Kind::List, source->items, source->open});
}

/// Where keys tie, the order of a set does matter.
Sequence* to_compare(Interpreter& in, const Arguments& arguments) {
  if (arguments.keywords.get("key"_sym).missing()) return in_any_order(in, arguments[0]);
  const Sequence* source = in.containers.elements(arguments[0]);
  return make(Sequence{Sequence::Kind::List, source->items, source->open});
}

Value sorted(Interpreter& in, Arguments& arguments) {
  if (arguments[0].is<Unknown>() && arguments[0].as<Unknown>()->origin == Unknown::Origin::Plain)
    return opaque(in, arguments);
  Sequence* list = to_compare(in, arguments);
  sort_list(in, *list, arguments);
  return list;
}

Value reversed(Interpreter& in, Arguments& arguments) {
  if (const Value own = in.call_method(arguments[0], "__reversed__"_sym, {}); !own.missing()) return own;
  const Sequence* source = in.containers.elements(arguments[0]);
  // A list may change while it is read. The models change none, and are spared the slower way.
  if (source == arguments[0].as<Sequence>() && source->kind == Sequence::Kind::List && !source->open &&
      in.frame().file->role != SourceFile::Role::Model) {
    const Value reader = in.variables.member(in.variables.module(model_file("standard_library")), "_backwards"_sym);
    return in.call(reader, {arguments[0], make_tuple(source->items), count_value(source->items.size())});
  }
  return in.containers.iterator(
      make(Sequence{Sequence::Kind::List, {source->items.rbegin(), source->items.rend()}, source->open}));
}

Value enumerate(Interpreter& in, Arguments& arguments) {
  return make(Generator{.kind = Generator::Kind::Enumerate,
                        .count = arguments.get(1, "start"_sym).or_else(std::int64_t{0}),
                        .inner = {in.containers.iterator(arguments[0])}});
}

Value zip(Interpreter& in, Arguments& arguments) {
  Generator* rows = make(Generator{.kind = Generator::Kind::Zip, .open = arguments.open});
  for (const Value iterable : arguments.positional) rows->inner.push_back(in.containers.iterator(iterable));
  return rows;
}

Value next(Interpreter& in, Arguments& arguments) {
  // The models give a list where the library gives an iterator.
  if (auto* rest = arguments[0].as<Sequence>(); rest != nullptr && !rest->items.empty()) {
    const Value first = rest->items.front();
    if (rest->items.size() > 1 || !rest->open) rest->items.erase(rest->items.begin());
    return first;
  }
  Generator& source = *in.containers.iterator(arguments[0]);
  Value element = in.containers.advance(source);
  // The last element that is known stands for the rest.
  if (element.missing() && source.open) element = in.containers.advance(source).or_else(arguments[1]);
  if (source.open) return element.missing() ? in.unknowns.anything() : in.containers.doubted(element);
  if (!element.missing()) return element;
  return arguments.size() > 1 ? arguments[1] : in.fail("StopIteration"_sym);
}

Value dictionary(Interpreter& in, Arguments& arguments) {
  Dict* dict = make(Dict{.open = arguments.open});
  const bool has_factory = arguments.callee == "collections.defaultdict"_sym;
  if (has_factory && !arguments[0].is_none()) dict->factory = arguments[0];
  in.containers.update(*dict, arguments[has_factory ? 1 : 0]);
  for (const auto& [name, value] : arguments.keywords) in.containers.set_item(dict, spelling(name), value);
  return dict;
}

Value slice(Interpreter& /*in*/, Arguments& arguments) {
  if (arguments.size() == 1) return make(Slice{None{}, arguments[0], None{}});
  return make(Slice{arguments[0].or_else(None{}), arguments[1].or_else(None{}), arguments[2].or_else(None{})});
}

/// `int(text)`, for plain digits and for what is surely no number.
Value parse_integer(Interpreter& in, std::string_view text) {
  std::int64_t number = 0;
  const char* const last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc{} && end == last) return number;
  const bool is_hopeless =
      is_ascii(text) && (std::ranges::none_of(text, is_digit) ||
                         text.find_first_not_of("0123456789+-_ \t\n\r\f\v") != std::string_view::npos);
  if (is_hopeless) in.fail("ValueError"_sym);
  return {};
}

Value convert_number(Interpreter& in, Arguments& arguments) {
  if (arguments.size() == 0 && !arguments.open) return arguments.callee == "float"_sym ? Value(0.0) : count_value(0);
  if (arguments.size() > 1 || arguments.keywords.begin() != arguments.keywords.end()) return opaque(in, arguments);
  Value result;
  if (const auto text = arguments[0].text(); text && arguments.callee == "int"_sym) result = parse_integer(in, *text);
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

/// `min` and `max`.
Value extreme(Interpreter& in, Arguments& arguments) {
  const Sequence* candidates = arguments.size() == 1
                                   ? to_compare(in, arguments)
                                   : make(Sequence{.items = arguments.positional, .open = arguments.open});
  if (candidates->items.empty() && !candidates->open) {
    const Value fallback = arguments.keywords.get("default"_sym);
    return fallback.missing() ? in.fail("ValueError"_sym) : fallback;
  }
  if (std::ranges::any_of(candidates->items, [](Value one) { return one.settled().is<Tensor>(); })) return {};
  const Value measure = arguments.keywords.get("key"_sym).or_else(None{});
  Value best;
  Value record;
  bool exact = !candidates->open;
  for (const Value candidate : candidates->items) {
    const Value size = measure.is_none() ? candidate.settled() : in.call(measure, {candidate});
    const auto order = order_of(in, size.usually(), record.or_else(size.usually()));
    if (!order) return measure.is_none() ? opaque(in, arguments) : in.unknowns.anything();
    exact &= !size.is<Unknown>();
    if (!best.missing() && !(arguments.callee == "min"_sym ? std::is_lt(*order) : std::is_gt(*order))) continue;
    best = candidate;
    record = size.usually();
  }
  if (exact) return best;
  if (!best.missing() && !best.usually().is_constant()) return in.unknowns.anything();
  return in.unknowns.plain(arguments.size() == 1 ? in.fresh_key() : call_key(in, arguments), best.usually());
}

Value divide_with_rest(Interpreter& in, Arguments& arguments) {
  if (!arguments[0].number() || !arguments[1].number()) return opaque(in, arguments);
  return make_tuple({in.operate(Operator::FloorDivide, arguments[0], arguments[1]),
                     in.operate(Operator::Modulo, arguments[0], arguments[1])});
}

}  // namespace

const NativeTable& collection_builtins() {
  static const NativeTable table{
      {"range", range},
      {"len", length},
      {"tuple", collect<Sequence::Kind::Tuple>},
      {"list", collect<Sequence::Kind::List>},
      {"collections.deque", deque},
      {"iter", [](Interpreter& in, Arguments& arguments) -> Value { return in.containers.iterator(arguments[0]); }},
      {"sorted", sorted},
      {"set frozenset", collect<Sequence::Kind::Set>},
      {"reversed", reversed},
      {"enumerate", enumerate},
      {"zip", zip},
      {"next", next},
      {"dict collections.OrderedDict collections.defaultdict", dictionary},
      {"slice", slice},
      {"int float abs", convert_number},
      {"min max", extreme},
      {"divmod", divide_with_rest},
      {"round hash id repr format ord chr", opaque},
      {"str", [](Interpreter& in, Arguments& arguments) { return concatenate(in, arguments.positional); }},
      {"bool",
       [](Interpreter& in, Arguments& arguments) -> Value {
         const auto* unknown = arguments[0].as<Unknown>();
         if (unknown == nullptr) return arguments.size() > 0 && in.truth(arguments[0]);
         // It is tested as its argument is, but `bool(3)` is not 3.
         const auto usual = known_truth(unknown->usual);
         if (!usual || unknown->usual.flag() || unknown->origin != Unknown::Origin::Plain) return arguments[0];
         Unknown* truth = make(*unknown);
         truth->usual = *usual;
         return truth;
       }},
      {"print", [](Interpreter& /*in*/, Arguments& /*arguments*/) -> Value { return None{}; }},
  };
  return table;
}

}  // namespace torchvet
