"""Tables over many runs, with intervals. Imports no torch."""
