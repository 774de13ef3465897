#include "analyzers/interpreter/rounds.h"

#include "analyzers/interpreter/interpreter.h"
#include "analyzers/limits.h"

namespace torchvet {
namespace {

bool counts_by_one(const Node& iterable) {
  bool found = false;
  walk(iterable, [&](const Node& node) {
    found |= node.is(Syntax::Call) && ast::Call(node).name() == "range"_sym && ast::Call(node).arguments().size() <= 2;
    return !found;
  });
  return found;
}

/// Works out conditions on the index of a loop, without running anything.
class RoundFinder {
 public:
  RoundFinder(Interpreter& in, Symbol index, Sequence& rounds) : in_(in), index_(index), rounds_(rounds) {}

  void visit(const Node& code) {
    if (!in_.frame().file->effects().may_write(code) || ast::is_definition(code) || ast::is_expression(code)) return;
    if (ast::is_value_statement(code)) return reach();
    if (!code.is(Syntax::If)) {
      for (const Node& part : code.children()) visit(part);
      return;
    }
    for (const bool outcome : {true, false}) {
      conditions_.emplace_back(&ast::Branch(code).test(), outcome);
      visit(outcome ? ast::Branch(code).body() : ast::Branch(code).otherwise());
      conditions_.pop_back();
    }
  }

 private:
  [[nodiscard]] bool is_index(const Node& node) const { return node.is(Syntax::Name) && node.name() == index_; }

  /// Gives nothing for a property, which could do anything.
  Value look_up(const Node& node) {
    if (!node.is(Syntax::Attribute))
      return node.is(Syntax::Name) || node.is(Syntax::Integer) ? in_.evaluate(node) : Value{};
    const Value object = look_up(ast::object_of(node)).settled();
    if (auto* unknown = object.as<Unknown>()) return in_.unknowns.attribute_of(*unknown, node.name());
    return object.is<Instance>() ? object.as<Instance>()->attributes.get(node.name()) : Value{};
  }

  /// A constant, or nothing.
  Value compute(const Node& node, std::int64_t round) {
    if (is_index(node)) return round;
    if (node.is(Syntax::Integer) || node.is(Syntax::Name) || node.is(Syntax::Attribute)) {
      const auto [leaf, is_new] = leaves_.try_emplace(&node);
      if (is_new) leaf.value() = look_up(node).usually();
      return leaf->second.integer() ? leaf->second : Value{};
    }
    if (node.is(Syntax::Unary) && node.op == Operator::Not) {
      const std::optional<bool> inner = known_truth(compute(ast::Unary(node).operand(), round));
      return inner ? Value(!*inner) : Value{};
    }
    if (node.is(Syntax::And) || node.is(Syntax::Or)) {
      const Value left = compute(ast::Binary(node).left(), round);
      const Value right = compute(ast::Binary(node).right(), round);
      if (known_truth(right) == node.is(Syntax::Or)) return right;
      return left.missing() || known_truth(left) == node.is(Syntax::Or) ? left : right;
    }
    const bool is_comparison = node.is(Syntax::Compare) && ast::Compare(node).comparators().size() == 1;
    if (!is_comparison && !node.is(Syntax::Binary)) return {};
    const Value left = compute(is_comparison ? ast::Compare(node).left() : ast::Binary(node).left(), round);
    const Value right = compute(is_comparison ? ast::Compare(node).right() : ast::Binary(node).right(), round);
    const bool may_raise = !is_comparison && right.integer() == 0;
    if (left.missing() || right.missing() || may_raise) return {};
    const Value result =
        is_comparison ? in_.compare(ast::Compare(node).op(), left, right) : in_.operate(node.op, left, right);
    return result.is_constant() ? result : Value{};
  }

  bool allows(std::int64_t round) {
    return std::ranges::none_of(conditions_, [&](const auto& condition) {
      bool is_about_index = false;
      walk(*condition.first, [&](const Node& node) { return !(is_about_index |= is_index(node)); });
      return is_about_index && known_truth(compute(*condition.first, round)) == !condition.second;
    });
  }

  /// A condition changes at one of its own numbers, or at a multiple of one plus another.
  Vector<std::int64_t> candidates(std::int64_t first, std::int64_t last) const {
    Vector<std::int64_t> numbers{1};
    for (const auto& [node, value] : leaves_) {
      if (const std::int64_t number = value.integer().value_or(0); number > 1 && number <= last)
        numbers.push_back(number);
    }
    std::ranges::sort(numbers);
    numbers.resize(std::min(numbers.size(), Limits::kNumbersOfRounds));
    Vector<std::int64_t> found;
    for (const std::int64_t start : numbers) {
      for (const std::int64_t period : numbers) {
        const std::int64_t multiple = std::max(start, first) / period * period;
        for (const std::int64_t rest : numbers)
          found.insert(found.end(), {multiple + rest - 1, multiple + rest, multiple + period + rest});
      }
    }
    std::erase_if(found, [&](std::int64_t round) { return round <= first || round >= last; });
    std::ranges::sort(found);
    found.erase(std::ranges::unique(found).begin(), found.end());
    return found;
  }

  void reach() {
    Vector<Value>& items = rounds_.items;
    const auto number_of = [](Value round) { return round.integer().value_or(0); };
    if (items.size() >= Limits::kTellingRounds ||
        std::ranges::any_of(items, [&](Value round) { return allows(number_of(round)); }))
      return;
    for (const std::int64_t round : candidates(number_of(items.front()), number_of(items.back()))) {
      if (!allows(round)) continue;
      items.insert(std::ranges::upper_bound(items, round, {}, number_of), round);
      return;
    }
  }

  Interpreter& in_;
  Symbol index_;
  Sequence& rounds_;
  Vector<std::pair<const Node*, bool>> conditions_;
  Map<const Node*, Value> leaves_;
};

}  // namespace

void add_telling_rounds(Interpreter& in, const ast::For& loop, Value iterable) {
  auto* rounds = iterable.as<Sequence>();
  if (rounds == nullptr || !rounds->open || rounds->items.size() != 2 || !loop.target().is(Syntax::Name) ||
      in.constructing() || in.frame().file->role != SourceFile::Role::Project)
    return;
  if (rounds->items.front().integer() && rounds->items.back().integer() && counts_by_one(loop.iterable()))
    RoundFinder(in, loop.target().name(), *rounds).visit(loop.body());
}

}  // namespace torchvet
