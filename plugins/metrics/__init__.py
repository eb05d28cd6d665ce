"""Metrics that a test can add."""
