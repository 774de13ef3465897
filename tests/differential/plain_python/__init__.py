"""The interpreter against CPython, on generated programs of plain Python."""
