"""Compares torchvet with real PyTorch on generated programs."""
