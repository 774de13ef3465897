#pragma once

#include "analyzers/interpreter/value.h"

namespace torchvet {

/// Each code point as a string of its own.
Vector<Value> characters(std::string_view text);
std::size_t count_characters(std::string_view text);

/// A method of strings, not yet bound, if there is one of that name.
Value string_method(Symbol name);

/// The string of some values in a row.
Value concatenate(Interpreter& in, const Vector<Value>& parts);
/// What stands for a field in `concatenate`, given what follows its value, such as `:02d` or `!r`.
Value format_field(Interpreter& in, Value value, std::string_view specification);
/// `pattern.format(...)`, where the first argument is the pattern itself.
Value format_braces(Interpreter& in, std::string_view pattern, const Arguments& arguments);
/// `pattern % values`
Value format_percent(Interpreter& in, std::string_view pattern, Value values);

}  // namespace torchvet
