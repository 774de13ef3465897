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
/// notebook, settings, or one of the inputs. Nor does a report replace a baseline, a file that is not text, or a
/// tracked file other than an earlier report.
void prepare_destination(const std::string& file, Product product, const Inputs& inputs);

}  // namespace torchvet
