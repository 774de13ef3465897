"""The parts of the run. Each is the file `test_NAME.py`."""

# They start in this order: first the observer's build and the long compilations, then what needs no observer.
PARTS = {
    "cpp": "the observer's build, and C++ captures under it",
    "table": "each row of the capture table, in a real capture",
    "reports": "the five bug reports that torchvet answers",
    "thread": "backward on the device's own thread, from Python and C++",
    "trial": "verify --capture",
    "moved": "every CPU case, moved to the GPU",
    "captures": "the Python cases and the rule pages that capture",
}
