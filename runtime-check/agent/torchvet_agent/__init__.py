"""Runs inside the program under `torchvet verify`. It needs only the standard library and the program's own torch."""
