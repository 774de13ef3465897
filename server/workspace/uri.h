#pragma once

#include <optional>
#include <string>

namespace torchvet {

/// Nothing unless it is a `file:` URI.
std::optional<std::string> path_of_uri(std::string_view uri);
std::string uri_of_path(std::string_view path);
/// A path as it is written within a URI.
std::string percent_encoded(std::string_view path);

}  // namespace torchvet
