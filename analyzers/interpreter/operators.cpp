#include <cmath>

#include "analyzers/interpreter/builtins.h"
#include "analyzers/interpreter/interpreter.h"
#include "analyzers/limits.h"
#include "grammar/views.h"

namespace torchvet {
namespace {

using Origin = Unknown::Origin;

/// Gives nothing where the result is undefined, or too large to be exact.
Value compute_numbers(Operator op, Value left, Value right) {
  const auto a = left.number();
  const auto b = right.missing() ? a : right.number();
  if (!a || !b) return {};
  const auto i = left.integer();
  const auto j = right.missing() ? i : right.integer();
  const bool flags = left.flag() && right.flag();
  double result = NAN;
  switch (op) {
    case Operator::Add: result = *a + *b; break;
    case Operator::Subtract: result = *a - *b; break;
    case Operator::Multiply: result = *a * *b; break;
    case Operator::Divide: return *b == 0 ? Value{} : Value(*a / *b);
    case Operator::FloorDivide: result = *b == 0 ? NAN : std::floor(*a / *b); break;
    case Operator::Modulo: result = *b == 0 ? NAN : *a - *b * std::floor(*a / *b); break;
    case Operator::Power: result = std::pow(*a, *b); break;
    case Operator::ShiftLeft: result = *a * std::exp2(*b); break;
    case Operator::ShiftRight: result = std::floor(*a * std::exp2(-*b)); break;
    case Operator::Negate: result = -*a; break;
    case Operator::Plus: result = *a; break;
    case Operator::BitOr: return !i || !j ? Value{} : (flags ? Value((*i | *j) != 0) : Value(*i | *j));
    case Operator::BitXor: return !i || !j ? Value{} : (flags ? Value((*i ^ *j) != 0) : Value(*i ^ *j));
    case Operator::BitAnd: return !i || !j ? Value{} : (flags ? Value((*i & *j) != 0) : Value(*i & *j));
    case Operator::Less: return *a < *b;
    default: break;
  }
  if (std::isnan(result)) return {};
  if (!i || !j || result != std::floor(result)) return result;
  return std::abs(result) < 0x1p53 ? Value(static_cast<std::int64_t>(result)) : Value{};
}

/// `"layer%d" % i`, for the conversions that name things.
Value interpolate(Interpreter& interpreter, std::string_view pattern, Value arguments) {
  const auto* tuple = arguments.as<Sequence>();
  const Vector<Value> values = tuple != nullptr ? tuple->items : Vector<Value>{arguments};
  Vector<Value> parts;
  for (const Value value : values) {
    const auto mark = std::min(pattern.size(), pattern.find('%'));
    parts.insert(parts.end(), {pattern.substr(0, mark), value});
    pattern.remove_prefix(std::min(pattern.size(), mark + 2));
  }
  parts.emplace_back(pattern);
  return concatenate(interpreter, parts);
}

Value repeat(Interpreter& interpreter, const Sequence& sequence, Value count) {
  const auto times = count.integer();
  const bool exact =
      times && *times <= Limits::kRepetitions &&
      static_cast<std::size_t>(std::max<std::int64_t>(0, *times)) * sequence.items.size() <= Limits::kLongestSequence;
  Sequence* result = make(Sequence{sequence.kind, {}, sequence.open || !exact});
  for (std::int64_t round = 0; round < (exact ? *times : 2); ++round)
    interpreter.containers.extend(*result, make_tuple(sequence.items));
  return result;
}

Value compute_containers(Interpreter& interpreter, Operator op, Value left, Value right, bool in_place) {
  auto* sequence = left.as<Sequence>();
  if (op == Operator::Multiply && sequence != nullptr) return repeat(interpreter, *sequence, right);
  if (op == Operator::Multiply && right.is<Sequence>()) return repeat(interpreter, *right.as<Sequence>(), left);
  if (op == Operator::Modulo && left.text()) return interpolate(interpreter, *left.text(), right);
  if (op == Operator::Add && (left.text() || right.text())) return concatenate(interpreter, {left, right});
  if ((op == Operator::Add || op == Operator::BitOr) && sequence != nullptr) {
    if (!in_place || sequence->kind == Sequence::Kind::Tuple)
      sequence = make(Sequence{sequence->kind, sequence->items, sequence->open});
    interpreter.containers.extend(*sequence, right);
    return sequence;
  }
  if (auto* dict = left.as<Dict>(); dict != nullptr && op == Operator::BitOr) {
    if (!in_place) dict = make(*dict);
    interpreter.containers.update(*dict, right);
    return dict;
  }
  return {};
}

Symbol method_for(Operator op, std::string_view prefix) {
  static const auto names = split("add sub mul matmul truediv floordiv mod pow lshift rshift or xor and", ' ');
  const auto index = static_cast<std::size_t>(op) - 1;
  return index < names.size()
             ? intern(std::string("__").append(prefix).append(names[index]).append("__"))
             : (op == Operator::Negate ? "__neg__"_sym : (op == Operator::Plus ? "__pos__"_sym : "__invert__"_sym));
}

bool is_plain(Value value) {
  const auto* unknown = value.as<Unknown>();
  if (unknown == nullptr) return value.missing() || value.is_constant();
  return unknown->origin == Origin::Plain || unknown->origin == Origin::External;
}

}  // namespace

Value Interpreter::operate(Operator op, Value left, Value right, bool in_place) {
  if (halted()) return None{};
  if (op == Operator::Not) return unknowns.negation(left);
  if (const Value number = compute_numbers(op, left, right); !number.missing()) return number;
  if (const Value built = compute_containers(*this, op, left, right, in_place); !built.missing()) return built;
  Value result;
  if (left.is<Instance>() && in_place) result = call_method(left, method_for(op, "i"), {right});
  if (left.is<Instance>() && result.missing()) result = call_method(left, method_for(op, ""), {right.or_else(None{})});
  if (right.is<Instance>() && result.missing()) result = call_method(right, method_for(op, "r"), {left});
  const bool scalar = is_plain(left) && is_plain(right);
  if (result.missing() && !scalar) result = library_->operate(op, left, right, in_place);
  if (!result.missing()) return result;

  Unknown outcome{.origin = scalar ? Origin::Plain : Origin::Arithmetic,
                  .key = mix(mix(key_of(left), static_cast<Key>(op)), key_of(right)),
                  .usual = compute_numbers(op, left.usually(), right.usually())};
  for (const Value operand : {right, left}) {
    auto* unknown = operand.as<Unknown>();
    if (unknown == nullptr) continue;
    unknown->maybe_tensor.consumed = true;
    outcome.root = unknown->root;
    if (unknown->varies != nullptr) outcome.varies = unknown->varies;
    if (unknown->test.compared != nullptr &&
        (op == Operator::Invert || op == Operator::BitAnd || op == Operator::BitOr))
      outcome.test.compared = unknown->test.compared;
  }
  if (!scalar) {
    outcome.sources = {left, right};
    Arguments none;
    library_->call_unknown(outcome, none);
  }
  return unknowns.adopt(std::move(outcome));
}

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
  if (left.number() && right.number()) return left.number() == right.number();
  if (left.is<Native>() && right.is<Native>()) return left.as<Native>()->name == right.as<Native>()->name;
  const auto* a = left.as<Sequence>();
  const auto* b = right.as<Sequence>();
  if (a == nullptr || b == nullptr) return left.is<Dict>() && right.is<Dict>() ? std::nullopt : std::optional(false);
  if (a->open || b->open || depth > 1) return std::nullopt;
  if (a->items.size() != b->items.size() || a->kind != b->kind) return false;
  std::optional<bool> all = true;
  for (std::size_t index = 0; index < a->items.size() && all != false; ++index) {
    if (const auto same = equal(a->items[index], b->items[index], depth + 1); same != true) all = same;
  }
  return all;
}

