"""What `scripts/test-gpu` runs. It needs only the standard library, so that it can say what else is missing."""
