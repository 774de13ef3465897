#include "analyzers/program/entry_points.h"

#include <algorithm>
#include <set>

#include "analyzers/limits.h"
#include "analyzers/program/notebook.h"
#include "analyzers/program/reach.h"

namespace torchvet {
namespace {

using Kind = EntryPoint::Kind;

bool turns_grad_off(const Node& manager) {
  return is_one_of(spelling(manager.uncalled().final_name()), "no_grad inference_mode");
}

/// Whether a function's name says that nobody trains through it, and its body does not say otherwise.
bool is_for_inference(const Node& function, std::string_view text) {
  return has_word(
             function.name(),
             "inference infer predict generate evaluate eval validate validation test beam preprocess postprocess nms "
             "visualize plot export") &&
         !mentions(function.range.in(text), {"backward(", "grad(", "loss"});
}

/// Whether a top-level statement does more than define something.
bool does_work(const Node& statement, const Outline& outline) {
  if (statement.is(Syntax::Function) || statement.is(Syntax::Class)) return false;
  bool calls = outline.marks.may_write(statement);
  walk(statement, [&](const Node& node) {
    calls |= node.is(Syntax::Call) && !is_one_of(spelling(node[0].final_name()), "get_logger getLogger TypeVar");
    return !calls && !node.is(Syntax::Function) && !node.is(Syntax::Class);
  });
  return calls;
}

class Finder {
 public:
  Finder(Program& program, const SourceFile& file) : file_(file), outline_(file.outline()), reach_(program) {
    for (const Node& node : outline_.tree.nodes) {
      if (node.is(Syntax::Call)) calls_[node[0].final_name()].push_back(&node);
    }
  }

  std::vector<EntryPoint> find() && {
    if (file_.language == Language::Python) add_scripts();
    visit(outline_.tree.root(), nullptr, false);
    // What nothing here calls comes first, since its run gives the others their real arguments and grad mode.
    std::ranges::stable_partition(functions_,
                                  [&](const EntryPoint& entry) { return !calls_.contains(entry.function->name()); });
    // No gradient reaches the helpers of a file that handles images as files hold them.
    if (!functions_.empty() && mentions(file_.text, {"import PIL", "from PIL"}) &&
        !mentions(file_.text, {"def forward"})) {
      for (EntryPoint& entry : functions_) entry.given_data = true;
    }
    if (file_.language == Language::Cpp) {
      entries_.clear();
      std::ranges::stable_partition(functions_,
                                    [](const EntryPoint& entry) { return entry.function->name() == "main"_sym; });
    }
    entries_.insert(entries_.end(), functions_.begin(), functions_.end());
    entries_.insert(entries_.end(), marked_.begin(), marked_.end());
    for (EntryPoint& entry : entries_) {
      if (entry.kind != Kind::Script) entry.module = module_of(entry.type != nullptr ? *entry.type : *entry.function);
    }
    return std::move(entries_);
  }

 private:
  [[nodiscard]] std::size_t module_of(const Node& node) const {
    return outline_.notebook != nullptr ? outline_.notebook->module_at(node.range.begin) : 0;
  }

  void add_scripts() {
    std::set<std::size_t> modules;
    for (const Node* statement : top_level_statements(outline_)) {
      const std::size_t module = module_of(*statement);
      if (!modules.contains(module) && does_work(*statement, outline_)) modules.insert(module);
    }
    for (const std::size_t module : modules) entries_.push_back({.kind = Kind::Script, .module = module});
  }

  void visit(const Node& body, const Node* type, bool local) {
    walk(body, [&](const Node& node) {
      if (node.is(Syntax::Class)) {
        if (node[1].size > 0) add_class(node);
        visit(node.last(), &node, local);
      } else if (node.is(Syntax::Function)) {
        const bool is_root = type == nullptr && !calls_.contains(node.name()) && file_.language == Language::Python;
        if (!local && handles_tensors(node, type))
          functions_.push_back({.kind = Kind::Function, .type = type, .function = &node, .is_root = is_root});
        if (outline_.capturable.contains(&node))
          marked_.push_back({.kind = Kind::Function, .type = type, .function = &node, .marked = true});
        visit(node.last(), nullptr, true);
      }
      return node.kind >= Syntax::Block && !node.is(Syntax::Class) && !node.is(Syntax::Function);
    });
  }

