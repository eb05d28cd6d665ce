"""Grids of runs: the file, its cells and the workers."""
