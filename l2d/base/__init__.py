"""Errors, files, progress and seeds, which every layer uses."""
