#pragma once

#include <initializer_list>

#include "analyzers/interpreter/value.h"

namespace torchvet {

/// Native functions by name. An entry may have several names, with spaces between them.
class NativeTable {
 public:
  NativeTable(std::initializer_list<std::pair<std::string_view, NativeCode>> entries) {
    for (const auto& [names, code] : entries) {
      for (const std::string_view name : split(names, ' ')) codes_[intern(name)] = code;
    }
  }

  [[nodiscard]] bool has(Symbol name) const { return codes_.contains(name); }
  /// Gives nothing if there is none.
  [[nodiscard]] Value find(Symbol name, bool binds = false) const {
    const auto found = codes_.find(name);
    return found == codes_.end() ? Value{} : make(Native{name, found->second, binds});
  }

 private:
  FlatMap<Symbol, NativeCode> codes_;
};

const NativeTable& collection_builtins();
const NativeTable& object_builtins();

/// What a builtin name, or a dotted path in the standard library, stands for.
Value find_builtin(Interpreter& interpreter, Symbol path);
bool is_builtin(Symbol name);

/// A bound method of a list, tuple, set, dict, string or property, if it has one of that name.
Value container_method(Value object, Symbol name);

}  // namespace torchvet
