"""Runs a program in CPython."""

import copy
import sys
import warnings

FILE = "<program>"
STEPS = 3000
LARGEST = 100
# The interpreter takes a program to be free of these, since in real code they would stop it at once.
MISTAKES = (TypeError, NameError, AttributeError, RuntimeError, MemoryError)


class UnfitError(BaseException):
    """The program raises, makes a mistake, or grows too much. Its own handlers do not catch this."""


class Run:
    """Traces a program. `raised_after` has, for each exception, the number of values that were printed before it."""

    def __init__(self):
        self.printed = []
        self.raised_after = set()
        self.steps = 0
        self.is_unfit = False

    def __call__(self, frame, event, argument):
        if frame.f_code.co_filename != FILE:
            return None
        self.steps += 1
        if event == "exception":
            self.raised_after.add(len(self.printed))
            self.is_unfit |= issubclass(argument[0], MISTAKES) or "already executing" in str(argument[1])
        if self.steps > STEPS or (event == "line" and self.steps % 4 == 0 and has_grown(frame)):
            self.is_unfit = True
            raise UnfitError
        return self


def short_range(*bounds):
    """The tracer could not stop `sum(range(10**12))`, which runs no line of Python."""
    if max(map(abs, bounds)) > STEPS:
        raise UnfitError
    return range(*bounds)


def has_grown(frame):
    return any(
        len(value) > LARGEST if isinstance(value, str | list | tuple) else value.bit_length() > LARGEST
        for value in (*frame.f_locals.values(), *frame.f_globals.values())
        if isinstance(value, str | list | tuple | int)
    )


def run(source):
    watch = Run()
    previous = sys.gettrace()
    try:
        with warnings.catch_warnings(action="ignore"):
            code = compile(source, FILE, "exec")
        sys.settrace(watch)
        exec(
            code,
            {
                "__name__": "__main__",
                "range": short_range,
                "print": lambda value: watch.printed.append(copy.deepcopy(value)),
            },
        )
        # Python drops a tracer that raises, as it does when the stack overflows.
        watch.is_unfit |= sys.gettrace() is not watch
    except Exception as error:
        raise UnfitError from error
    finally:
        sys.settrace(previous)
    if watch.is_unfit:
        raise UnfitError
    return watch
