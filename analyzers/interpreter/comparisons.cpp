// Equality, order and membership.
#include "analyzers/interpreter/comparisons.h"

#include "analyzers/interpreter/interpreter.h"
#include "analyzers/interpreter/types.h"
#include "analyzers/limits.h"
#include "grammar/views.h"

namespace torchvet {
namespace {

using Origin = Unknown::Origin;

/// Nested containers are compared only so far, since one may hold itself, or another many times over.
bool is_too_deep(int depth, std::size_t size) {
  return depth > Limits::kKeyDepth || (depth > 0 && size > Limits::kSearchedDisplay);
}

/// Whether all the outcomes are true. One that is false decides, whatever the others are.
template <class Range, class Test>
std::optional<bool> all_hold(const Range& range, const Test& test) {
  std::optional<bool> all = true;
  for (const auto& element : range) {
    const std::optional<bool> outcome = test(element);
    if (outcome == false) return false;
    if (!outcome) all.reset();
  }
  return all;
}

std::optional<bool> opposite(std::optional<bool> outcome) { return outcome ? std::optional(!*outcome) : outcome; }

std::optional<bool> equal_sequences(const Interpreter& in, const Sequence& a, const Sequence& b, int depth) {
  if (a.kind == Sequence::Kind::View || b.kind == Sequence::Kind::View) return std::nullopt;
  if (a.open || b.open) return std::nullopt;
  if (a.items.size() != b.items.size() || a.kind != b.kind) return false;
  if (is_too_deep(depth, a.items.size())) return std::nullopt;
  return all_hold(a.items, [&](const Value& element) {
    if (a.kind != Sequence::Kind::Set)
      return in.equal(element, b.items[static_cast<std::size_t>(&element - a.items.data())], depth + 1);
    return opposite(all_hold(b.items, [&](Value other) { return opposite(in.equal(element, other, depth + 1)); }));
  });
}

std::optional<bool> equal_slices(const Interpreter& in, const Slice& a, const Slice& b, int depth) {
  if (a.ellipsis || b.ellipsis) return a.ellipsis == b.ellipsis;
  if (is_too_deep(depth, 0)) return std::nullopt;
  return all_hold(std::array{&Slice::lower, &Slice::upper, &Slice::step},
                  [&](Value Slice::* part) { return in.equal(a.*part, b.*part, depth + 1); });
}

std::optional<bool> equal_dicts(const Interpreter& in, const Dict& a, const Dict& b, int depth) {
  if (a.open || b.open) return std::nullopt;
  if (a.entries.size() != b.entries.size()) return false;
  if (is_too_deep(depth + 1, a.entries.size())) return std::nullopt;
  return all_hold(a.entries, [&](const Dict::Entry& entry) -> std::optional<bool> {
    if (!entry.key.is_constant()) return std::nullopt;
    const auto same = std::ranges::find_if(
        b.entries, [&](const Dict::Entry& other) { return in.equal(entry.key, other.key, depth + 1) != false; });
    if (same == b.entries.end()) return false;
    return same->key.is_constant() ? in.equal(entry.value, same->value, depth + 1) : std::nullopt;
  });
}

/// Whether it may equal something else than itself.
bool has_own_equality(Value value) {
  const auto* instance = value.as<Instance>();
  return instance != nullptr && (instance->type->record || !instance->contents.missing() ||
                                 definition_of(*instance->type, "__eq__"_sym).node != nullptr);
}

Value as_value(std::optional<bool> outcome) { return outcome ? Value(*outcome) : Value{}; }

Value is_less(const Interpreter& in, Value left, Value right) {
  const auto order = order_of(in, left, right);
  return order ? Value(std::is_lt(*order)) : Value{};
}

/// The answer of an object's own method, such as `__lt__`, or of its mirror image on the other side.
Value ask_objects(Interpreter& in, Operator op, Value left, Value right) {
  if (!ast::is_ordering(op) || (!left.is<Instance>() && !right.is<Instance>())) return {};
  static const auto names = split("__eq__ __ne__ __lt__ __le__ __gt__ __ge__", ' ');
  static const auto mirrored = split("__eq__ __ne__ __gt__ __ge__ __lt__ __le__", ' ');
  const auto index = static_cast<std::size_t>(op) - static_cast<std::size_t>(Operator::Equal);
  const Value answer = in.call_method(left, intern(names[index]), {right});
  return answer.missing() ? in.call_method(right, intern(mirrored[index]), {left}) : answer;
}

/// In a string or a list of codes, one element says nothing of the next, so guesses about the two are not related.
void separate_code(Value code, Value compared) {
  const auto* choices = compared.as<Sequence>();
  if (choices != nullptr && !choices->items.empty()) compared = choices->items.front();
  auto* element = code.as<Unknown>();
  if (element != nullptr && compared.text() && element->origin != Origin::Result && element->sources.size() == 1 &&
      element->sources.front().integer())
    element->root = element->key;
}

bool is_set(Value value) { return value.is<Sequence>() && value.as<Sequence>()->kind == Sequence::Kind::Set; }

Value test_membership(Interpreter& in, Value element, Value container) {
  if (container.is<Tensor>()) in.events.emit(ValueRead{container, Reading::Truth});
  if (const auto* instance = container.as<Instance>()) {
    if (const Value answer = in.call_method(container, "__contains__"_sym, {element}); !answer.missing())
      return answer.is_constant() ? in.truth(answer) : answer;
    container = instance->contents.or_else(container);
  }
  if (const auto known = contains(in, container, element)) return *known;
  // The key of a container says too little of what is in it now.
  const auto* dict = container.as<Dict>();
  const Key question = mix(mix(in.key_of(element), in.key_of(container)), dict != nullptr ? dict->entries.size() : 0);
  const Value usual =
      container.is<Generator>() ? Value{} : as_value(contains(in, container.usually(), element.usually()));
  return in.unknowns.condition(element.is<Unknown>() ? element : container, question, usual, false);
}

}  // namespace

std::optional<bool> Interpreter::equal(Value left, Value right, int depth) const {
  if (left.text() && right.text()) return left.text() == right.text();
  left = left.settled();
  right = right.settled();
  if (left == right) return true;
  if (left.is<Unknown>() || right.is<Unknown>()) {
    if (key_of(left) == key_of(right)) return true;
    const bool both_external = external_path(left) != Symbol::Empty && external_path(right) != Symbol::Empty;
    return both_external ? std::optional(false) : std::nullopt;
  }
  if (left.integer() && right.integer()) return left.integer() == right.integer();
  if (left.number() && right.number()) return left.number() == right.number();
  if (left.is<Native>() && right.is<Native>()) return left.as<Native>()->name == right.as<Native>()->name;
  if (left.is<Sequence>() && right.is<Sequence>())
    return equal_sequences(*this, *left.as<Sequence>(), *right.as<Sequence>(), depth);
  if (left.is<Dict>() && right.is<Dict>()) return equal_dicts(*this, *left.as<Dict>(), *right.as<Dict>(), depth);
  if (left.is_none() || right.is_none()) return false;
  if (left.is<Slice>() && right.is<Slice>()) return equal_slices(*this, *left.as<Slice>(), *right.as<Slice>(), depth);
  const bool are_alike = left.is<Method>() && right.is<Method>();
  return are_alike || has_own_equality(left) || has_own_equality(right) ? std::nullopt : std::optional(false);
}

std::optional<std::weak_ordering> order_of(const Interpreter& in, Value left, Value right, int depth) {
  left = left.settled();
  right = right.settled();
  if (left.integer() && right.integer()) return *left.integer() <=> *right.integer();
  if (left.number() && right.number()) return std::weak_order(*left.number() + 0.0, *right.number() + 0.0);
  // The bytes of UTF-8 are in the order of their code points.
  if (left.text() && right.text()) return *left.text() <=> *right.text();
  const auto* a = left.as<Sequence>();
  const auto* b = right.as<Sequence>();
  if (a == nullptr || b == nullptr || a->open || b->open || a->kind != b->kind || is_too_deep(depth, a->items.size()) ||
      (a->kind != Sequence::Kind::List && a->kind != Sequence::Kind::Tuple))
    return std::nullopt;
  for (std::size_t index = 0; index < std::min(a->items.size(), b->items.size()); ++index) {
    if (in.equal(a->items[index], b->items[index], depth + 1) != true)
      return order_of(in, a->items[index], b->items[index], depth + 1);
  }
  return a->items.size() <=> b->items.size();
}

std::optional<bool> contains(Interpreter& in, Value container, Value element) {
  if (container.text() && element.text()) return container.text()->find(*element.text()) != std::string_view::npos;
  const auto* dict = container.as<Dict>();
  if (dict == nullptr && !container.is<Sequence>() && !container.is<Generator>()) return std::nullopt;
  bool found = false;
  bool certain = true;
  const auto look_at = [&](Value member) {
    const auto same = in.equal(member, element);
    certain &= same.has_value();
    found = same == true;
    return !found;
  };
  if (container.is<Generator>()) {
    const bool is_complete = in.containers.iterate(container, look_at);
    certain &= is_complete;
  } else {
    const Sequence* members = is_set(container) ? container.as<Sequence>() : in.containers.elements(container);
    in.budget.charge(members->items.size() / 8);
    // The objects in an open list stand for the others, but a shortened range has other numbers.
    certain = !members->open || (dict == nullptr && !element.is_constant() && !element.is<Sequence>());
    for (const Value member : members->items) {
      if (!look_at(member)) break;
    }
  }
  return found || certain ? std::optional(found) : std::nullopt;
}

void sort_list(Interpreter& in, Sequence& list, const Arguments& arguments) {
  const Vector<Value> items = list.items;
  const Value measure = arguments.keywords.get("key"_sym).or_else(None{});
  const auto reverse = known_truth(arguments.keywords.get("reverse"_sym).or_else(false));
  if (list.open || items.size() > Limits::kLongestSorted || !reverse || arguments.open)
    return in.containers.forget_tensors(list);
  Vector<Value> keys = items;
  for (Value& key : keys) key = measure.is_none() ? key : in.call(measure, {key});
  in.budget.charge(keys.size() * keys.size() / 16);
  // An element's place is the number of those that go before it.
  Vector<Value> sorted = items;
  for (std::size_t one = 0; one < keys.size(); ++one) {
    std::size_t place = 0;
    for (std::size_t other = 0; other < keys.size(); ++other) {
      const auto order = other == one ? std::weak_ordering::equivalent : order_of(in, keys[other], keys[one]);
      if (!order) return in.containers.forget_tensors(list);
      place += (std::is_eq(*order) ? other < one : std::is_lt(*order) != *reverse) ? 1 : 0;
    }
    sorted[place] = items[one];
  }
  list.items = sorted;
}

Value Interpreter::compare(Operator op, Value left, Value right) {
  if (halted()) return false;
  if (ast::is_ordering(op) && (left.is<Tensor>() || right.is<Tensor>()) && !left.is_none() && !right.is_none() &&
      !left.text() && !right.text()) {
    return library_->operate(op, left, right, false);
  }
  if (const Value own = ask_objects(*this, op, left, right); !own.missing()) return own;
  // Of two sets, neither need be the lesser, so that one order says nothing of the others.
  if (op >= Operator::Less && op <= Operator::GreaterEqual && is_set(left)) return unknowns.plain(fresh_key());
  const Value subject =
      left.is<Unknown>() && (external_path(left) == Symbol::Empty || !right.is<Unknown>()) ? left : right;
  const Value other = subject == left ? right : left;
  separate_code(subject, other);
  switch (op) {
    case Operator::NotEqual: return unknowns.negation(compare(Operator::Equal, left, right));
    case Operator::IsNot: return unknowns.negation(compare(Operator::Is, left, right));
    case Operator::NotIn: return unknowns.negation(compare(Operator::In, left, right));
    case Operator::Greater: return compare(Operator::Less, right, left);
    case Operator::GreaterEqual: return unknowns.negation(compare(Operator::Less, left, right));
    case Operator::LessEqual: return unknowns.negation(compare(Operator::Less, right, left));
    case Operator::Less: {
      if (equal(left, right) == true) return false;
      if (const Value known = is_less(*this, left, right); !known.missing()) return known;
      // A count is either at its least or above it, so `n > 1` and `n == 1` are one question.
      if (const auto least = left.integer();
          (least == 0 || least == 1) && right.is<Unknown>() && right.usually().is<Unknown>()) {
        return unknowns.negation(compare(Operator::Equal, right, left));
      }
      return unknowns.condition(subject, mix(key_of(other), Key{subject == left ? 1U : 2U}),
                                is_less(*this, left.usually(), right.usually()), subject != left);
    }
    case Operator::In: return test_membership(*this, left, right);
    default: break;
  }
  if (op == Operator::Is && !subject.is<Unknown>() && !left.is<Native>()) return left == right;
  if (const auto known = equal(left, right)) return *known;
  if (const auto* unknown = subject.as<Unknown>(); unknown != nullptr && other.is_none()) {
    if (unknown->origin == Origin::Arithmetic || unknown->origin == Origin::External ||
        guesses.has_found_true(*unknown) || has_passed_type_test(*this, *unknown))
      return false;
  }
  return unknowns.condition(subject, key_of(other), as_value(equal(left.usually(), right.usually())), false,
                            other.is_constant() ? other : Value{});
}

}  // namespace torchvet
