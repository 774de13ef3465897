#include "analyzers/fixes/writes.h"

#include "analyzers/fixes/editor.h"
#include "analyzers/fixes/surroundings.h"
#include "analyzers/rules/wording.h"
#include "analyzers/torch/op_table.h"

namespace torchvet {
namespace {

using Kind = Write::Kind;

bool is_in_python_of(const Site* site, const Write& write) {
  return site != nullptr && site->file == user_site(*write.site).file && site->file->language == Language::Python;
}

/// The expression that a call or an operator was given as that argument of its op, or null.
const Node* operand_at(const Node& node, Symbol op, std::size_t position) {
  if (node.is(Syntax::Binary))
    return position > 1 ? nullptr : &node[last_name(op).starts_with("__r") ? 1 - position : position];
  if (node.is(Syntax::Augmented)) return position == 1 ? &node[1] : nullptr;
  if (!node.is(Syntax::Call)) return nullptr;
  const bool is_method = spelling(op).starts_with("Tensor.");
  const bool has_receiver = node[0].is(Syntax::Attribute) && spelling(node[0].name()) == last_name(op) &&
                            node[0][0].final_name() != "Tensor"_sym;
  if (is_method && !has_receiver) return nullptr;
  if (is_method && position == 0) return &node[0][0];
  const std::size_t count = position + (is_method ? 0 : 1);
  const auto is_special = [](const Node& argument) {
    return argument.kind >= Syntax::Tuple && argument.kind <= Syntax::Keyword;
  };
  if (count >= node.size || std::ranges::any_of(node.children().subspan(1, count), is_special)) return nullptr;
  return &node[count];
}

/// The variable or attribute that a write goes through, and the tensor in it.
struct Subject {
  const Node* name = nullptr;
  const Tensor* tensor = nullptr;
  bool whole = true;  ///< It is not indexed.
};

Subject subject_of(const Write& write) {
  const Node& node = *write.site->node;
  const Node* name = &node;
  if (node.is(Syntax::Call))
    name = keyword_of(node, "out"_sym) != nullptr ? keyword_of(node, "out"_sym) : operand_at(node, write.op, 0);
  else if (!node.is(Syntax::Subscript)) name = node.size > 0 && is_statement(node) ? &node[0] : nullptr;
  Subject subject{name, write.target};
  for (; subject.name != nullptr && subject.tensor != nullptr && subject.name->is(Syntax::Subscript);
       subject.whole = false) {
    subject.name = &(*subject.name)[0];
    subject.tensor = subject.whole && write.indexed != nullptr ? write.indexed : subject.tensor->viewed;
  }
  return subject.name != nullptr && subject.tensor != nullptr ? subject : Subject{};
}

/// Parts that are cut along one axis of one tensor are taken to be different parts.
bool are_apart(const Tensor& first, const Tensor& second) {
  for (const Tensor* one = &first; one != nullptr; one = one->viewed) {
    for (const Tensor* other = &second; other != nullptr && one->region.axis != 0; other = other->viewed) {
      if (one->viewed == other->viewed && one->region.axis == other->region.axis &&
          one->region.key != other->region.key)
        return true;
    }
  }
  return false;
}

/// Whether another tensor on the same elements is read afterwards, and so is meant to see the write.
bool is_seen_through_alias(const Write& write, const Tensor& subject) {
  for (const Tensor* other = write.target->storage->newest; other != nullptr; other = other->older) {
    // What is taken from the subject afterwards would come from its replacement.
    const Tensor* source = other;
    while (source->born > write.time && source->viewed != nullptr) source = source->viewed;
    if (other->read >= write.time && source != &subject && source != write.target && !are_apart(*other, subject))
      return true;
  }
  return false;
}

bool can_be_replaced(const Write& write, const Subject& subject, const Surroundings& code) {
  const Node& name = *subject.name;
  if (!is_dotted_name(name) || write.target->through_data || is_seen_through_alias(write, *subject.tensor))
    return false;
  // A tensor that is made without grad mode would have lost its history.
  if (!write.grad_mode && subject.tensor->requires_grad()) return false;
  if (!name.is(Syntax::Name))
    return !subject.tensor->parameter && !is_one_of(spelling(name.name()), "grad T mT real imag");
  // A function that returns nothing writes for its caller.
  if (code.is_parameter(name.name()) && !binds(*code.body, name.name(), {0, code.statement->range.begin}) &&
      !returns_within(*code.function, code.body->range))
    return false;
  return code.can_rebind(name.name()) && (code.is_mentioned_later(name) || code.statement->is(Syntax::Return));
}

/// Whether the code spells out the op that saves. What a layer or a variable stands for may differ in another run:
/// it may have hooks, return its input, or write to it.
bool is_named_op(const Saved& saved) {
  const Node& node = *saved.site->node;
  if (saved.site->file->role == SourceFile::Role::Model) return false;
  if (!node.is(Syntax::Call)) return true;
  const bool is_function = mentions(spelling(saved.op), {"."}) && !mentions(spelling(saved.op), {"dropout"});
  return is_function && spelling(node[0].final_name()) == last_name(saved.op) &&
         keyword_of(node, "inplace"_sym) == nullptr;
}

/// Whether `x += 1` is the first that anything sees of `x` since the op that saved it. With a tensor on the right,
/// `x + y` may have a wider dtype, as under autocast.
bool is_unobservable(const Write& write, const Saved* saved, const Surroundings& code) {
  const Node& name = (*code.statement)[0];
  const Node& operand = (*code.statement)[1];
  if (saved == nullptr || saved->role != Saved::Role::Result || !is_named_op(*saved) || !name.is(Syntax::Name) ||
      code.function == nullptr || write.target->base != nullptr || write.target->storage->writes.front() != &write ||
      !(operand.is(Syntax::Integer) || operand.is(Syntax::Float)))
    return false;
  const auto shares_it = [&](const Node& node) {
    const bool opens_scope = node.is(Syntax::Function) || node.is(Syntax::Lambda) || node.is(Syntax::Generator) ||
                             node.is(Syntax::Global) || node.is(Syntax::Nonlocal);
    return opens_scope && has_name(node, name.name());
  };
  const Node* earlier = code.statement;
  const Node* first = &(*code.parent_of(*code.statement))[0];
  while (earlier != first) {
    --earlier;
    if (has_name(*earlier, name.name())) break;
  }
  const bool assigns = (earlier->is(Syntax::Assign) && earlier->size == 2) || earlier->is(Syntax::Annotated);
  return assigns && (*earlier)[0].is(Syntax::Name) && &earlier->last() == saved->site->node &&
         find_all(*code.body, shares_it).empty();
}

/// Whether an operand that is a tensor in this run may be a number, which has no `clone`, in another.
bool may_be_number(const Node& operand, const SourceFile& file) {
  const Surroundings code(file, operand);
  const bool is_receiver = code.parent_of(operand)->is(Syntax::Attribute);
  return !is_receiver &&
         (operand.is(Syntax::Attribute) || (operand.is(Syntax::Name) && code.is_parameter(operand.name())));
}

MaybeFix turn_inplace_off(const Write& write) {
  const Site* asker = write.layer != nullptr ? write.layer : write.site;
  const Surroundings code(user_site(*write.site));
  const bool result_is_dropped = code.statement == nullptr || (code.statement->is(Syntax::Expression) &&
                                                               &(*code.statement)[0] == code.around.front());
  if (!is_in_python_of(asker, write) || !asker->node->is(Syntax::Call) || result_is_dropped) return std::nullopt;
  const Node* flag = keyword_of(*asker->node, "inplace"_sym);
  if (flag == nullptr && (*asker->node)[0].final_name() == intern(last_name(write.op))) flag = &asker->node->last();
  if (flag == nullptr || !flag->is(Syntax::True)) return std::nullopt;
  Editor editor(code.file);
  editor.replace(flag->range, "False");
  return std::move(editor).finish(Safety::Unsafe, "Pass `inplace=False` to " + quoted(write.op));
}

/// `gt_` keeps the dtype of its tensor, and `gt` does not.
bool has_plain_form(Symbol in_place, Symbol plain) {
  const Op* op = find_op(plain);
  return op != nullptr && !is_one_of(last_name(in_place), "bernoulli_ normal_ fill_") &&
         std::ranges::count(op->cases.front().outputs, DType::Bool, &OpCase::Output::dtype) == 0;
}

/// For `x.op_(...)`, where the op has a form without the underscore and nothing else needs `x` to change.
MaybeFix call_out_of_place(const Write& write, const Subject& subject, const Surroundings& code) {
  const Node& call = *write.site->node;
  const std::string_view op = spelling(write.op);
  const std::string plain(op.substr(0, op.size() - 1));
  if (!call.is(Syntax::Call) || !subject.whole || !op.ends_with('_') ||
      call[0].final_name() != intern(last_name(write.op)) || !call[0].is(Syntax::Attribute) ||
      !has_plain_form(write.op, intern(plain)) || (!write.grad_mode && write.target->requires_grad()) ||
      write.target->through_data || is_seen_through_alias(write, *subject.tensor))
    return std::nullopt;
  const Node& statement = *code.statement;
  const std::string name = code.text(*subject.name);
  Editor editor(code.file);
  if (statement.is(Syntax::Expression)) {
    if (&statement[0] != &call || !can_be_replaced(write, subject, code)) return std::nullopt;
    editor.replace({statement.range.begin, statement.range.begin}, name + " = ");
  } else {
    const bool takes_its_place = statement.is(Syntax::Assign) && code.text(statement[0]) == name;
    const bool is_done_with = subject.name->is(Syntax::Name) ? !code.is_mentioned_later(*subject.name) &&
                                                                   !code.is_carried_round(subject.name->name())
                                                             : !subject.name->is(Syntax::Attribute);
    if (!takes_its_place && !is_done_with) return std::nullopt;
  }
  editor.replace({call[0].range.end - 1, call[0].range.end}, "");
  return std::move(editor).finish(Safety::Unsafe, "Call " + quoted(intern(plain)) + " instead of " + quoted(write.op));
}

bool lies_within(const Saved* saved, const SourceFile& file, const Node& node) {
  for (const Site* site = saved != nullptr ? saved->site : nullptr; site != nullptr; site = site->caller) {
    if (site->file == &file && node.range.contains(site->node->range)) return true;
  }
  return false;
}

/// One clone serves all the rounds of a loop that neither assigns the name nor saves the tensor.
MaybeFix clone_before(const Subject& subject, const Saved* saved, const Surroundings& code) {
  const Node* anchor = code.statement;
  for (const Node* loop = code.parent_of(*code.parent_of(*anchor));
       subject.name->is(Syntax::Name) && loop != nullptr && (loop->is(Syntax::For) || loop->is(Syntax::While)) &&
       !binds(*loop, subject.name->name()) && !lies_within(saved, code.file, *loop);
       loop = code.parent_of(*code.parent_of(*loop)))
    anchor = loop;
  const std::string name = code.text(*subject.name);
  Editor editor(code.file);
  editor.insert_before(*anchor, name + " = " + name + ".clone()");
  return std::move(editor).finish(Safety::Unsafe, "Clone `" + name + "` before writing to it");
}

/// In `x[i] = f(x[i])`, `f` has saved what it was given, however deep within it.
MaybeFix clone_what_is_read(const Saved& saved, const Write& write) {
  const Surroundings code(*write.site);
  const Subject subject = subject_of(write);
  const Site* reader = saved.site;
  while (reader != nullptr &&
         (reader->file != &code.file || !code.statement->last().range.contains(reader->node->range)))
    reader = reader->caller;
  if (reader == nullptr || subject.name == nullptr || saved.role != Saved::Role::Input) return std::nullopt;
  const Node& user = *reader->node;
  Editor editor(code.file);
  for (const Node& part : user.children()) {
    const bool is_callee = user.is(Syntax::Call) && &part == &user[0];
    const Node& given = (is_callee && part.is(Syntax::Attribute)) || part.is(Syntax::Keyword) ? part[0] : part;
    const Node* root = &given;
    while (root->is(Syntax::Subscript)) root = &(*root)[0];
    if (code.text(*root) == code.text(*subject.name)) editor.append(given, ".clone()");
  }
  // A function of the user's may write to its argument.
  return std::move(editor).finish(reader == saved.site && is_named_op(saved) ? Safety::Safe : Safety::Unsafe,
                                  "Clone the part of `" + code.text(*subject.name) + "` that is read");
}

}  // namespace

MaybeFix write_elsewhere(const Write& write, const Saved* saved) {
  if (write.kind == Kind::Requested) return turn_inplace_off(write);
  if (write.kind != Kind::Explicit || !is_in_python_of(write.site, write)) return std::nullopt;
  const Surroundings code(*write.site);
  const Subject subject = subject_of(write);
  if (subject.name == nullptr || code.statement == nullptr) return std::nullopt;
  if (MaybeFix fix = call_out_of_place(write, subject, code)) return fix;
  if (!code.is_plain_statement() || !can_be_replaced(write, subject, code)) return std::nullopt;
  const Node& node = *write.site->node;
  if (!node.is(Syntax::Augmented) || !subject.whole) return clone_before(subject, saved, code);
  Editor editor(code.file);
  editor.spell_out(node);
  return std::move(editor).finish(
      is_unobservable(write, saved, code) ? Safety::Safe : Safety::Unsafe,
      "Give `" + code.text(node[0]) + "` a new tensor instead of using `" + std::string(spelling(node.op)) + "=`");
}

MaybeFix clone_what_is_saved(const Saved& saved, const Write& write) {
  if (!is_in_python_of(saved.site, write) || saved.role == Saved::Role::State) return std::nullopt;
  const Node& node = *saved.site->node;
  const bool in_place = std::ranges::count(saved.storage->writes, saved.site->key,
                                           [](const Write* other) { return other->site->key; }) > 0;
  const bool is_result = saved.role == Saved::Role::Result;
  const Node* copied = is_result ? &node : operand_at(node, saved.op, saved.position);
  if (in_place || !saved.alone || copied == nullptr || is_statement(*copied)) return std::nullopt;
  // The norms update these without a change of version.
  const Op* op = is_result ? nullptr : find_op(saved.op);
  if (op != nullptr && spelling(op->slots[saved.position].names.front()).starts_with("running_")) return std::nullopt;
  const bool is_safe = is_named_op(saved) && (is_result || !may_be_number(*copied, *saved.site->file));
  Editor editor(*saved.site->file);
  editor.append(*copied, ".clone()");
  return std::move(editor).finish(is_safe ? Safety::Safe : Safety::Unsafe,
                                  is_result ? "Clone the result that " + quoted(saved.op) + " saves"
                                            : "Give " + quoted(saved.op) + " a clone to save");
}

MaybeFix keep_saved_intact(const Saved& saved, const Write& write) {
  // A copy would give a gradient for parameters that are gone. The order of the steps has to change.
  if (write.kind == Kind::Optimizer || (write.kind != Kind::Internal && saved.storage->parameter != nullptr))
    return std::nullopt;
  const Node& node = *write.site->node;
  const bool by_hand = write.kind == Kind::Explicit && is_in_python_of(write.site, write);
  if (by_hand && node.is(Syntax::Assign) && lies_within(&saved, *write.site->file, node)) {
    MaybeFix fix = clone_what_is_read(saved, write);
    return fix ? fix : clone_what_is_saved(saved, write);
  }
  // Others may hold the tensor that an object keeps.
  const Node* name = by_hand ? subject_of(write).name : nullptr;
  MaybeFix fix = name != nullptr && name->is(Syntax::Attribute) ? clone_what_is_saved(saved, write) : std::nullopt;
  if (!fix) fix = write_elsewhere(write, &saved);
  return fix ? fix : clone_what_is_saved(saved, write);
}

std::string cloning_of(const Node& function, Symbol name) {
  const std::string text(spelling(name));
  const auto tests_for_none = [&](const Node& node) {
    return node.is(Syntax::Compare) && node[0].is(Syntax::Name) && node[0].name() == name &&
           node[1][0].is(Syntax::None);
  };
  const std::string guard = find_all(function, tests_for_none).empty() ? "" : "None if " + text + " is None else ";
  return text + " = " + guard + text + ".clone()";
}

MaybeFix clone_parameter(const Write& write, const SourceFile& file, const Node& function, const Node& parameter) {
  const Node* first = first_statement(function.last());
  if (&file != user_site(*write.site).file || first == nullptr || first->is(Syntax::Function) ||
      first->is(Syntax::Class))
    return std::nullopt;
  Editor editor(file);
  editor.insert_before(*first, cloning_of(function, parameter.name()));
  return std::move(editor).finish(Safety::Unsafe, "Clone " + quoted(parameter.name()) + " before writing to it");
}

MaybeFix write_without_grad(const Write& write) {
  if (write.kind != Kind::Explicit || !is_in_python_of(write.site, write)) return std::nullopt;
  const Surroundings code(*write.site);
  const bool only_writes =
      code.is_plain_statement() && (code.statement == write.site->node || code.statement->is(Syntax::Expression));
  if (!only_writes) return std::nullopt;
  Editor editor(code.file);
  editor.nest(*code.statement, "with " + editor.imported("torch.no_grad", *code.statement) + "():");
  return std::move(editor).finish(Safety::Unsafe, "Write under `no_grad`");
}

MaybeFix clone_after_expanding(const Write& write) {
  const Site* origin = write.target->origin;
  if (!is_in_python_of(origin, write) || !origin->node->is(Syntax::Call) ||
      !is_one_of(spelling((*origin->node)[0].final_name()), "expand expand_as broadcast_to"))
    return write_elsewhere(write);
  Editor editor(*origin->file);
  editor.append(*origin->node, ".clone()");
  return std::move(editor).finish(Safety::Unsafe, "Clone the tensor after expanding it");
}

MaybeFix clone_source(const Write& write) {
  const Node& node = *write.site->node;
  const Node* source = node.is(Syntax::Assign) || node.is(Syntax::Augmented) ? &node.last() : nullptr;
  if (node.is(Syntax::Call) && spelling(write.op).starts_with("Tensor.") && node.size == 2)
    source = operand_at(node, write.op, 1);
  if (!is_in_python_of(write.site, write) || source == nullptr) return std::nullopt;
  Editor editor(*write.site->file);
  editor.append(*source, ".clone()");
  return std::move(editor).finish(may_be_number(*source, *write.site->file) ? Safety::Unsafe : Safety::Safe,
                                  "Clone the source");
}

}  // namespace torchvet
