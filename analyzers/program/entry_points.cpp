#include "analyzers/program/entry_points.h"

#include <algorithm>
#include <set>

#include "analyzers/limits.h"

namespace torchvet {
namespace {

using Kind = EntryPoint::Kind;

bool mentions_any(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return text.find(word) != std::string_view::npos; });
}

/// Whether the top level does more than define things.
bool is_script(const Outline& outline) {
  return std::ranges::any_of(outline.tree.root().children(), [&](const Node& statement) {
    if (statement.is(Syntax::Function) || statement.is(Syntax::Class)) return false;
    bool calls = outline.may_write(statement);
    walk(statement, [&](const Node& node) {
      calls |= node.is(Syntax::Call) && !is_one_of(spelling(node[0].final_name()), "get_logger getLogger TypeVar");
      return !calls && !node.is(Syntax::Function) && !node.is(Syntax::Class);
    });
    return calls;
  });
}

class Finder {
 public:
  explicit Finder(const SourceFile& file) : file_(file), outline_(file.outline()) {
    for (const Node& node : outline_.tree.nodes) {
      if (node.is(Syntax::Call)) calls_[node[0].final_name()].push_back(&node);
    }
  }

  std::vector<EntryPoint> find() && {
    if (is_script(outline_)) entries_.push_back({Kind::Script});
    visit(outline_.tree.root(), nullptr, false);
    // What nothing here calls comes first, since its run gives the others their real arguments and grad mode.
    std::ranges::stable_partition(functions_,
                                  [&](const EntryPoint& entry) { return !calls_.contains(entry.function->name()); });
    entries_.insert(entries_.end(), functions_.begin(), functions_.end());
    return std::move(entries_);
  }

 private:
  void visit(const Node& body, const Node* type, bool local) {
    walk(body, [&](const Node& node) {
      if (node.is(Syntax::Class)) {
        if (node[1].size > 0) add_class(node);
        visit(node.last(), &node, local);
      } else if (node.is(Syntax::Function)) {
        if (!local && handles_tensors(node, type)) functions_.push_back({Kind::Function, type, &node});
        visit(node.last(), nullptr, true);
      }
      return node.kind >= Syntax::Block && !node.is(Syntax::Class) && !node.is(Syntax::Function);
    });
  }

  [[nodiscard]] bool handles_tensors(const Node& function, const Node* type) const {
    const std::string_view name = spelling(function.name());
    if (type != nullptr && (*type)[1].size > 0 && is_one_of(name, "forward backward setup_context training_step"))
      return false;
    if (name == "__init__" && !outline_.may_write(function)) return false;
    if (outline_.may_write(function)) return true;
    // The write may be in something that it imports.
    bool imports = false;
    walk(function.last(), [&](const Node& node) {
      const auto* bindings = node.is(Syntax::Call) && node[0].is(Syntax::Name)
                                 ? outline_.scope(outline_.tree.root()).find(node[0].name())
                                 : nullptr;
      imports |= bindings != nullptr && bindings->front().alias != nullptr;
      return !imports;
    });
    return imports && mentions_any(function.range.in(file_.text), {"torch.", "Tensor", "F."});
  }

  void add_class(const Node& type) {
    entries_.push_back({Kind::Class, &type});
    const auto calls = calls_.find(type.name());
    if (calls == calls_.end() || !outline_.may_write(type)) return;
    std::set<std::string> seen;
    for (const Node* call : calls->second) {
      std::string options;
      for (const Node& argument : call->children().subspan(1)) {
        const Node& value = argument.is(Syntax::Keyword) ? argument[0] : argument;
        if (!value.is(Syntax::Integer) && is_static(value, outline_))
          options.append(argument.range.in(file_.text)).append(",");
      }
      if (!options.empty() && seen.size() < Limits::kCallSites && seen.insert(options).second)
        entries_.push_back({Kind::Class, &type, nullptr, call});
    }
  }

  const SourceFile& file_;
  const Outline& outline_;
  std::unordered_map<Symbol, std::vector<const Node*>> calls_;
  std::vector<EntryPoint> entries_;
  std::vector<EntryPoint> functions_;
};

}  // namespace

bool is_static(const Node& expression, const Outline& outline) {
  if (expression.is(Syntax::Starred) || expression.is(Syntax::DoubleStarred)) return false;
  if (expression.is(Syntax::Name)) {
    const auto* bindings = outline.scope(outline.tree.root()).find(expression.name());
    return bindings != nullptr && !bindings->front().statement->is(Syntax::Assign);
  }
  return std::ranges::all_of(expression.children(), [&](const Node& part) { return is_static(part, outline); });
}

std::vector<EntryPoint> find_entry_points(const SourceFile& file) {
  if (!mentions_any(file.text, {"torch", "nn.", "def forward", "backward(", "Tensor"})) return {};
  return Finder(file).find();
}

}  // namespace torchvet
