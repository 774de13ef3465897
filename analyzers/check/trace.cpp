#include "analyzers/check/trace.h"

#include <set>

#include "analyzers/limits.h"
#include "analyzers/rules/wording.h"
#include "analyzers/torch/torch.h"
#include "grammar/views.h"

namespace torchvet {
namespace {

std::string describe_tensor(const Tensor& tensor) {
  const Gradient gradient = tensor.owner().gradient;
  std::string text = tensor.parameter ? "a parameter" : (tensor.base != nullptr ? "a view" : "a tensor");
  if (tensor.is_integral()) text += tensor.dtype == DType::Bool ? " of booleans" : " of integers";
  if (tensor.device != Device::Shared) text += tensor.on_host() ? " on the host" : " on a device that is not known";
  if (tensor.storage->output_of != nullptr) text += ", made in a capture";
  if (tensor.through_data) text += " from `.data`";
  if (tensor.expanded != 0) text += ", expanded";
  if (tensor.view != View::Plain) text += ", protected";
  text += gradient.certain ? ", requires grad" : (gradient.needed() ? ", assumed to require grad" : ", needs no grad");
  const Saved* saved = tensor.storage->last_save;
  return text + (saved == nullptr ? ", saved by no op that is known"
                                  : ", last saved by " + quoted(saved->op) + " at " + describe_site(*saved->site));
}

std::string describe_unknown(const Unknown& unknown) {
  const std::string name = unknown.name == Symbol::Empty ? "" : " `" + std::string(spelling(unknown.name)) + "`";
  switch (unknown.origin) {
    case Unknown::Origin::Argument: return "the argument" + name;
    case Unknown::Origin::Option: return "the option" + name + ", whose value is not known";
    case Unknown::Origin::External: return "in a package that is not read:" + name;
    case Unknown::Origin::Plain: return "a value that is no tensor";
    case Unknown::Origin::Arithmetic: return "computed from values that are not known";
    case Unknown::Origin::Result:
      return "the result of a call at " + describe_site(*unknown.unfollowed.site) + " that was not followed, because " +
             (unknown.parent != nullptr ? "it calls what is " + describe_unknown(*unknown.parent)
                                        : unknown.unfollowed.reason);
    default:
      return "the part" + name + " of " +
             (unknown.parent != nullptr ? "what is " + describe_unknown(*unknown.parent)
                                        : "an object, where it was not seen being set");
  }
}

std::string describe_value(Value value) {
  if (const auto* tensor = value.as<Tensor>())
    return describe_tensor(*tensor) +
           (tensor->storage->unknown != nullptr ? "; it is " + describe_unknown(*tensor->storage->unknown) : "");
  if (const auto* unknown = value.as<Unknown>())
    return "unknown: " + describe_unknown(*unknown) +
           (unknown->origin == Unknown::Origin::Argument ? ", which nothing has shown to be a tensor" : "");
  if (const auto* instance = value.as<Instance>()) return "an instance of " + quoted(instance->type->name);
  return value.is_none() ? "None" : (value.is_constant() ? "a constant" : "not a tensor");
}

/// The value of `a` or `a.b.c`, where looking does not run anything.
Value peek(const Frame& frame, const Node& node) {
  if (node.is(Syntax::Name)) return frame.locals.get(node.name());
  const auto* instance = node.is(Syntax::Attribute) ? peek(frame, ast::object_of(node)).as<Instance>() : nullptr;
  return instance != nullptr ? instance->attributes.get(node.name()) : Value{};
}

std::string describe_entry(const SourceFile& home, const EntryPoint& entry) {
  if (entry.kind == EntryPoint::Kind::Script) return "the top level of " + home.path;
  std::string name = entry.type != nullptr ? std::string(spelling(entry.type->name())) : "";
  if (entry.function != nullptr)
    name.append(name.empty() ? "" : ".")
        .append(entry.function->is(Syntax::Lambda) ? "lambda" : spelling(entry.function->name()));
  return "`" + name + "` at " + describe_site({&home, entry.function != nullptr ? entry.function : entry.type}) +
         (entry.construction != nullptr
              ? ", built as at " + describe_site({entry.builder != nullptr ? entry.builder : &home, entry.construction})
              : "");
}

}  // namespace

std::string describe_site(const Site& site) {
  const Site& shown = user_site(site);
  return shown.file->path + ":" + std::to_string(LineIndex(shown.file->text).position(shown.node->range.begin).row);
}

Trace::Trace(const SourceFile& file, std::uint32_t row) : Probe(file) {
  const LineIndex lines(file.text);
  if (row == 0 || row > lines.rows()) return;
  const Range line = lines.line(row);
  walk(file.outline().tree.root(), [&](const Node& node) {
    if (node.is(Syntax::Group)) return true;
    if (ast::is_expression(node) || node.range.begin > line.end || node.range.end <= line.begin) return false;
    if (is_statement(node)) statement = &node;
    return true;
  });
  // A row within a block, but on none of its statements, is blank or a comment.
  const auto is_later = [&](const Node& child) {
    return !child.is(Syntax::Block) || child.size == 0 || child.range.begin > line.begin;
  };
  if (statement != nullptr && !std::ranges::all_of(statement->children(), is_later)) statement = nullptr;
}

bool Trace::covers(const Node& node) const {
  return file.outline().tree.holds(node) && statement->range.contains(node.range);
}

void Trace::note(const SourceFile& home, const EntryPoint& entry, const std::string& remark) {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string>& known = remarks_[describe_entry(home, entry)];
  const bool is_visit = remark.starts_with("reached");
  if ((!is_visit || known.size() < Limits::kTracedVisits) && std::ranges::find(known, remark) == known.end())
    known.push_back(remark);
}

void Trace::note_silenced(const Finding& finding) {
  if (finding.place.file == &file && statement->range.contains(finding.place.range))
    silenced_.append(finding.code).append(" is found here, but a setting, a flag or a comment turns it off.\n");
}

void Trace::observe(const SourceFile& home, const EntryPoint& entry, Torch& torch) {
  const Frame& frame = torch.in.frame();
  const Books& books = torch.books;
  std::string remark = books.grad_mode ? "reached" : "reached with grad mode off";
  if (books.capture != nullptr) remark += ", in the capture at " + describe_site(*books.capture->site);
  for (const Site* site = frame.caller; site != nullptr; site = site->caller) {
    if (site->file->role != SourceFile::Role::Model && !site->node->is(Syntax::Class) &&
        !site->node->is(Syntax::Function))
      remark += "\n    called from " + describe_site(*site);
  }
  std::set<std::string_view> seen;
  walk(*statement, [&](const Node& node) {
    const Value value = peek(frame, node);
    const std::string_view text = node.range.in(file.text);
    if (!value.missing() && text != "self" && seen.insert(text).second)
      remark.append("\n    `").append(text).append("`: ").append(describe_value(value));
    return value.missing() && !node.is(Syntax::Block);
  });
  note(home, entry, remark);
}

std::string Trace::text() const {
  if (remarks_.empty()) {
    return "No run reached this line. A function is run by itself only if it can reach a write or a capture,\n"
           "and shows that it handles tensors (an annotation will do). A branch may also be ruled out by the\n"
           "values that were known.\n";
  }
  std::string text;
  for (const auto& [entry, remarks] : remarks_) {
    text += "From " + entry + ":\n";
    for (const std::string& remark : remarks) text += "  " + remark + "\n";
  }
  return text + silenced_;
}

}  // namespace torchvet
