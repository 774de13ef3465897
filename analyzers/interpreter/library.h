#pragma once

#include "analyzers/interpreter/path.h"

namespace torchvet {

/// What the interpreter, which knows only Python, asks of the library that it is given.
/// A `Tensor` is that library's own kind of value, which the interpreter never looks into.
/// Where an operand is unknown, a missing result means that there is no reason to take it for a tensor.
class Library {
 public:
  Library() = default;
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  virtual ~Library() = default;

  /// What a dotted path names, if it is modelled.
  virtual Value resolve(Symbol path) = 0;
  /// What a C++ name, with its `::`, stands for if the program does not define it. Gives nothing if it is not modelled.
  virtual Value resolve_cpp(Symbol name) = 0;
  /// The path that a name has by convention when nothing binds it, else empty.
  virtual Symbol conventional_path(Symbol name) = 0;
  /// A chance to supply the base that a class with an unknown one evidently has.
  virtual void complete(Class& type) = 0;
  [[nodiscard]] virtual bool owns_namespace(std::string_view name) const = 0;
  virtual void instantiating(const Class& type) = 0;
  /// Whether the object only fills the place of one that would do something.
  [[nodiscard]] virtual bool is_placeholder(const Instance& instance) const = 0;
  virtual Value tensor_type() = 0;

  virtual Value attribute(Value object, Symbol name) = 0;
  /// Returns whether it has dealt with the assignment.
  virtual bool set_attribute(Value object, Symbol name, Value value) = 0;
  virtual Value operate(Operator op, Value left, Value right, bool in_place) = 0;
  virtual Value item(Value object, Value index) = 0;
  virtual bool set_item(Value object, Value index, Value value) = 0;
  virtual Sequence* rows(Tensor& tensor) = 0;
  virtual Value is_instance(Value value, Value type) = 0;
  /// Sees a call that cannot be followed, and may answer it.
  virtual Value call_unknown(Unknown& result, Arguments& arguments) = 0;
  virtual void unpacked(Value sequence, std::size_t count) = 0;
  virtual Topic topic_of(const Unknown& test) = 0;

  virtual Value make_tensor_of(Unknown& unknown) = 0;
  virtual Value deep_copy(Tensor& tensor) = 0;
  [[nodiscard]] virtual Key key_of(const Tensor& tensor) const = 0;
};

}  // namespace torchvet
