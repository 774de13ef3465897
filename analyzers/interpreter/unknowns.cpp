// How unknown values are made, and how a run decides the conditions that rest on them.
#include "analyzers/interpreter/interpreter.h"
#include "grammar/views.h"

namespace torchvet {
namespace {

using Origin = Unknown::Origin;

constexpr Key kRoundRoot = 1;

std::optional<bool> known_truth(Value value) {
  if (value.is_none()) return false;
  if (const auto number = value.number()) return *number != 0;
  if (const auto text = value.text()) return !text->empty();
  if (const auto* sequence = value.as<Sequence>()) return !sequence->items.empty();
  if (const auto* dict = value.as<Dict>()) return !dict->entries.empty();
  if (value.missing() || value.is<Tensor>() || (value.is<Unknown>() && external_path(value) == Symbol::Empty))
    return std::nullopt;
  return true;
}

/// Whether the likely outcome of a test is hardly in doubt. Only what was computed from tensors is evidently one.
bool is_evident(const Unknown& test) {
  if (!test.implies.is<Native>() || test.parent == nullptr) return !test.implies.missing();
  return test.parent->whole().history != nullptr || test.parent->whole().origin == Origin::Argument;
}

}  // namespace

Value Interpreter::adopt(Unknown unknown) {
  if (unknown.root == 0) unknown.root = unknown.key;
  Unknown* made = make(std::move(unknown));
  if (made->origin != Origin::Plain && path_.experience.tensors.contains(made->key) && made->usual.missing())
    return library_->make_tensor_of(*made);
  return made;
}

Value Interpreter::unknown(Origin origin, Key key, Symbol name, Value usual) {
  return adopt({.origin = origin, .key = key, .name = name, .usual = usual});
}

Value Interpreter::last_round(Value usual) {
  return adopt({.key = mix(site_key(), kRoundRoot), .root = kRoundRoot, .usual = usual});
}

void Interpreter::rely_on_usual(Value value) {
  if (const auto* unknown = value.as<Unknown>(); unknown != nullptr && unknown->root != kRoundRoot)
    relied_on_.push_back(unknown->root);
}

Value Interpreter::condition(Value subject, Key question, Value usual, bool likely, Value implies) {
  auto* parent = subject.as<Unknown>();
  const Key key = key_of(subject);
  return adopt(
      {.key = mix(key, question),
       .root = parent != nullptr ? parent->root : key,
       .parent = parent,
       .usual = usual,
       .likely = likely,
       .implies = implies,
       .varies = parent != nullptr ? parent->varies : nullptr,
       .compared = parent != nullptr && parent->origin != Origin::Plain && !implies.is_none() ? parent : nullptr});
}

Value Interpreter::negation(Value value) {
  auto* original = value.settled().as<Unknown>();
  if (original == nullptr || original->origin != Origin::Plain) return !truth(value);
  Unknown opposite = *original;
  opposite.negated = !opposite.negated;
  if (const auto usual = known_truth(original->usual)) opposite.usual = !*usual;
  return make(std::move(opposite));
}

bool Interpreter::usual_truth(Value value, bool otherwise) { return known_truth(value.usually()).value_or(otherwise); }

bool Interpreter::truth(Value value, std::optional<bool> wanted) {
  value = value.settled();
  events.emit(ValueRead{value, Reading::Truth});
  if (auto* unknown = value.as<Unknown>()) return decide(*unknown, wanted);
  if (value.is<Tensor>()) return truth(condition(value, 0, {}, true), wanted);
  if (const auto* instance = value.as<Instance>()) {
    const Value size = call_method(value, "__bool__"_sym, {});
    const Value answer = size.missing() ? call_method(value, "__len__"_sym, {}).or_else(instance->contents) : size;
    return answer.missing() || answer.is<Instance>() || truth(answer, wanted);
  }
  return known_truth(value).value_or(true);
}

/// All that one call into another file guesses goes into its one result, and so is related.
Key Interpreter::root_of_guess(const Unknown& unknown) const {
  const Frame* outermost = nullptr;
  for (const Frame* frame = frame_; frame != nullptr && frame->file != &path_.home; frame = frame->calling) {
    if (frame->function != nullptr && frame->file->role != SourceFile::Role::Model) outermost = frame;
  }
  const bool is_helper = outermost != nullptr && !outermost->self.is<Instance>();
  return is_helper ? mix(0, outermost->function->node) : unknown.root;
}

bool Interpreter::decide(Unknown& unknown, std::optional<bool> wanted) {
  // Within this function every outcome is that of the test without its negation.
  const auto positive = [&](std::optional<bool> outcome) {
    return outcome ? std::optional(*outcome != unknown.negated) : outcome;
  };
  std::optional<bool> presumed;
  events.emit(Guessing{unknown, presumed});
  if (presumed) return *presumed != unknown.negated;
  const std::optional<bool> usual = positive(known_truth(unknown.usual));
  const auto [decision, fresh] = decisions_.try_emplace(unknown.key);
  if (fresh && usual && std::ranges::count(relied_on_, unknown.root) > 0) {
    decision.value() = *usual;
  } else if (fresh) {
    const Topic topic = library_->topic_of(unknown);
    const auto forced = path_.forced.find(unknown.key);
    if (topic == Topic::Switch && usual && !insisting_) wanted.reset();
    const bool chosen = positive(wanted).value_or(usual.value_or(unknown.likely));
    decision.value() = forced != path_.forced.end() && !insisting_ ? forced->second : chosen;
    if (!insisting_)
      path_.guesses.push_back({
          .key = unknown.key,
          .root = root_of_guess(unknown),
          .value = decision->second,
          .usual = usual == decision->second,
          .topic = topic,
          .about_argument = unknown.parent != nullptr && unknown.parent->origin == Origin::Argument,
          .likely = !usual && unknown.likely == decision->second && is_evident(unknown),
          .about_round = unknown.root == kRoundRoot,
          .file = frame_->file,
      });
  }
  const bool outcome = decision->second;
  Unknown* subject = unknown.origin == Origin::Plain ? unknown.parent : nullptr;
  if (usual && *usual != outcome) {
    unknown.usual = unknown.usual.flag() ? Value(outcome != unknown.negated) : Value{};
    if (subject != nullptr) subject->usual = {};
  }
  if (subject != nullptr && subject->became.missing()) {
    if (outcome && unknown.implies.is_constant()) subject->became = unknown.implies;
    if (!outcome && unknown.implies.is_none() && path_.experience.tensors.contains(subject->key))
      library_->make_tensor_of(*subject);
    if (outcome && unknown.implies.is<Class>()) subject->declared = unknown.implies.as<Class>();
    if (outcome && unknown.implies.is<Native>()) library_->make_tensor_of(*subject);
    subject->is_no_tensor |= !outcome && unknown.implies.is<Native>();
  }
  return outcome != unknown.negated;
}

/// The constant that a class gives an attribute, in its body or as the default of its constructor's parameter.
Value Interpreter::declared_default(Class& type, Symbol name) {
  if (const Value value = class_member(type, name).usually(); value.is_constant()) return value;
  auto* constructor = class_member(type, "__init__"_sym).as<Function>();
  if (constructor == nullptr) return {};
  for (const Node& parameter : constructor->parameters().children()) {
    // A default of None usually means that the constructor computes the value.
    const Node& given = ast::Parameter(parameter).default_value();
    if (parameter.name() != name || !given.present() || given.is(Syntax::None)) continue;
    if (const Value value = default_of(*constructor, parameter); value.is_constant()) return value;
  }
  return {};
}

Value Interpreter::unknown_attribute(Unknown& object, Symbol name) {
  if (const Value known = object.attributes.get(name); !known.missing()) return known;
  const Value usual = object.declared != nullptr ? declared_default(*object.declared, name) : Value{};
  const bool scalar = object.origin == Origin::Plain || (!usual.missing() && !usual.is_none());
  return object.attributes.set(name, adopt({.origin = scalar ? Origin::Plain : Origin::Attribute,
                                            .key = mix(object.key, name),
                                            .name = name,
                                            .parent = scalar ? nullptr : &object,
                                            .usual = usual}));
}

Value Interpreter::unknown_item(Unknown& object, Value index) {
  const Key key = mix(object.key, key_of(index));
  for (const auto& [known, value] : object.items) {
    if (known == key) return value.settled();
  }
  object.consumed = true;
  const bool scalar = object.origin == Origin::Plain;
  Value usual;
  if (const auto* sequence = object.usual.as<Sequence>();
      sequence != nullptr && !sequence->items.empty() && index.integer())
    usual = item(object.usual, index);
  const Value made = adopt({.origin = scalar ? Origin::Plain : Origin::Item,
                            .key = key,
                            .root = object.root,
                            .name = index.text() ? intern(*index.text()) : object.name,
                            .parent = scalar ? nullptr : &object,
                            .sources = {index},
                            .usual = usual});
  object.items.emplace_back(key, made);
  return made;
}

Value Interpreter::unknown_result(Value callee, Arguments& arguments, const char* reason) {
  auto* function = callee.as<Unknown>();
  const bool scalar = function != nullptr && function->origin == Origin::Plain;
  Unknown result{.origin = scalar ? Origin::Plain : Origin::Result,
                 .key = key_of(callee),
                 .parent = scalar ? nullptr : function,
                 .sources = arguments.positional};
  result.call = here();
  result.reason = reason;
  for (const auto& [name, value] : arguments.keywords) result.sources.push_back(value);
  for (const Value source : result.sources) {
    result.key = mix(result.key, key_of(source));
    // The callee may set attributes on what it is given.
    if (auto* instance = source.as<Instance>()) instance->open = true;
  }
  const Value answer = scalar ? Value{} : library_->call_unknown(result, arguments);
  if (!answer.missing()) return answer;
  if (recorder != nullptr) recorder->lost(*frame_, make_tuple(result.sources));
  return adopt(std::move(result));
}

}  // namespace torchvet