  bool handles_tensors(const Node& function, const Node* type) {
    if (file_.language == Language::Cpp)
      return function.name() != "__fields__"_sym && !outline_.capturable.contains(&function);
    if (outline_.marks.may_capture(function)) return true;
    const bool derived = type != nullptr && (*type)[1].size > 0;
    if (derived && is_one_of(spelling(function.name()), "forward backward setup_context training_step")) return false;
    const std::string_view text = function.range.in(file_.text);
    if (runs_without_grad(function, 0) && !mentions(text, {"enable_grad"})) return false;
    const bool writes = outline_.marks.may_write(function);
    const auto shows_tensors = [&] {
      return mentions(text, {"torch.", "Tensor", "F.", "nn.", "_(", ".data", ".weight", ".bias", "backward(", ".step(",
                             ".view(", "squeeze(", "dim=", ".permute(", ".expand", ".size(", ".chunk(", ".clone("});
    };
    if (type == nullptr && !calls_.contains(function.name()) && factories_ < Limits::kFactories &&
        makes_writing_class(function, 0))
      return ++factories_ > 0;
    const bool of_module = type != nullptr && outline_.scope(type->last()).find("forward"_sym) != nullptr;
    return (writes || function.name() != "__init__"_sym) && ((of_module && writes) || shows_tensors()) &&
           (writes || reach_.uses_writer(file_, function));
  }

  /// Whether it turns gradients off or is meant for inference, or this file only calls it from such code.
  [[nodiscard]] bool runs_without_grad(const Node& function, int depth) const {
    if (std::ranges::any_of(function[0].children(), turns_grad_off)) return true;
    const auto calls = calls_.find(function.name());
    if (calls == calls_.end()) return is_for_inference(function, file_.text);
    if (depth > 3 || calls->second.size() > 16) return false;
    const auto is_off = [&](const Node* node) {
      if (node->is(Syntax::With))
        return std::ranges::any_of(node->children().first(node->size - 1),
                                   [](const Node& item) { return turns_grad_off(item[0]); });
      return node->is(Syntax::Function) && node != &function && runs_without_grad(*node, depth + 1);
    };
    return std::ranges::all_of(calls->second, [&](const Node* call) {
      return std::ranges::any_of(enclosing(outline_.tree.root(), *call), is_off);
    });
  }

  [[nodiscard]] bool makes_writing_class(const Node& function, int depth) const {
    bool found = false;
    walk(function.last(), [&](const Node& node) {
      const auto* bindings = node.is(Syntax::Name) ? outline_.globals_at(node).find(node.name()) : nullptr;
      const Node* used = bindings != nullptr ? bindings->front().statement : nullptr;
      if (used != nullptr && used->is(Syntax::Class)) found |= outline_.marks.may_write(*used);
      if (used != nullptr && used->is(Syntax::Function) && depth == 0) found |= makes_writing_class(*used, 1);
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
  FlatMap<Symbol, std::vector<const Node*>> calls_;
  std::vector<EntryPoint> entries_;
  std::vector<EntryPoint> functions_;
  std::vector<EntryPoint> marked_;
};

}  // namespace

bool is_static(const Node& expression, const Outline& outline) {
  if (expression.is(Syntax::Starred) || expression.is(Syntax::DoubleStarred)) return false;
  if (expression.is(Syntax::Name)) {
    const auto* bindings = outline.globals_at(expression).find(expression.name());
    return bindings != nullptr && !bindings->front().statement->is(Syntax::Assign);
  }
  return std::ranges::all_of(expression.children(), [&](const Node& part) { return is_static(part, outline); });
}

std::vector<EntryPoint> find_entry_points(Program& program, const SourceFile& file) {
  if (file.language == Language::Python && !mentions(file.text, {"torch", "nn.", "def forward", "backward(", "Tensor"}))
    return {};
  return Finder(program, file).find();
}

}  // namespace torchvet
