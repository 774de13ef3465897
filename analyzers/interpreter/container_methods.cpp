// The methods of lists, sets, dicts and strings.
#include "analyzers/interpreter/builtins.h"
#include "analyzers/interpreter/interpreter.h"
#include "analyzers/limits.h"

namespace torchvet {
namespace {

Sequence& list_of(Arguments& arguments) { return *arguments[0].as<Sequence>(); }
Dict& dict_of(Arguments& arguments) { return *arguments[0].as<Dict>(); }

Value list_insert(Interpreter& in, Arguments& arguments) {
  Sequence& list = list_of(arguments);
  const auto size = static_cast<std::int64_t>(list.items.size());
  const bool at_front = arguments.callee == "appendleft"_sym;
  const std::int64_t given = at_front ? 0 : arguments[1].usually().integer().value_or(size);
  in.containers.append(list, arguments[at_front ? 1 : 2].or_else(None{}));
  std::rotate(
      list.items.begin() + std::clamp<std::int64_t>(given < 0 ? given + size : given, 0, std::ssize(list.items) - 1),
      list.items.end() - 1, list.items.end());
  return None{};
}

Value list_pop(Interpreter& in, Arguments& arguments) {
  const Value index = arguments[1].or_else(std::int64_t{arguments.callee == "popleft"_sym ? 0 : -1});
  const Value element = in.containers.item(arguments[0], index);
  in.containers.delete_item(arguments[0], index);
  return element;
}

Value list_remove(Interpreter& in, Arguments& arguments) {
  Sequence& list = list_of(arguments);
  const auto found =
      std::ranges::find_if(list.items, [&](Value element) { return in.equal(element, arguments[1]) == true; });
  if (found != list.items.end()) list.items.erase(found);
  else in.containers.forget_tensors(list);
  return None{};
}

const NativeTable& sequence_methods() {
  static const NativeTable table{
      {"append add push_back emplace_back",
       [](Interpreter& in, Arguments& arguments) -> Value {
         const Value element = arguments[1].or_else(None{});
         in.containers.append(list_of(arguments), in.kept(element));
         return None{};
       }},
      {"extend update __init__",
       [](Interpreter& in, Arguments& arguments) -> Value {
         if (arguments.size() > 1) in.containers.extend(list_of(arguments), arguments[1]);
         return None{};
       }},
      {"insert appendleft", list_insert},
      {"pop popleft", list_pop},
      {"remove discard sort", list_remove},
      {"clear",
       [](Interpreter& /*in*/, Arguments& arguments) -> Value {
         list_of(arguments) = {list_of(arguments).kind};
         return None{};
       }},
      {"reverse",
       [](Interpreter& /*in*/, Arguments& arguments) -> Value {
         std::ranges::reverse(list_of(arguments).items);
         return None{};
       }},
      {"copy", [](Interpreter& /*in*/, Arguments& arguments) -> Value { return make(list_of(arguments)); }},
      {"index count", [](Interpreter& in, Arguments& /*arguments*/) { return in.unknowns.plain(in.fresh_key()); }},
      {"__getitem__ at",
       [](Interpreter& in, Arguments& arguments) { return in.containers.item(arguments[0], arguments[1]); }},
  };
  return table;
}

/// `get`, `pop` and `setdefault`. A key that is not known takes the default.
Value dict_get(Interpreter& in, Arguments& arguments) {
  Dict& dict = dict_of(arguments);
  if (const Dict::Entry* entry = in.containers.find_entry(dict, arguments[1])) {
    const Value value = entry->value;
    if (arguments.callee == "pop"_sym) in.containers.delete_item(&dict, arguments[1]);
    return value;
  }
  const Value fallback = arguments[2].or_else(None{});
  if (arguments.callee == "setdefault"_sym) in.containers.set_item(&dict, arguments[1], fallback);
  const bool required = arguments.callee == "pop"_sym && arguments.size() < 3;
  return required || (fallback.is_none() && arguments[1].usually().is<Unknown>()) ? Value{} : fallback;
}

Value dict_pop_item(Interpreter& /*in*/, Arguments& arguments) {
  auto& entries = dict_of(arguments).entries;
  if (entries.empty()) return {};
  const Dict::Entry last = entries.back();
  entries.pop_back();
  return make_tuple({last.key, last.value});
}

Value dict_view(Interpreter& in, Arguments& arguments) {
  const Dict& dict = dict_of(arguments);
  Sequence* view = make(Sequence{.kind = Sequence::Kind::List, .open = dict.open});
  in.budget.charge(dict.entries.size() / 4);
  for (const auto& [key, value] : dict.entries) {
    if (arguments.callee == "items"_sym) view->items.emplace_back(make_tuple({key, value}));
    else view->items.push_back(arguments.callee == "keys"_sym ? key : value);
  }
  return view;
}

Value dict_update(Interpreter& in, Arguments& arguments) {
  in.containers.update(dict_of(arguments), arguments[1]);
  for (const auto& [name, value] : arguments.keywords) in.containers.set_item(arguments[0], spelling(name), value);
  dict_of(arguments).open |= arguments.open;
  return None{};
}

const NativeTable& dict_methods() {
  static const NativeTable table{
      {"get pop setdefault", dict_get},
      {"popitem", dict_pop_item},
      {"items keys values", dict_view},
      {"update __init__", dict_update},
      {"clear",
       [](Interpreter& /*in*/, Arguments& arguments) -> Value {
         dict_of(arguments).entries.clear();
         return None{};
       }},
      {"copy", [](Interpreter& /*in*/, Arguments& arguments) -> Value { return make(dict_of(arguments)); }},
      {"__getitem__",
       [](Interpreter& in, Arguments& arguments) { return in.containers.item(arguments[0], arguments[1]); }},
      {"__setitem__",
       [](Interpreter& in, Arguments& arguments) -> Value {
         in.containers.set_item(arguments[0], arguments[1], arguments[2].or_else(None{}));
         return None{};
       }},
  };
  return table;
}

Value format(Interpreter& in, std::string_view pattern, Arguments& arguments) {
  Vector<Value> parts;
  for (std::size_t next = 1, open = pattern.find('{'); open != std::string_view::npos; open = pattern.find('{')) {
    const auto close = std::min(pattern.size() - 1, pattern.find('}', open));
    const Value named = arguments.keywords.get(intern(pattern.substr(open + 1, close - std::min(close, open + 1))));
    parts.insert(parts.end(), {pattern.substr(0, open), named.missing() ? arguments[next++] : named});
    pattern.remove_prefix(close + 1);
  }
  parts.emplace_back(pattern);
  return concatenate(in, parts);
}

Value compute_string(Interpreter& in, std::string_view text, Arguments& arguments) {
  const Symbol method = arguments.callee;
  const auto operand = arguments[1].usually().text();
  if (method == "format"_sym) return format(in, text, arguments);
  if (method == "lower"_sym && text.size() <= Limits::kLongestString) return keep_text(lower_case(text));
  if (method == "startswith"_sym && operand) return text.starts_with(*operand);
  if (method == "endswith"_sym && operand) return text.ends_with(*operand);
  if (method == "find"_sym && operand)
    return text.find(*operand) == std::string_view::npos ? std::int64_t{-1} : count_value(text.find(*operand));
  if (method != "split"_sym || (operand && operand->size() != 1) || arguments.size() > 2) return {};
  Sequence* parts = make_list({});
  for (const std::string_view part : split(text.substr(0, Limits::kLongestString), operand ? operand->front() : ' '))
    parts->items.emplace_back(part);
  return parts;
}

/// Also for an unknown with a usual string, whose result then has a usual value too.
Value string_method(Interpreter& in, Arguments& arguments) {
  const auto text = arguments[0].usually().text();
  const Value result = text ? compute_string(in, *text, arguments) : Value{};
  if (!result.missing() && arguments[0].is_constant()) return result;
  return in.unknowns.condition(arguments[0], mix(in.key_of(make_tuple(arguments.positional)), arguments.callee),
                               result.usually().is<Unknown>() ? Value{} : result.usually(), false);
}

Value with_setter(Interpreter& /*in*/, Arguments& arguments) {
  return make(Method{Method::Kind::Property, arguments[0].as<Method>()->callable, arguments[1]});
}

}  // namespace

Value concatenate(Interpreter& interpreter, const Vector<Value>& parts) {
  std::string text;
  Key key = 0;
  bool exact = true;
  bool complete = true;
  for (const Value part : parts) {
    interpreter.events.emit(ValueRead{part.settled(), Reading::Text});
    const Value usual = part.usually();
    key = mix(key, interpreter.key_of(part));
    exact &= part.settled().is_constant();
    if (const auto piece = usual.text(); piece && text.size() + piece->size() <= Limits::kLongestString) text += *piece;
    else if (const auto flag = usual.flag()) text += *flag ? "True" : "False";
    else if (const auto number = usual.integer()) text += std::to_string(*number);
    else complete = false;
  }
  const Value value = complete ? keep_text(text) : Value{};
  return exact && complete ? value : interpreter.unknowns.plain(key, value);
}

Value container_method(Value object, Symbol name) {
  Value method;
  if (object.is<Sequence>()) method = sequence_methods().find(name);
  else if (object.is<Dict>()) method = dict_methods().find(name);
  else if (object.usually().text() &&
           is_one_of(spelling(name), "format lower upper strip startswith endswith find split replace join"))
    method = make_native(name, string_method);
  else if (object.is<Method>() && name == "setter"_sym) method = make_native(name, with_setter);
  return method.missing() ? method : bind(method, object);
}

}  // namespace torchvet
