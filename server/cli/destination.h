#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace torchvet {

enum class Product : std::uint8_t { Report, Baseline };

/// The files that the command checks, runs or reads. They are sought only if there is a file to lose.
using Inputs = std::function<std::vector<std::string>()>;

/// Throws a UsageError unless `file` can be written, and writing it would destroy no work of the user's: source, a
/// notebook, settings, one of the inputs, or a baseline in the case of a report.
void prepare_destination(const std::string& file, Product product, const Inputs& inputs);

}  // namespace torchvet
