"""The tests that need a GPU. `scripts/test-gpu` runs them; docs/gpu-tests.md describes them."""