namespace {

/// Whether `container` holds `element`, where that is known.
std::optional<bool> contains(Interpreter& interpreter, Value container, Value element) {
  if (container.text() && element.text()) return container.text()->find(*element.text()) != std::string_view::npos;
  const auto* dict = container.as<Dict>();
  if (dict == nullptr && !container.is<Sequence>()) return std::nullopt;
  const Sequence* members = interpreter.containers.elements(container);
  interpreter.budget.charge(members->items.size() / 8);
  // A global dict may have other keys, and a shortened range has other numbers.
  bool certain = dict != nullptr ? !dict->open : !(members->open && element.number());
  for (const Value member : members->items) {
    const auto same = interpreter.equal(member, element);
    if (same == true) return true;
    certain &= same.has_value();
  }
  return certain ? std::optional(false) : std::nullopt;
}

Value as_value(std::optional<bool> outcome) { return outcome ? Value(*outcome) : Value{}; }

}  // namespace

Value Interpreter::compare(Operator op, Value left, Value right) {
  if (halted()) return false;
  if (ast::is_ordering(op) && (left.is<Tensor>() || right.is<Tensor>()) && !left.is_none() && !right.is_none() &&
      !left.text() && !right.text()) {
    return library_->operate(op, left, right, false);
  }
  const Value subject =
      left.is<Unknown>() && (external_path(left) == Symbol::Empty || !right.is<Unknown>()) ? left : right;
  const Value other = subject == left ? right : left;
  switch (op) {
    case Operator::NotEqual: return unknowns.negation(compare(Operator::Equal, left, right));
    case Operator::IsNot: return unknowns.negation(compare(Operator::Is, left, right));
    case Operator::NotIn: return unknowns.negation(compare(Operator::In, left, right));
    case Operator::Greater: return compare(Operator::Less, right, left);
    case Operator::GreaterEqual: return unknowns.negation(compare(Operator::Less, left, right));
    case Operator::LessEqual: return unknowns.negation(compare(Operator::Less, right, left));
    case Operator::Less: {
      if (equal(left, right) == true) return false;
      if (const Value known = compute_numbers(op, left, right); !known.missing()) return known;
      // A count is either at its least or above it, so `n > 1` and `n == 1` are one question.
      if (const auto least = left.integer();
          (least == 0 || least == 1) && right.is<Unknown>() && right.usually().is<Unknown>()) {
        return unknowns.negation(compare(Operator::Equal, right, left));
      }
      return unknowns.condition(subject, mix(key_of(other), Key{subject == left ? 1U : 2U}),
                                compute_numbers(op, left.usually(), right.usually()), subject != left);
    }
    case Operator::In: {
      if (right.is<Tensor>()) events.emit(ValueRead{right, Reading::Truth});
      if (const auto* instance = right.as<Instance>()) {
        if (const Value answer = call_method(right, "__contains__"_sym, {left}); !answer.missing()) return answer;
        right = instance->contents.or_else(right);
      }
      if (const auto known = contains(*this, right, left)) return *known;
      return unknowns.condition(left.is<Unknown>() ? left : right, mix(key_of(left), key_of(right)),
                                as_value(contains(*this, right.usually(), left.usually())), false);
    }
    default: break;
  }
  if (op == Operator::Is && !subject.is<Unknown>() && !left.is<Native>()) return left == right;
  if (const Value own = op == Operator::Equal ? call_method(left, "__eq__"_sym, {right}) : Value{}; !own.missing())
    return own;
  if (const auto known = equal(left, right)) return *known;
  if (const auto* unknown = subject.as<Unknown>(); unknown != nullptr && other.is_none()) {
    if (unknown->origin == Origin::Arithmetic || unknown->origin == Origin::External ||
        guesses.has_found_true(*unknown))
      return false;
  }
  return unknowns.condition(subject, key_of(other), as_value(equal(left.usually(), right.usually())), false,
                            other.is_constant() ? other : Value{});
}

}  // namespace torchvet
