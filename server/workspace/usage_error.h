#pragma once

#include <set>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace torchvet {

/// A mistake in a flag, a path or a setting. The command prints it and exits with 2.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// What the user should be told, though it stops nothing and changes no exit code.
using Warnings = std::set<std::string>;

/// The valid word that is the fewest edits from `given`.
std::string_view nearest(std::string_view given, std::span<const std::string_view> valid);

}  // namespace torchvet
