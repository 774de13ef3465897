#include "analyzers/semantic/qualified_names.h"

#include "analyzers/limits.h"
#include "analyzers/program/program.h"
#include "analyzers/semantic/torch_api.h"
#include "grammar/views.h"

namespace torchvet {
namespace {

using Kind = QualifiedName::Kind;

Symbol within(Symbol scope, Symbol name) { return scope == Symbol::Empty ? name : joined(scope, name); }

Symbol imported_path(const Node& import, const Node& alias) {
  if (import.is(Syntax::ImportFrom) && spelling(import.name()).ends_with('.'))
    return intern(std::string(spelling(import.name())).append(spelling(alias.name())));
  if (import.is(Syntax::ImportFrom)) return joined(import.name(), alias.name());
  return ast::Alias(alias).new_name().present() ? alias.name() : bound_name(import, alias);
}

}  // namespace

std::vector<PathReading> readings_of(std::string_view path) {
  if (is_never_read(cut(path, '.').first)) return {};
  const std::size_t dots = std::min(path.size(), path.find_first_not_of('.'));
  std::vector<PathReading> readings;
  for (auto dot = path.rfind('.'); dot != std::string_view::npos && dot >= dots; dot = path.rfind('.', dot - 1))
    readings.push_back({path.substr(0, dot), cut(path.substr(dot + 1), '.').first});
  if (dots > 0) readings.push_back({path.substr(0, dots), cut(path.substr(dots), '.').first});
  else if (readings.empty()) readings.push_back({path, ""});
  return readings;
}

class QualifiedNames::Resolver {
 public:
  explicit Resolver(QualifiedNames& names) : names_(names) {}

  void resolve_module(const Node& root) {
    declare(root, Symbol::Empty);
    visit(root, Symbol::Empty);
  }

 private:
  void bind(Symbol name, QualifiedName meaning) {
    const auto old = visible_.find(name);
    shadowed_.emplace_back(name, old == visible_.end() ? std::nullopt : std::optional(old->second));
    visible_[name] = meaning;
  }

  void declare_targets(const Node& target, Symbol scope) {
    walk(target, [&](const Node& part) {
      if (part.is(Syntax::Name))
        bind(part.name(), scope == Symbol::Empty ? QualifiedName{Kind::Own, part.name()} : QualifiedName{});
      return part.is(Syntax::Tuple) || part.is(Syntax::List) || part.is(Syntax::Starred);
    });
  }

  void declare_import(const Node& import) {
    for (const Node& alias : import.children()) {
      if (alias.name() == "*"_sym) {
        star_modules_.push_back(import.name());
      } else {
        const QualifiedName meaning{Kind::Imported, imported_path(import, alias)};
        bind(bound_name(import, alias), meaning);
        set(alias, meaning);
      }
    }
  }

  /// Notes the names that the body of a module or a function binds.
  void declare(const Node& body, Symbol scope) {
    std::vector<const Node*> imports;
    walk(body, [&](const Node& node) {
      if (ast::is_definition(node)) {
        bind(node.name(), {Kind::Own, within(scope, node.name())});
      } else if (ast::is_import(node)) {
        imports.push_back(&node);
      } else if (node.is(Syntax::Assign) || node.is(Syntax::Annotated)) {
        for (const Node& target : ast::Assignment(node).targets()) declare_targets(target, scope);
      } else if (node.is(Syntax::For)) {
        declare_targets(ast::For(node).target(), scope);
      } else if (node.is(Syntax::WithItem)) {
        declare_targets(ast::WithItem(node).target(), scope);
      }
      return !ast::is_expression(node) && !ast::is_definition(node);
    });
    // The first import of a name says more than a fallback, such as `torch = None`.
    for (auto import = imports.rbegin(); import != imports.rend(); ++import) declare_import(**import);
  }

  [[nodiscard]] QualifiedName look_up(Symbol name) const {
    if (const auto found = visible_.find(name); found != visible_.end()) return found->second;
    for (const Symbol module : star_modules_) {
      if (is_torch_api(joined(module, name))) return {Kind::Imported, joined(module, name)};
    }
    const Symbol usual = usual_import(name);
    return usual != Symbol::Empty ? QualifiedName{Kind::Imported, usual} : QualifiedName{Kind::Unbound, name};
  }

