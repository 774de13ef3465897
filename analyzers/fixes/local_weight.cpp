#include "analyzers/fixes/local_weight.h"

#include "analyzers/fixes/editor.h"
#include "analyzers/fixes/surroundings.h"
#include "analyzers/interpreter/interpreter.h"

namespace torchvet {
namespace {

const Node& without_data(const Node& node) {
  return *(node.is(Syntax::Attribute) && node.name() == "data"_sym ? &node[0] : &node);
}

struct Masking {
  const Node* weight = nullptr;
  std::string result;  ///< The code that computes the masked weight.
};

Masking read_masking(const Journal& journal, const Surroundings& code) {
  const Node& node = *code.around.front();
  const auto product = [&](const Node& weight, const Node& mask) {
    // A number makes it a decay, which is meant to add up.
    if (std::ranges::any_of(journal.at(mask),
                            [](const Journal::Entry* entry) { return entry->value.usually().number().has_value(); }))
      return Masking{};
    return Masking{&weight, code.text(weight) + " * " + as_operand(code.file, mask, Operator::Multiply)};
  };
  if (node.is(Syntax::Augmented) && node.op == Operator::Multiply) return product(without_data(node[0]), node[1]);
  if (node.is(Syntax::Assign) && node.size == 2 && node[1].is(Syntax::Binary) && node[1].op == Operator::Multiply) {
    for (const std::size_t side : {0, 1}) {
      if (code.text(without_data(node[1][side])) == code.text(without_data(node[0])))
        return product(without_data(node[0]), node[1][1 - side]);
    }
  }
  if (!node.is(Syntax::Call) || !node[0].is(Syntax::Attribute) || &(*code.statement)[0] != &node) return {};
  const Node& weight = without_data(node[0][0]);
  if (node[0].name() == "mul_"_sym && node.size == 2 && !node[1].is(Syntax::Keyword)) return product(weight, node[1]);
  if (node[0].name() != "masked_fill_"_sym) return {};
  return {&weight, code.text(weight) + ".masked_fill" +
                       std::string(Range{node[0].range.end, node.range.end}.in(code.file.text))};
}

/// What `self.a.b` is.
const Instance* object_named(const Node& name, const Instance& self, Symbol self_name) {
  if (name.is(Syntax::Name)) return name.name() == self_name ? &self : nullptr;
  const Instance* holder = name.is(Syntax::Attribute) ? object_named(name[0], self, self_name) : nullptr;
  return holder != nullptr ? holder->attributes.get(name.name()).as<Instance>() : nullptr;
}

/// The layer of torch's whose `forward` is the first, leaving out `skipped`. Empty if the user's comes first.
std::string_view layer_behind(const Instance& owner, const Node& skipped) {
  for (const Class* type : owner.type->order) {
    if (type->node == nullptr) return spelling(type->name);
    const auto* forward = type->members->scope->find("forward"_sym);
    if (forward != nullptr && forward->back().statement != &skipped) break;
  }
  return "";
}

/// Whether it runs the owner's own layer: `super().forward(x)` for the Module itself, and `self.conv(x)` for a part.
bool calls_layer(const Node& call, const Node& owner, const Surroundings& code) {
  if (!call.is(Syntax::Call)) return false;
  const bool by_name = call[0].is(Syntax::Attribute) && call[0].name() == "forward"_sym;
  if (owner.is(Syntax::Attribute)) return code.text(by_name ? call[0][0] : call[0]) == code.text(owner);
  return by_name && call[0][0].is(Syntax::Call) && call[0][0][0].final_name() == "super"_sym;
}

/// How many attributes and elements below `value` are tensors on that storage, or the Module that owns it.
int count_holders(Value value, const Instance& owner, const Storage* storage, std::unordered_set<const void*>& seen) {
  const auto below = [&](Value part) { return count_holders(part.settled(), owner, storage, seen); };
  if (const auto* tensor = value.as<Tensor>()) return tensor->storage == storage ? 1 : 0;
  const auto* object = value.as<Instance>();
  if (object == &owner && !seen.empty()) return 1;
  int count = 0;
  if (object != nullptr && seen.insert(object).second) {
    count += below(object->contents);
    for (const auto& [name, part] : object->attributes) count += below(part);
  } else if (const auto* list = value.as<Sequence>(); list != nullptr && seen.insert(list).second) {
    for (const Value part : list->items) count += below(part);
  } else if (const auto* dict = value.as<Dict>(); dict != nullptr && seen.insert(dict).second) {
    for (const Dict::Entry& entry : dict->entries) count += below(entry.value);
  }
  return count;
}

/// Whether it calls something else that may read the parameter, and would now get it unmasked.
bool may_read_weight(const Node& call, const Node& weight, const Surroundings& code, const Instance& self) {
  if (!call.is(Syntax::Call) || !call[0].is(Syntax::Attribute)) return false;
  const Symbol self_name = (*code.function)[1][0].name();
  const auto is_owner = [&](const Node& argument) { return code.text(argument) == code.text(weight[0]); };
  if (std::ranges::any_of(call.children().subspan(1), is_owner) && call[0].final_name() != "super"_sym) return true;
  const Definition method =
      call[0][0].final_name() == self_name ? definition_of(*self.type, call[0].name()) : Definition{};
  return method.node != nullptr && method.enclosing->file->role != SourceFile::Role::Model;
}

}  // namespace

MaybeFix use_local_weight(const Journal& journal, const Write& write) {
  const Surroundings code(*write.site);
  const ForwardCall& call = *write.forward;
  if (call.forward == nullptr || code.function != call.forward->node || (*code.function)[1].size == 0)
    return std::nullopt;
  const Masking masking = read_masking(journal, code);
  if (masking.weight == nullptr || !masking.weight->is(Syntax::Attribute) || !is_dotted_name(*masking.weight))
    return std::nullopt;
  const Node& weight = *masking.weight;
  const Instance* owner = object_named(weight[0], *call.module, (*code.function)[1][0].name());

  // The product must be computed with grad mode on, and on every path.
  const Node* block = code.parent_of(*code.statement);
  const Node* outer = block == code.body ? code.statement : code.parent_of(*block);
  const bool under_no_grad =
      outer->is(Syntax::With) && outer->size == 2 && (*outer)[0][0].uncalled().final_name() == "no_grad"_sym;
  if (owner == nullptr || code.parent_of(*outer) != code.body || (outer != code.statement && !under_no_grad))
    return std::nullopt;
  // Another layer that shares the weight would get it unmasked.
  std::unordered_set<const void*> seen;
  if (count_holders(call.module, *owner, write.target->storage, seen) > 1) return std::nullopt;
  const bool goes_whole = !under_no_grad || (block->size == 1 && !mentions(outer->range.in(code.file.text), {"#"}));
  if (!goes_whole && code.statement != &(*block)[0]) return std::nullopt;

  std::string name(spelling(weight.name()));
  while (has_name(*code.function, intern(name))) name.insert(0, "masked_");
  Editor editor(code.file);
  editor.insert_before(*outer, name + " = " + masking.result);
  editor.remove(goes_whole ? *outer : *code.statement);
  const std::string_view layer = weight.name() == "weight"_sym ? layer_behind(*owner, *code.function) : "";
  const std::string holder = code.text(weight[0]);
  bool used = false;
  bool possible = true;
  walk(*code.body, [&](const Node& node) {
    if (node.range.begin < code.statement->range.end) return true;
    if (calls_layer(node, weight[0], code)) {
      possible &= is_one_of(layer, "Linear Conv1d Conv2d Conv3d") && node.size == 2 && !node[1].is(Syntax::Keyword) &&
                  !node[1].is(Syntax::Starred);
      editor.replace(node[0].range, layer == "Linear" ? editor.imported("torch.nn.functional.linear", node)
                                                      : holder + "._conv_forward");
      editor.add_argument(node, name + ", " + holder + ".bias");
      used = true;
    } else if (node.is(Syntax::Attribute) && code.text(without_data(node)) == code.text(weight)) {
      possible &= &without_data(node) == &node;
      editor.replace(node.range, name);
      used = true;
      return false;
    } else {
      possible &= !may_read_weight(node, weight, code, *call.module);
    }
    return true;
  });
  if (!used || !possible) return std::nullopt;
  return std::move(editor).finish(
      Safety::Unsafe,
      "Use a local `" + name + "`; the stored one is then not masked, and the masked elements get no gradient");
}

}  // namespace torchvet
