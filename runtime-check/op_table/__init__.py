"""Measures what torch's functions, methods and layers alias, write and save. See docs/extending.md."""
