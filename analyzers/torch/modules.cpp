// Calling Modules, walking their members, and the layers of the op table.
#include "analyzers/torch/torch.h"

namespace torchvet {
namespace {

Value default_for(Interpreter& in, std::string_view token) {
  if (token == "true" || token == "false") return token == "true";
  if (token == "zero" || token == "one") return std::int64_t{token == "one" ? 1 : 0};
  if (token.starts_with('\'')) return token.substr(1, token.size() - 2);
  return token == "none" ? Value(None{}) : in.plain(in.fresh_key(), token == "number" ? Value(0.5) : Value{});
}

Value construct_layer(Interpreter& in, Arguments& arguments) {
  Torch& torch = Torch::of(in);
  auto* self = arguments[0].as<Instance>();
  if (self == nullptr) return None{};
  const Op& layer = *find_layer(arguments.callee);
  Attributes options;
  for (std::size_t index = 0; index < layer.constructor.size(); ++index) {
    const Symbol name = layer.constructor[index].names.front();
    const Value given = arguments.get(index + 1, name);
    options.set(name, given.missing() ? default_for(in, layer.constructor[index].fallback) : given);
    if (name != "device"_sym && name != "dtype"_sym) self->attributes.set(name, options.get(name));
  }
  for (const LayerTensor& tensor : layer.tensors) {
    const bool present = std::ranges::all_of(
        tensor.needs, [&](Symbol flag) { return Interpreter::usual_truth(options.get(flag), true); });
    self->attributes.set(tensor.name, !present ? Value(None{})
                                               : (tensor.parameter ? torch.make_parameter(nullptr, true)
                                                                   : torch.books.fresh(in.fresh_key())));
  }
  if (self->type->node != nullptr && !layer.tensors.empty()) in.call_method(self, "reset_parameters"_sym, {});
  return None{};
}

Value run_layer(Interpreter& in, Arguments& arguments) {
  auto* self = arguments[0].as<Instance>();
  Arguments inputs = arguments.without_first();
  return self == nullptr ? Value{} : Torch::of(in).apply(*find_layer(arguments.callee), arguments.callee, inputs, self);
}

/// Lists the submodules, parameters or buffers of a Module.
class Members {
 public:
  Members(Torch& torch, std::string_view kind, bool recurse, bool named)
      : torch_(torch),
        one_of_each_(kind == "kinds"),
        kind_(one_of_each_ ? "modules" : kind),
        recurse_(recurse),
        named_(named) {}

  Value of(Value module) {
    if (kind_ == "modules" && recurse_ && module.is<Instance>()) add(module, "");
    if (const auto* instance = module.as<Instance>()) visit(*instance, "", 0);
    return result_;
  }

 private:
  bool add(Value value, const std::string& name) {
    torch_.in.charge(seen_.size() / 64);
    if (std::ranges::find(seen_, value) != seen_.end()) return false;
    seen_.push_back(value);
    const auto is_alike = [&](Value listed) {
      return value.is<Instance>() && listed.as<Instance>()->type == value.as<Instance>()->type;
    };
    if (one_of_each_ && std::ranges::any_of(result_->items, is_alike)) return true;
    const auto* tensor = value.as<Tensor>();
    if (kind_ == (tensor == nullptr ? "modules" : (tensor->parameter ? "parameters" : "buffers")))
      torch_.in.append(*result_, named_ ? make_tuple({keep_text(name), value}) : value);
    return true;
  }

  void visit_member(Value value, const std::string& prefix, std::string_view name, int depth) {
    value = value.settled();
    // What was passed in, or made by something unknown, may be a Module.
    auto* unknown = kind_ == "parameters" ? value.as<Unknown>() : nullptr;
    if (unknown != nullptr && unknown->usual.missing() &&
        (unknown->origin == Unknown::Origin::Option || unknown->origin == Unknown::Origin::Result))
      value = torch_.hidden_parameter(*unknown);
    if (value.is<Tensor>() ? kind_ == "modules" : !torch_.is_module(value)) return;
    const std::string path = named_ ? prefix + std::string(name) : "";
    if (add(value, path) && recurse_ && value.is<Instance>() && depth < 32)
      visit(*value.as<Instance>(), path + ".", depth + 1);
  }

