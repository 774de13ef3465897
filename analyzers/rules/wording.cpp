#include "analyzers/rules/wording.h"

#include "analyzers/fixes/editor.h"
#include "analyzers/fixes/surroundings.h"
#include "analyzers/torch/op_table.h"
#include "grammar/views.h"

namespace torchvet {
namespace {

using Kind = Write::Kind;

std::string text_of(const Site& site, const Node& node) { return std::string(node.range.in(site.file->text)); }

const Node* out_argument(const Node& call) { return keyword_of(call, "out"_sym); }

const Node* target_node(const Write& write) {
  if (write.kind == Kind::Internal || write.kind == Kind::Optimizer) return nullptr;
  const Node* node = user_site(*write.site).node;
  // A layer within a container is not written where the container is called.
  if (write.site->file->role == SourceFile::Role::Model && write.kind != Kind::Explicit) return nullptr;
  if (node->is(Syntax::Call)) {
    if (const Node* out = out_argument(*node)) return out;
    const ast::Call call(*node);
    if (spelling(write.op).starts_with("Tensor.") && call.receiver() != nullptr &&
        call.receiver()->final_name() != "Tensor"_sym && !spelling(call.name()).starts_with("_foreach"))
      return call.receiver();
    if (call.arguments().empty() || call.callee().is(Syntax::Subscript)) return nullptr;
    return call.arguments().front().is(Syntax::Call) ? nullptr : &call.arguments().front();
  }
  if (ast::is_assignment(*node)) node = &ast::Assignment(*node).target();
  return node->is(Syntax::Subscript) ? &ast::Subscript(*node).object() : node;
}

std::string augmented_help(const Site& site) {
  const Node& statement = *site.node;
  const std::string target = text_of(site, ast::Assignment(statement).target());
  const std::string value = as_operand(*site.file, ast::Assignment(statement).value(), statement.op);
  const std::string rewritten = target + " = " + target + " " + std::string(spelling(statement.op)) + " ";
  if (!is_short(target)) return "compute a new tensor instead of using `" + std::string(spelling(statement.op)) + "=`";
  return "write `" + rewritten + (is_short(value) ? value : "...") + "`";
}

}  // namespace

const Site& user_site(const Site& site) {
  const Site* at = &site;
  while (at->file->role == SourceFile::Role::Model && at->caller != nullptr) at = at->caller;
  return *at;
}

bool is_short(std::string_view text) {
  return text.size() <= 60 && text.find_first_of("\r\n`") == std::string_view::npos;
}

std::string quoted(Symbol name) { return "`" + std::string(last_name(name)) + "`"; }

std::string counted(std::size_t count, std::string_view noun) {
  return std::to_string(count) + " " + std::string(noun) + (count == 1 ? "" : "s");
}

std::string target_name(const Write& write) {
  const Node* node = target_node(write);
  const std::string text = node != nullptr ? text_of(user_site(*write.site), *node) : "\n";
  if (is_short(text)) return "`" + text + "`";
  if (write.kind == Kind::Requested) return "the input of " + quoted(write.op);
  return write.target->parameter ? "a parameter" : "a tensor";
}

std::string out_of_place_help(const Write& write) {
  const Node& node = *write.site->node;
  if (write.kind == Kind::Optimizer)
    return "run every backward that needs these parameters before this update, or compute that loss again after it";
  if (write.through_array) return "write to a `.copy()` of the array, which shares its memory with the tensor";
  if (write.kind == Kind::Requested) return "pass `inplace=False` to " + quoted(write.op);
  if (write.kind == Kind::Internal)
    return quoted(write.op) + " changes this tensor when it runs; use a `.clone()` of it in the earlier op";
  if (write.target->through_data || write.kind == Kind::Reassigned)
    return "compute a new tensor, or make this change after backward";
  if (write.site->file->role != SourceFile::Role::Model) {
    // A Module refuses a plain tensor in a parameter's place.
    if (node.is(Syntax::Augmented) && ast::Assignment(node).target().is(Syntax::Attribute) && write.target->parameter)
      return "compute a new tensor, and keep it in a local variable";
    if (node.is(Syntax::Augmented) && !ast::Assignment(node).target().is(Syntax::Subscript))
      return augmented_help(*write.site);
    if (node.is(Syntax::Call) && out_argument(node) != nullptr) return "drop `out=` and use the result";
    const std::string_view op = last_name(write.op);
    if (node.is(Syntax::Call) && has_plain_form(write.op)) {
      return "call `" + std::string(op.substr(0, op.size() - 1)) + "` instead of `" + std::string(op) +
             "`, and use its result";
    }
  }
  return "write to a `.clone()` of " + target_name(write) + ", or build a new tensor";
}

std::string write_label(const Write& write) {
  if (write.kind == Kind::Optimizer) return "updates the parameters in place";
  if (write.kind == Kind::Reassigned) return "`.data` is replaced";
  return write.kind == Kind::Explicit ? "written in place" : quoted(write.op) + " writes in place";
}

std::vector<Report::Note> write_notes(const Write& write) {
  if (write.layer == nullptr) return {};
  return {{write.layer, "the " + quoted(write.op) + " that writes is made here"}};
}

std::vector<Report::Note> stale_notes(const Saved& saved, const Write& write, const Backward& backward,
                                      std::string outcome) {
  static constexpr std::array kRoles{"its input", "its result", "its own parameter or buffer"};
  std::vector<Report::Note> notes = write_notes(write);
  const std::string who = saved.op == "indexing"_sym ? "indexing saves its index"
                                                     : (saved.op == Symbol::Empty ? "this call" : quoted(saved.op)) +
                                                           " saves " + kRoles[static_cast<std::size_t>(saved.role)];
  notes.insert(notes.begin(), {saved.site, who + " for backward"});
  if (!backward.assumed) notes.push_back({backward.site, std::move(outcome)});
  return notes;
}

Symbol plain_form(Symbol in_place) {
  const std::string_view name = spelling(in_place);
  return name.ends_with('_') ? intern(name.substr(0, name.size() - 1)) : Symbol::Empty;
}

bool has_plain_form(Symbol in_place) {
  const Op* op = find_op(plain_form(in_place));
  // `gt_` keeps the dtype of its tensor, and `gt` does not.
  return op != nullptr && !is_one_of(last_name(in_place), "bernoulli_ normal_ fill_") &&
         std::ranges::count(op->cases.front().outputs, DType::Bool, &OpCase::Output::dtype) == 0;
}

bool has_refused_write(const Storage& storage) {
  return std::ranges::any_of(storage.writes, [](const Write* write) {
    return write->target->view != View::Plain && write->tracked && write->node != nullptr;
  });
}

bool changes_history(const Write& write) {
  return write.tracked && (write.target->requires_grad() || (write.source.needed() && !write.target->is_integral()));
}

bool shares_storage(Value value, const Storage* storage) {
  const auto is_there = [&](Value part) {
    return part.settled().is<Tensor>() && part.settled().as<Tensor>()->storage == storage;
  };
  const auto* sequence = value.settled().as<Sequence>();
  return sequence != nullptr ? std::ranges::any_of(sequence->items, is_there) : is_there(value);
}

bool is_made_up(const Application& application) { return application.site->node->is(Syntax::Class); }

bool is_module_state(const Tensor& tensor) { return tensor.storage->parameter != nullptr || tensor.storage->is_buffer; }

bool is_constant_input(const Application& application, const Tensor& tensor) {
  if (tensor.storage->unknown == nullptr) return false;
  const auto* gradients = application.returned.as<Sequence>();
  const Vector<Value>& inputs = application.inputs.positional;
  for (std::size_t index = 0; gradients != nullptr && index < std::min(inputs.size(), gradients->items.size());
       ++index) {
    if (shares_storage(inputs[index], tensor.storage)) return gradients->items[index].is_none();
  }
  return false;
}

bool is_first_write(const Vector<const Write*>& writes, const Write& write) {
  return std::ranges::none_of(writes, [&](const Write* other) {
    return other->time < write.time && other->target->storage == write.target->storage &&
           other->kind != Kind::Reassigned && other->kind != Kind::Internal;
  });
}

const Tensor* output_among(const Application& application, const Application::Stored& stored) {
  for (const Value value : stored.values) {
    const auto* tensor = value.settled().as<Tensor>();
    if (tensor != nullptr &&
        std::ranges::find(application.differentiable, &tensor->owner()) != application.differentiable.end())
      return tensor;
  }
  return nullptr;
}

}  // namespace torchvet
