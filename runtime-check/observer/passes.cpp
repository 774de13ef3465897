#include "passes.h"

#include <c10/util/env.h>
#include <torch/csrc/autograd/engine.h>
#include <torch/csrc/autograd/graph_task.h>
#include <unistd.h>

#include <cstdio>
#include <iostream>

#include "log.h"
#include "observer.h"
#include "python.h"

namespace torchvet::observer {
namespace {

std::atomic<std::uint32_t> pass_count;
std::atomic<int> newest_task = -1;
std::atomic<const Place*> newest_pass;
/// On a CPU a pass runs on the thread that asked for it, and several threads may each run one.
thread_local const Place* own_pass;

/// libtorch looks its engine up for each pass, on the thread that asks for the pass.
torch::autograd::Engine& announce_and_get_engine() {
  if (!is_in_backward()) guarded([] { announce_pass(*here(Extent::Stack)); });
  return torch::autograd::Engine::get_base_engine();
}

// Python's torch has an engine of its own, which must stay. If it is imported later, it takes this one's place.
[[maybe_unused]] const bool watches_engine = [] {
  if (python::is_running()) return false;
  torch::autograd::set_default_engine_stub(announce_and_get_engine);
  return true;
}();

}  // namespace

bool is_in_backward() { return torch::autograd::get_current_graph_task_id() >= 0; }

std::uint32_t passes() { return pass_count; }

bool has_had_its_passes() {
  static const auto limit = std::stoul(c10::utils::get_env("TORCHVET_STEPS").value_or("0"));
  return limit > 0 && pass_count >= limit;
}

void announce_pass(const Place& place) { newest_pass = own_pass = &place; }

void note_node() {
  const int task = torch::autograd::get_current_graph_task_id();
  int newest = newest_task;
  if (task <= newest || !newest_task.compare_exchange_strong(newest, task)) return;
  if (!python::is_host() && has_had_its_passes()) {
    record("stopped", "");
    std::cout.flush();
    std::ignore = std::fflush(nullptr);
    _exit(0);
  }
  if (pass_count++ == 0) record("backward", "");
}

const Place* pass_place() {
  const Place* place = own_pass != nullptr ? own_pass : newest_pass.load();
  return place != nullptr ? place : here(Extent::Stack);
}

}  // namespace torchvet::observer
