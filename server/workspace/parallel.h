#pragma once

#include <cstddef>
#include <functional>

namespace torchvet {

/// Calls `work` with each index below `count`, on every core, or on as many threads as TORCHVET_THREADS says.
/// What a call throws is thrown again here.
void for_each_in_parallel(std::size_t count, const std::function<void(std::size_t)>& work);

}  // namespace torchvet
