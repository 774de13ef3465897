#include "analyzers/program/entry_points.h"

#include <algorithm>
#include <set>

#include "analyzers/limits.h"
#include "analyzers/program/reach.h"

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
    bool calls = outline.marks.may_write(statement);
    walk(statement, [&](const Node& node) {
      calls |= node.is(Syntax::Call) && !is_one_of(spelling(node[0].final_name()), "get_logger getLogger TypeVar");
      return !calls && !node.is(Syntax::Function) && !node.is(Syntax::Class);
    });
    return calls;
  });
}

class Finder {
 public:
  Finder(Program& program, const SourceFile& file) : file_(file), outline_(file.outline()), reach_(program) {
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

  bool handles_tensors(const Node& function, const Node* type) {
    const bool derived = type != nullptr && (*type)[1].size > 0;
    if (derived && is_one_of(spelling(function.name()), "forward backward setup_context training_step")) return false;
    const auto turns_grad_off = [](const Node& decorator) {
      return is_one_of(spelling((decorator.is(Syntax::Call) ? decorator[0] : decorator).final_name()),
                       "no_grad inference_mode");
    };
    const std::string_view text = function.range.in(file_.text);
    if (std::ranges::any_of(function[0].children(), turns_grad_off) && !mentions_any(text, {"enable_grad"}))
      return false;
    if (!mentions_any(text, {"torch.", "Tensor", "F.", "nn.", "_(", ".data", ".weight", ".bias", "backward(", ".step(",
                             ".view(", "squeeze(", "dim=", ".permute(", ".expand", ".size(", ".chunk(", ".clone("})) {
      // It may still put together things that do.
      return type == nullptr && makes_writing_class(function) && ++factories_ <= Limits::kFactories;
    }
    return outline_.marks.may_write(function) ||
           (function.name() != "__init__"_sym && reach_.uses_writer(file_, function));
  }

  [[nodiscard]] bool makes_writing_class(const Node& function) const {
    bool found = false;
    walk(function.last(), [&](const Node& node) {
      const auto* bindings = node.is(Syntax::Name) ? outline_.globals().find(node.name()) : nullptr;
      found |= bindings != nullptr && bindings->front().statement->is(Syntax::Class) &&
               outline_.marks.may_write(*bindings->front().statement);
      return !found;
    });
    return found;
  }

  void add_class(const Node& type) {
    const Marks& marks = outline_.marks;
    const bool is_function = outline_.scope(type.last()).find("backward"_sym) != nullptr;
    if (is_function || marks.may_write(type) || marks.keeps_state(type) || reach_.uses_writer(file_, type))
      entries_.push_back({Kind::Class, &type});
    const auto calls = calls_.find(type.name());
    if (calls == calls_.end() || !marks.may_write(type)) return;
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
  Reach reach_;
  std::size_t factories_ = 0;
  std::unordered_map<Symbol, std::vector<const Node*>> calls_;
  std::vector<EntryPoint> entries_;
  std::vector<EntryPoint> functions_;
};

}  // namespace

bool is_static(const Node& expression, const Outline& outline) {
  if (expression.is(Syntax::Starred) || expression.is(Syntax::DoubleStarred)) return false;
  if (expression.is(Syntax::Name)) {
    const auto* bindings = outline.globals().find(expression.name());
    return bindings != nullptr && !bindings->front().statement->is(Syntax::Assign);
  }
  return std::ranges::all_of(expression.children(), [&](const Node& part) { return is_static(part, outline); });
}

std::vector<EntryPoint> find_entry_points(Program& program, const SourceFile& file) {
  if (!mentions_any(file.text, {"torch", "nn.", "def forward", "backward(", "Tensor"})) return {};
  return Finder(program, file).find();
}

}  // namespace torchvet