  void visit(const Instance& module, const std::string& prefix, int depth) {
    torch_.in.charge(2);
    for (const auto& [name, value] : module.attributes) {
      if (name != "_held"_sym) {
        visit_member(value, prefix, spelling(name), depth);
      } else if (const auto* list = value.as<Sequence>()) {
        for (std::size_t index = 0; index < list->items.size(); ++index)
          visit_member(list->items[index], prefix, std::to_string(index), depth);
      } else if (const auto* dict = value.as<Dict>()) {
        for (const auto& [key, held] : dict->entries) visit_member(held, prefix, key.text().value_or("?"), depth);
      }
    }
  }

  Torch& torch_;
  bool one_of_each_;
  std::string_view kind_;
  bool recurse_;
  bool named_;
  Vector<Value> seen_;
  Sequence* result_ = make_list({});
};

Value list_members(Interpreter& in, Arguments& arguments) {
  return Members(Torch::of(in), arguments[1].text().value_or(""), Interpreter::usual_truth(arguments[2], true),
                 arguments[3].flag() == true)
      .of(arguments[0]);
}

bool is_unnamed(const Site& site, std::size_t position) {
  // A Sequential keeps no name for what it passes on. What `partial` passes on may have one.
  if (site.file->role == SourceFile::Role::Model) return site.file != &model_file("standard_library");
  if (!site.node->is(Syntax::Call) || position + 1 >= site.node->size) return false;
  return (*site.node)[position + 1].is(Syntax::Call) || (*site.node)[position + 1].is(Syntax::Binary);
}

}  // namespace

const NativeTable& module_natives() {
  static const NativeTable table{
      {"intrinsics.call_module",
       [](Interpreter& in, Arguments& arguments) { return Torch::of(in).call_module(arguments); }},
      {"intrinsics.members", list_members},
      {"intrinsics.await_call",
       [](Interpreter& in, Arguments& arguments) { return Torch::of(in).compiled_modules.emplace_back(arguments[0]); }},
  };
  return table;
}

Value Torch::layer_class(Symbol name) {
  if (const auto known = layer_classes_.find(name); known != layer_classes_.end()) return known->second;
  const Op* layer = find_layer(name);
  const Symbol example = layer != nullptr ? name : layer_deriving_from(name);
  const std::vector<Symbol>& ancestors = find_layer(example)->bases;
  Vector<Class*> bases;
  for (auto base = layer != nullptr ? ancestors.begin() : std::ranges::find(ancestors, name) + 1;
       base != ancestors.end(); ++base)
    bases.push_back(layer_class(*base).as<Class>());
  // A private base has whatever the model gives it, and otherwise behaves like a layer that derives from it.
  const bool modelled = in.module(model_file("torch_nn")).scope->find(name) != nullptr;
  bases.push_back(modelled ? &model_class("torch_nn", name) : &module_class());
  Class* type = in.make_class(name, bases);
  if (layer != nullptr || !modelled) {
    type->members->locals.set("__init__"_sym, make_native(example, construct_layer));
    type->members->locals.set("forward"_sym, make_native(example, run_layer));
  }
  return layer_classes_[name] = type;
}

Value Torch::call_module(Arguments& arguments) {
  auto* module = arguments[0].as<Instance>();
  if (module == nullptr) return {};
  in.note_progress();
  Arguments inputs = arguments.without_first();
  const Value forward =
      in.attribute(module, module->attributes.find("_hooks"_sym) != nullptr ? "_call_with_hooks"_sym : "forward"_sym);
  const Function* code = in.class_member(*module->type, "forward"_sym).as<Function>();
  const bool own = code != nullptr && code->enclosing->file->role != SourceFile::Role::Model;
  if (!own && module->attributes.find("_hooks"_sym) == nullptr) return in.call(forward, inputs);

  const ForwardCall* call =
      make(ForwardCall{module, inputs, in.here(), books.forward, books.tick(), own ? code : nullptr, books.capture});
  if (own && code->enclosing->file == &in.path().home && !call->site->node->is(Syntax::Class)) {
    for (std::size_t position = 0; position < inputs.size(); ++position)
      module_uses.push_back({code->node, position, !is_unnamed(*call->site, position)});
  }
  const Setting current(books.forward, call);
  return in.call(forward, inputs);
}

bool Torch::is_repeated(const Site& site, Value subject) {
  const ForwardCall* outermost = books.forward;
  while (outermost->outer != nullptr) outermost = outermost->outer;
  in.charge(changes_.size() / 32);
  const auto earlier = std::ranges::find_if(
      changes_, [&](const Change& change) { return change.node == site.node && change.subject == subject; });
  if (earlier != changes_.end())
    return earlier->call != books.forward->began && !std::exchange(earlier->repeated, true);
  changes_.push_back({site.node, subject, books.forward->began, outermost, false});
  return false;
}

void Torch::note_write(const Write& write) {
  Tensor* parameter = write.kind == Write::Kind::Reassigned && write.target->parameter
                          ? write.target
                          : write.target->storage->parameter;
  const bool escapes = !write.tracked || !write.target->requires_grad();
  const bool by_hand = write.kind == Write::Kind::Explicit || write.kind == Write::Kind::Reassigned;
  if (parameter == nullptr || books.forward == nullptr || !escapes || !by_hand) return;
  // A frozen parameter is used as a buffer, as in a moving average, unless it is given something that trains.
  if (!parameter->requires_grad() && !write.source.needed()) return;
  if (is_repeated(*write.site, parameter)) events.changed_parameter_again(write);
}

void Torch::note_attribute(Instance& instance, Symbol name, Value value) {
  if (Application* application = instance.type->name == "FunctionCtx"_sym ? application_of(&instance) : nullptr) {
    if (application->phase != Application::Phase::Forward || in.frame().file->role == SourceFile::Role::Model) return;
    std::erase_if(application->stored, [&](const Application::Stored& stored) { return stored.name == name; });
    application->stored.push_back({name, in.here()});
    return;
  }
  if (value.is_constant() || value.is<Instance>() || value.is<Unknown>() || !is_module(&instance)) return;
  // PyTorch refuses to put a plain tensor in a parameter's place.
  const auto* old = instance.attributes.get(name).as<Tensor>();
  if (old != nullptr && old->parameter && value.is<Tensor>() && !value.as<Tensor>()->parameter) return;
  for (Tensor* tensor : tensors_in(value)) {
    // A buffer goes wherever its Module does, and a plain attribute stays.
    if (in.frame().file->role == SourceFile::Role::Model) tensor->device = Device::Shared;
    if (GraphNode* node = tensor->owner().node) {
      node->kept_at = in.here();
      node->kept_alone = value.is<Tensor>();
    }
    kept_history |= tensor->owner().node != nullptr;
  }
  const auto* parameter = value.as<Tensor>();
  if (parameter == nullptr || !parameter->parameter || !parameter->requires_grad() || books.forward == nullptr ||
      parameter->born < books.forward->began)
    return;
  // One that was frozen after it was made has no optimizer to lose.
  if (old != nullptr && !old->requires_grad()) return;
  if (const Site* site = in.here(); is_repeated(*site, &instance)) events.replaced_parameter_again(*site, name);
}

void Torch::repeat_changes() {
  const ForwardCall* last = nullptr;
  for (const Change& change : Vector<Change>(changes_)) {
    if (change.repeated || std::exchange(last, change.outermost) == change.outermost) continue;
    Arguments arguments = last->arguments;
    const Setting compiled(books.capture, last->capture);
    in.call(last->module, arguments);
  }
}

}  // namespace torchvet
