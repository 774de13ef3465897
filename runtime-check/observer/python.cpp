#include "python.h"

#include <atomic>
#include <memory>

extern "C" {
[[gnu::weak]] int Py_IsInitialized();
[[gnu::weak]] int PyGILState_Ensure();
[[gnu::weak]] void PyGILState_Release(int);
[[gnu::weak]] void* PyGILState_GetThisThreadState();
[[gnu::weak]] PyObject* PyEval_GetFrame();
[[gnu::weak]] PyObject* PyFrame_GetBack(PyObject*);
[[gnu::weak]] PyObject* PyFrame_GetCode(PyObject*);
[[gnu::weak]] int PyFrame_GetLasti(PyObject*);
[[gnu::weak]] int PyFrame_GetLineNumber(PyObject*);
[[gnu::weak]] PyObject* PyObject_CallMethod(PyObject*, const char*, const char*, ...);
[[gnu::weak]] const char* PyUnicode_AsUTF8(PyObject*);
[[gnu::weak]] void PyErr_Fetch(PyObject**, PyObject**, PyObject**);
[[gnu::weak]] void PyErr_Restore(PyObject*, PyObject*, PyObject*);
[[gnu::weak]] int Py_AddPendingCall(int (*)(void*), void*);
[[gnu::weak]] void Py_DecRef(PyObject*);
}

namespace torchvet::observer::python {
namespace {

std::atomic<PyObject*> the_agent;
std::atomic<bool> was_attached;

/// Takes the exception that is being raised, if any, out of the way.
struct Raised {
  Raised() { PyErr_Fetch(&type, &value, &traceback); }
  void restore() const { PyErr_Restore(type, value, traceback); }

  PyObject* type = nullptr;
  PyObject* value = nullptr;
  PyObject* traceback = nullptr;
};

int raise_later(void* exception) {
  const std::unique_ptr<Raised> raised(static_cast<Raised*>(exception));
  raised->restore();
  return -1;
}

template <class... Arguments>
std::string call(const char* method, const char* format, Arguments... arguments) {
  PyObject* agent = the_agent;
  if (agent == nullptr) return "";
  const Raised earlier;
  PyObject* answer = PyObject_CallMethod(agent, method, format, arguments...);
  if (answer == nullptr) {
    // The agent keeps its own errors, so this came from a signal's handler, and belongs to the program.
    auto* interruption = new Raised;
    answer = PyObject_CallMethod(agent, method, format, arguments...);
    if (answer == nullptr) Py_AddPendingCall(raise_later, new Raised);
    Py_AddPendingCall(raise_later, interruption);
  }
  std::string text = answer != nullptr ? PyUnicode_AsUTF8(answer) : "";
  Py_DecRef(answer);
  earlier.restore();
  return text;
}

}  // namespace

void attach(PyObject* agent) {
  was_attached = true;
  the_agent = agent;
}

bool is_here() { return the_agent != nullptr && PyGILState_GetThisThreadState() != nullptr; }

bool is_host() { return was_attached; }

bool is_running() { return &Py_IsInitialized != nullptr && Py_IsInitialized() != 0; }

Interpreter::Interpreter() : state_(PyGILState_Ensure()) {}

Interpreter::~Interpreter() { PyGILState_Release(state_); }

std::string ask(const char* method, PyObject* object) { return call(method, "(O)", object); }

std::string ask(const char* method, std::size_t number) { return call(method, "(k)", number); }

void walk_stack(c10::function_ref<bool(PyObject*, int)> visit) {
  // Python 3.10 has only the slower of the two.
  const auto position = &PyFrame_GetLasti != nullptr ? PyFrame_GetLasti : PyFrame_GetLineNumber;
  for (PyObject* frame = PyEval_GetFrame(); frame != nullptr;) {
    // A running frame is kept alive by its thread, and keeps its code alive.
    PyObject* code = PyFrame_GetCode(frame);
    Py_DecRef(code);
    if (!visit(code, position(frame))) return;
    frame = PyFrame_GetBack(frame);
    Py_DecRef(frame);
  }
}

}  // namespace torchvet::observer::python