  [[nodiscard]] QualifiedName attribute(const Node& node) const {
    const Node& object = ast::Attribute(node).object();
    const QualifiedName owner = names_.of(object);
    if (owner.kind != Kind::Unknown && spelling(owner.path).size() < Limits::kLongestPath)
      return {owner.kind, joined(owner.path, node.name())};
    const bool is_member =
        object.is(Syntax::Name) && object.name() == self_.name && std::ranges::count(self_.methods, node.name()) > 0;
    return is_member ? QualifiedName{Kind::Own, joined(self_.type, node.name())} : QualifiedName{};
  }

  void set(const Node& node, QualifiedName meaning) {
    names_.kinds_[names_.tree_.index(node)] = meaning.kind;
    names_.paths_[names_.tree_.index(node)] = meaning.path;
  }

  void visit_function(const Node& node, Symbol path) {
    const ast::Function function(node);
    for (const Node& header : ast::header_of(node)) visit(header, path);
    const std::size_t outer = shadowed_.size();
    for (const Node& parameter : function.parameters()) bind(parameter.name(), {});
    declare(function.body(), path);
    visit(function.body(), path);
    for (; shadowed_.size() > outer; shadowed_.pop_back()) {
      const auto& [name, old] = shadowed_.back();
      if (old) visible_[name] = *old;
      else visible_.erase(name);
    }
  }

  void visit_class(const Node& node, Symbol path) {
    const ast::Class type(node);
    for (const Node& header : ast::header_of(node)) visit(header, path);
    const Self outer = std::exchange(self_, {.type = path});
    for (const Node& member : type.body().children()) {
      if (member.is(Syntax::Function)) self_.methods.push_back(member.name());
    }
    for (const Node& member : type.body().children()) {
      const bool takes_self = member.is(Syntax::Function) && !ast::Function(member).parameters().empty() &&
                              !ast::Function(member).has_decorator("staticmethod"_sym);
      self_.name = takes_self ? ast::Function(member).parameters().front().name() : Symbol::Empty;
      visit(member, path);
    }
    self_ = outer;
  }

  /// After `act = torch.relu`, `act` stands for that too.
  void note_alias(const ast::Assignment& assignment, Symbol scope) {
    const QualifiedName meaning = names_.of(assignment.value());
    const bool is_in_class = scope != Symbol::Empty && scope == self_.type;
    if (assignment.target().is(Syntax::Name) && !is_in_class && is_torch_api(meaning.imported()))
      bind(assignment.target().name(), meaning);
  }

  void visit(const Node& node, Symbol scope) {
    if (ast::is_definition(node)) {
      const Symbol path = within(scope, node.name());
      set(node, {Kind::Own, path});
      return node.is(Syntax::Class) ? visit_class(node, path) : visit_function(node, path);
    }
    if (node.is(Syntax::Lambda)) return visit_function(node, scope);
    if (node.is(Syntax::Name)) return set(node, look_up(node.name()));
    if (ast::is_import(node)) return;
    for (const Node& child : node.children()) visit(child, scope);
    if (node.is(Syntax::Attribute)) set(node, attribute(node));
    if (node.is(Syntax::Assign)) note_alias(ast::Assignment(node), scope);
  }

  /// The first parameter of the method that is being read, and the methods that its class defines.
  struct Self {
    Symbol type = Symbol::Empty;
    Symbol name = Symbol::Empty;
    std::vector<Symbol> methods;
  };

  QualifiedNames& names_;
  FlatMap<Symbol, QualifiedName> visible_;
  /// What each name meant before it was bound, to restore when its function ends.
  std::vector<std::pair<Symbol, std::optional<QualifiedName>>> shadowed_;
  std::vector<Symbol> star_modules_;
  Self self_;
};

QualifiedNames::QualifiedNames(const Outline& outline)
    : tree_(outline.tree), kinds_(tree_.nodes.size()), paths_(tree_.nodes.size()) {
  Resolver(*this).resolve_module(tree_.root());
}

}  // namespace torchvet
