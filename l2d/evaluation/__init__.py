"""From held-out estimates to decisions, metrics and a verdict. Imports no torch."""
