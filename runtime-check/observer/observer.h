// Follows each thread through ops, custom Functions and backward nodes, and hands what it sees to the checks.
#pragma once

#include "functions.h"
#include "graph.h"

namespace torchvet::observer {

/// The custom Function of the project whose forward or backward this thread is directly in, or null.
FunctionCall* current_function();
/// While the agent is being told that a Function's node has run, that run. Else null.
const NodeRun* finished_node();
/// Runs the observer's own work unobserved. An exception is recorded, since the run would otherwise look clean.
void guarded(c10::function_ref<void()> work);
/// From now on a write that autograd records may still escape its checks.
void note_saved_tensor_hooks();

}  // namespace torchvet::observer
