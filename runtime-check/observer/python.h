// The way to the agent. Python's functions are declared here and found at load time, so that one build needs no
// headers of Python's, and serves every version of it and programs that have none.
#pragma once

#include <c10/util/FunctionRef.h>
#include <c10/util/python_stub.h>

#include <string>

namespace torchvet::observer::python {

/// `agent` is an object with the methods of `Callbacks` in the agent, or null once Python is shutting down.
void attach(PyObject* agent);
/// Whether Python code is running on this thread.
bool is_here();
/// Whether an agent has ever been attached.
bool is_host();
/// Whether this process has started a Python interpreter, with or without an agent.
bool is_running();

/// Holds the interpreter's lock.
class Interpreter {
 public:
  Interpreter();
  ~Interpreter();
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;

 private:
  int state_;
};

/// Calls the agent with an object or two numbers, and returns its answer. Both need the interpreter's lock.
std::string ask(const char* method, PyObject* object);
std::string ask(const char* method, std::size_t number);

/// Calls `visit` with each frame's code and a number for its position, innermost first, until it returns false.
/// It needs the interpreter's lock.
void walk_stack(c10::function_ref<bool(PyObject* code, int position)> visit);

}  // namespace torchvet::observer::python
