#include <cmath>

#include "analyzers/interpreter/comparisons.h"
#include "analyzers/interpreter/interpreter.h"
#include "analyzers/interpreter/strings.h"
#include "analyzers/limits.h"
#include "grammar/views.h"

namespace torchvet {
namespace {

using Origin = Unknown::Origin;

/// The remainder has the sign of the divisor.
double modulo(double a, double b) {
  const double rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/// Gives nothing where the result is undefined, or too large to be exact.
Value compute_numbers(Operator op, Value left, Value right) {
  const auto a = left.number();
  const auto b = right.missing() ? a : right.number();
  if (!a || !b) return {};
  const auto i = left.integer();
  const auto j = right.missing() ? i : right.integer();
  const bool flags = left.flag() && right.flag();
  if ((i && std::abs(*a) >= 0x1p53) || (j && std::abs(*b) >= 0x1p53)) return {};
  double result = NAN;
  switch (op) {
    case Operator::Add: result = *a + *b; break;
    case Operator::Subtract: result = *a - *b; break;
    case Operator::Multiply: result = *a * *b; break;
    case Operator::Divide: return *b == 0 ? Value{} : Value(*a / *b);
    case Operator::FloorDivide: result = *b == 0 ? NAN : std::round((*a - modulo(*a, *b)) / *b); break;
    case Operator::Modulo: result = *b == 0 ? NAN : modulo(*a, *b); break;
    case Operator::Power: result = std::pow(*a, *b); break;
    case Operator::ShiftLeft: result = *a * std::exp2(*b); break;
    case Operator::ShiftRight: result = std::floor(*a * std::exp2(-*b)); break;
    case Operator::Negate: result = -*a; break;
    case Operator::Plus: result = *a; break;
    case Operator::BitOr: return !i || !j ? Value{} : (flags ? Value((*i | *j) != 0) : Value(*i | *j));
    case Operator::BitXor: return !i || !j ? Value{} : (flags ? Value((*i ^ *j) != 0) : Value(*i ^ *j));
    case Operator::BitAnd: return !i || !j ? Value{} : (flags ? Value((*i & *j) != 0) : Value(*i & *j));
    case Operator::Invert: return i ? Value(~*i) : Value{};
    default: break;
  }
  if (std::isnan(result)) return {};
  if (!i || !j || result != std::floor(result) || (op == Operator::Power && *j < 0)) return result;
  return std::abs(result) < 0x1p53 ? Value(static_cast<std::int64_t>(result)) : Value{};
}

bool divides_by_zero(Operator op, Value left, Value right) {
  if (!left.number() || !right.number()) return false;
  if (op == Operator::Power) return left.number() == 0 && right.number() < 0;
  return right.number() == 0 && (op == Operator::Divide || op == Operator::FloorDivide || op == Operator::Modulo);
}

Value repeat_text(std::string_view text, Value count) {
  const auto times = count.integer();
  if (!times || std::cmp_greater(*times, Limits::kLongestString / std::max<std::size_t>(1, text.size()))) return {};
  std::string repeated;
  for (std::int64_t round = 0; round < *times; ++round) repeated += text;
  return keep_text(repeated);
}

/// `&`, `-` or `^`.
Sequence* combine_sets(Interpreter& interpreter, Operator op, const Sequence& left, Sequence& right) {
  Sequence* result = make(Sequence{Sequence::Kind::Set, {}, left.open || right.open});
  for (const Value member : Vector<Value>(left.items)) {
    const auto shared = contains(interpreter, &right, member);
    result->open |= !shared;
    if (shared.value_or(false) == (op == Operator::BitAnd)) result->items.push_back(member);
  }
  if (op == Operator::BitXor)
    interpreter.containers.extend(*result, combine_sets(interpreter, Operator::Subtract, right, *make(left)));
  return result;
}

Value repeat(Interpreter& interpreter, const Sequence& sequence, Value count) {
  const auto times = count.integer();
  const bool exact =
      times && *times <= Limits::kRepetitions &&
      static_cast<std::size_t>(std::max<std::int64_t>(0, *times)) * sequence.items.size() <= Limits::kLongestSequence;
  Sequence* result = make(Sequence{sequence.kind, {}, sequence.open || !exact});
  const Setting whole(interpreter.state.vague_loops, 0);
  for (std::int64_t round = 0; round < (exact ? *times : 2); ++round)
    interpreter.containers.extend(*result, make_tuple(sequence.items));
  return result;
}

Value compute_containers(Interpreter& interpreter, Operator op, Value left, Value right, bool in_place) {
  auto* sequence = left.as<Sequence>();
  const bool changes = in_place && sequence != nullptr && sequence->kind != Sequence::Kind::Tuple;
  if (changes) interpreter.statements.note_change(sequence);
  const auto give = [&](Value made) { return changes ? &(*sequence = *made.as<Sequence>()) : made; };
  if (op == Operator::Multiply && sequence != nullptr) return give(repeat(interpreter, *sequence, right));
  if (op == Operator::Multiply && right.is<Sequence>()) return repeat(interpreter, *right.as<Sequence>(), left);
  if (op == Operator::Multiply && left.text()) return repeat_text(*left.text(), right);
  if (op == Operator::Multiply && right.text()) return repeat_text(*right.text(), left);
  if (op == Operator::Modulo && left.text()) return format_percent(interpreter, *left.text(), right);
  if ((op == Operator::Add || op == Operator::BitOr) && sequence != nullptr) {
    if (!changes) {
      sequence = make(Sequence{sequence->kind, interpreter.containers.elements(left)->items, sequence->open});
      if (sequence->kind == Sequence::Kind::View) sequence->open = true;
    }
    interpreter.containers.extend(*sequence, right);
    return sequence;
  }
  if (op == Operator::Add && (left.text() || right.text()) && !left.is<Instance>() && !right.is<Instance>())
    return concatenate(interpreter, {left, right});
  if ((op == Operator::BitAnd || op == Operator::Subtract || op == Operator::BitXor) && sequence != nullptr &&
      sequence->kind == Sequence::Kind::Set && right.is<Sequence>())
    return give(combine_sets(interpreter, op, *sequence, *right.as<Sequence>()));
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
  if (state.open_tries > 0 && divides_by_zero(op, left, right)) return fail("ZeroDivisionError"_sym);
  if (const Value number = compute_numbers(op, left, right); !number.missing()) return number;
  if (const Value built = compute_containers(*this, op, left, right, in_place); !built.missing()) return built;
  Value result;
  if (left.is<Instance>() && in_place) result = call_method(left, method_for(op, "i"), {right});
  if (left.is<Instance>() && result.missing())
    result =
        right.missing() ? call_method(left, method_for(op, ""), {}) : call_method(left, method_for(op, ""), {right});
  if (right.is<Instance>() && result.missing()) result = call_method(right, method_for(op, "r"), {left});
  const bool scalar = is_plain(left) && is_plain(right);
  if (result.missing() && !scalar) result = library_->operate(op, left, right, in_place);
  if (!result.missing()) return result;

  Unknown outcome{.origin = scalar ? Origin::Plain : Origin::Arithmetic,
                  .key = mix(mix(key_of(left), static_cast<Key>(op)), key_of(right)),
                  .usual = compute_numbers(op, left.usually(), right.usually())};
  if (op == Operator::Add && left.usually().text() && right.usually().text())
    outcome.usual = concatenate(*this, {left, right}).usually();
  if (outcome.usual.is<Unknown>()) outcome.usual = {};
  for (const Value operand : {right, left}) {
    auto* unknown = operand.as<Unknown>();
    if (unknown == nullptr) continue;
    unknown->maybe_tensor.consumed = true;
    outcome.root = unknown->root;
    if (unknown->varies != nullptr) outcome.varies = unknown->varies;
    if (unknown->cut != nullptr) outcome.cut = unknown->cut;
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

}  // namespace torchvet
