#include "server/workspace/parallel.h"

#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <future>
#include <vector>

#include "server/workspace/disk.h"

namespace torchvet {
namespace {

/// A thread reserves a stack and a heap of its own, which `ulimit -v` counts though they are not used.
constexpr rlim_t kAddressesPerThread = rlim_t{512} << 20U;

std::size_t most_threads() {
  const std::size_t wanted = std::strtoul(environment_variable("TORCHVET_THREADS").c_str(), nullptr, 10);
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &limit);
  return std::min<std::size_t>(wanted > 0 ? wanted : std::thread::hardware_concurrency(),
                               limit.rlim_cur / kAddressesPerThread);
}

}  // namespace

void for_each_in_parallel(std::size_t count, const std::function<void(std::size_t)>& work) {
  const std::size_t threads = std::min(count, most_threads());
  std::atomic<std::size_t> next = 0;
  const auto drain = [&] {
    for (std::size_t index = next++; index < count; index = next++) work(index);
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < threads) helpers.push_back(std::async(std::launch::async, drain));
  drain();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace torchvet
