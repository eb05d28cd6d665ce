"""From held-out estimates to decisions, figures and a verdict. Imports no torch."""
