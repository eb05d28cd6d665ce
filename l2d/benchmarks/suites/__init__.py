"""Each suite as YAML, and beside it the built-in losses' results as JSON."""
