#pragma once

#include "analyzers/interpreter/run_state.h"

namespace torchvet {

/// Classes, instances and attributes.
class Objects {
 public:
  Objects(Interpreter& in, RunState& state) : in_(in), state_(state) {}

  Value attribute(Value object, Symbol name);
  /// Gives nothing if the object surely lacks it, or if it is not known to have it.
  Value find_attribute(Value object, Symbol name);
  void set_attribute(Value object, Symbol name, Value value);
  Value class_member(const Class& type, Symbol name, const Class* after = nullptr);
  Class* make_class(Symbol name, std::span<Class* const> bases);
  Instance* allocate(Class& type);
  Value define_class(const Node& node);
  Value instantiate(Class& type, Arguments& arguments);
  Value bind_member(Value member, Value self, Class& type);
  Value instance_attribute(Instance& instance, Symbol name);

 private:
  void evaluate_body(Class& type);
  void fill_record(Instance& instance, Arguments& arguments);
  Value super_attribute(const Method& proxy, Symbol name);

  Interpreter& in_;
  RunState& state_;
};

struct Definition {
  const Node* node = nullptr;
  Frame* enclosing = nullptr;
};

/// The `def` of a method, whatever decorators have made of it.
Definition definition_of(const Class& type, Symbol name);

/// The fields of a dataclass or NamedTuple, as its annotated statements, with the class body of each.
Vector<std::pair<const Node*, Frame*>> record_fields(const Class& type);

}  // namespace torchvet
