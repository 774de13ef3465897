"""Checks a pinned list of real projects with two builds of torchvet, and prints how the findings differ."""
