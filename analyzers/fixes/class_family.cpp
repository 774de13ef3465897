#include "analyzers/fixes/class_family.h"

#include "grammar/views.h"

namespace torchvet {
namespace {

bool derives_from(const Node& type, const Node& base) {
  return std::ranges::count(ast::Class(type).bases(), base.name(), &Node::final_name) > 0;
}

/// `type` and the classes that steps of `is_next` lead to.
template <class Test>
std::vector<const Node*> closure(const Node& type, const std::vector<const Node*>& classes, const Test& is_next) {
  std::vector<const Node*> found{&type};
  for (std::size_t index = 0; index < found.size(); ++index) {
    for (const Node* other : classes) {
      if (is_next(*found[index], *other) && std::ranges::count(found, other) == 0) found.push_back(other);
    }
  }
  return found;
}

}  // namespace

ClassFamily::ClassFamily(const SourceFile& file, const Node* type) {
  const Tree& tree = file.outline().tree;
  if (type == nullptr) {
    add(tree.root(), tree);
    return;
  }
  std::vector<const Node*> classes;
  walk(tree.root(), [&](const Node& node) {
    if (node.is(Syntax::Class)) classes.push_back(&node);
    return !ast::is_expression(node);
  });
  const auto below =
      closure(*type, classes, [](const Node& one, const Node& other) { return derives_from(other, one); });
  const auto above = closure(*type, classes, derives_from);
  has_subclass_ = below.size() > 1;
  for (const Node* other : below) add(*other, tree);
  for (const Node* other : std::span(above).subspan(1)) add(*other, tree);
}

void ClassFamily::add(const Node& root, const Tree& tree) {
  walk(root, [&](const Node& node) {
    if (node.is(Syntax::Function)) ++definitions_[node.name()];
    const ast::Nodes arguments = node.is(Syntax::Call) ? ast::Call(node).arguments() : ast::Nodes{};
    const bool registers = arguments.size() > 1 && arguments[0].is(Syntax::String) &&
                           is_one_of(spelling(ast::Call(node).name()), "register_buffer register_parameter add_module");
    if (registers) assignments_[intern(tree.strings[arguments[0].value])].push_back(&arguments[1]);
    if (!ast::is_plain_assignment(node)) return true;
    const ast::Assignment assignment(node);
    const ast::Nodes members = root.is(Syntax::Class) ? ast::Class(root).body().children() : ast::Nodes{};
    for (const Node& targets : assignment.targets()) {
      for (const Node& target : targets.is(Syntax::Tuple) ? targets.children() : std::span(&targets, 1)) {
        const bool is_in_class_body =
            target.is(Syntax::Name) && !members.empty() && &node >= &members.front() && &node <= &members.back();
        if (target.is(Syntax::Attribute) || is_in_class_body)
          assignments_[target.name()].push_back(&assignment.value());
      }
    }
    return true;
  });
}

std::span<const Node* const> ClassFamily::assignments(Symbol name) const {
  const auto found = assignments_.find(name);
  return found != assignments_.end() ? std::span<const Node* const>(found->second) : std::span<const Node* const>();
}

int ClassFamily::definitions(Symbol name) const {
  const auto found = definitions_.find(name);
  return found != definitions_.end() ? found->second : 0;
}

}  // namespace torchvet
