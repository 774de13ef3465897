#pragma once

#include <compare>

#include "analyzers/interpreter/value.h"

namespace torchvet {

/// How two numbers, strings, lists or tuples are ordered, where that is known.
std::optional<std::weak_ordering> order_of(const Interpreter& in, Value left, Value right, int depth = 0);

/// Whether `container` holds `element`, where that is known.
std::optional<bool> contains(Interpreter& in, Value container, Value element);

/// Sorts as `list.sort` does with these arguments. Where the order is not known, the list is opened.
void sort_list(Interpreter& in, Sequence& list, const Arguments& arguments);

}  // namespace torchvet
